"""What a model set that the user did not type, and what it gave up after a refusal."""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from atomatic_wf.agent.answers.numbers import find_numbers
from atomatic_wf.agent.history import Turn
from atomatic_wf.agent.toolbox.submission import parse_document
from atomatic_wf.errors import InputError
from atomatic_wf.prose import unique
from atomatic_wf.quantities import unit_of
from atomatic_wf.structures.core.formula import ELEMENTS
from atomatic_wf.workflow.settings_text import setting_text

_NO_SETTINGS = ("id", "description", "structure")
_COUNTS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def models_choices(turns: list[Turn]) -> list[str]:
    """Return the settings of the last turn's flows that no request of the thread holds.

    A switch has no value to type, so it shows only in what ran.
    """
    typed = unicodedata.normalize("NFKC", "\n".join(turn.question.text for turn in turns))
    numbers, letters = list(find_numbers(typed)), _letters(typed)
    spelled = [
        count for count, word in enumerate(_COUNTS, 2) if re.search(rf"\b{word}\b", typed, re.IGNORECASE)
    ]

    def is_typed(key: str, value: Any) -> bool:
        if isinstance(value, str):
            return value in ELEMENTS or _letters(value) in letters
        if isinstance(value, bool) or not isinstance(value, int | float):
            return True
        return value in spelled or any(
            number.distance_to(value, unit_of(key)) < 0.01 or number.distance_to(100 * value, "%") < 0.01
            for number in numbers
            if number.unit != "%" or not unit_of(key)
        )

    written = json.dumps([call["args"] for call in turns[-1].submissions]).lower()  # the rest are defaults
    settings = [setting for report in turns[-1].reports for setting in report.get("settings", [])]
    return unique(
        setting_text(key, value)
        for key, value in settings
        if key.lower() in written and not all(is_typed(*leaf) for leaf in _leaves(value, key))
    )


def dropped_settings(turn: Turn) -> list[str]:
    """Return what a refused document held and no accepted one does, going by their text."""
    refused: list[tuple[str, Any]] = []
    kept: list[tuple[str, Any]] = []
    for call in turn.submissions:
        with suppress(InputError):
            document = parse_document(call["args"].get("document", {}))
            leaves = _leaves({key: value for key, value in document.items() if key.lower() != "name"})
            if "error" in (turn.report_of(call) or {}):
                refused += leaves
            else:
                kept += leaves
    if not kept:
        return []
    return unique(setting_text(key, value) for key, value in refused if not _is_kept(key, value, kept))


def _is_kept(key: str, value: Any, kept: list[tuple[str, Any]]) -> bool:
    """Tell whether a setting survived, if only in a mended spelling or under its right name."""
    if isinstance(value, bool):
        return any(other is value for _, other in kept)
    texts = [str(other).lower().removesuffix(".0") for _, other in kept]
    text = str(value).lower().removesuffix(".0")
    return text in texts or (key == "task" and bool(get_close_matches(text, texts, cutoff=0.85)))


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            if str(name).lower() not in _NO_SETTINGS:
                yield from _leaves(item, key if name == "name" else str(name))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item, key)
    elif value is not None:
        yield key, value


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())
