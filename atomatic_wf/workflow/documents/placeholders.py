"""Parameters that come from earlier results, written as "{{EXPRESSION}}" in the place of a number."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from atomatic_wf.errors import InputError
from atomatic_wf.units import find_unit

_WHOLE = re.compile(r"\s*\{\{(.*)\}\}\s*", re.S)
# A name may hold anything, and an expression needs no braces.
_TAKEN_AS_WRITTEN = ("id", "structure", "file", "potential", "library", "expression", "lowest", "highest")
# One of these is within the bounds of nearly any parameter.
_STAND_INS = (1, 2, 3, 10, 300, 1000, 0.5, 0.25, 0.01)
_LEFT_OUT, _ALL = object(), object()


@dataclass(frozen=True)
class Placeholder:
    """One expression within a step."""

    keys: tuple[str, ...]  # the way to it, without the places in lists
    expression: str

    @property
    def name(self) -> str:
        """Return the parameter as a message names it."""
        return ".".join(key for key in self.keys if key != "each")

    @property
    def unit(self) -> str:
        """Return the unit that its key ends in, or "" for a pure number."""
        for key in reversed(self.keys):
            if unit := find_unit(key):
                return unit.symbol
        return ""


def placeholders_in(given: Any) -> list[Placeholder]:
    """Return all that a step, or a part of one, holds."""
    found: list[Placeholder] = []
    filled(given, found.append)
    return found


def filled(given: Any, value_of: Callable[[Placeholder], Any], keys: tuple[str, ...] = ()) -> Any:
    """Return a copy with a value in the place of each expression."""
    if isinstance(given, dict):
        copy = {key: filled(item, value_of, (*keys, key)) for key, item in given.items()}
        return {key: item for key, item in copy.items() if item is not _LEFT_OUT}
    if isinstance(given, list):
        items = [filled(item, value_of, keys) for item in given]
        return _LEFT_OUT if any(item is _LEFT_OUT for item in items) else items
    if not isinstance(given, str) or "{{" not in given or keys[-1].lower() in _TAKEN_AS_WRITTEN:
        return given
    whole = _WHOLE.fullmatch(given)
    if not whole or "{{" in whole[1]:
        raise InputError(
            f"{keys[-1]}: braces take the place of one whole number, as in "
            'a_A: "{{relaxed.a_A * 1.02}}". Put all the arithmetic inside them, and use none elsewhere.'
        )
    return value_of(Placeholder(keys, whole[1].strip()))


def with_stand_ins(given: dict[str, Any], kept: Placeholder | None = None) -> Iterator[dict[str, Any]]:
    """Give versions of a step that may be valid while its values are not known.

    The parameters' defaults come first. The one that is `kept` gets a number in every version.
    """
    if kept is None:
        yield filled(given, partial(_stand_in, 0, None))
    for number in _STAND_INS:
        yield filled(given, partial(_stand_in, number, _ALL))
        if kept:
            yield filled(given, partial(_stand_in, number, kept))


def _stand_in(number: float, kept: object, placeholder: Placeholder) -> Any:
    return number if kept in (_ALL, placeholder) else _LEFT_OUT
