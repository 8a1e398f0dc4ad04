"""From a file or a Python object to plain data, within limits and with nothing read as what it is not."""

import itertools
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import yaml

from atomatic_wf.errors import InputError
from atomatic_wf.limits import MAX_DOCUMENT_BYTES, MAX_DOCUMENT_NODES, MAX_NESTING
from atomatic_wf.text import decode

_Parser: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_Parser):
    """YAML 1.2's scalars, in which `No` is nobelium, `1e-3` is a number and `010` is not eight."""

    yaml_implicit_resolvers: ClassVar[dict] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise InputError(
                    f"line {key.start_mark.line + 1}: the key '{key.value}' is given twice. Keep one."
                )
            seen.add(str(key.value))
        return dict(super().construct_mapping(node, deep))


for _tag, _pattern in {
    "bool": r"(?i:true|false)",
    "null": r"~|null|Null|NULL|",
    "int": r"[-+]?(0|[1-9][0-9]{0,17})",
    "float": r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?|[-+]?\.(?i:inf)|\.(?i:nan)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None)


def read_document(path: Path) -> Any:
    """Return the plain data in a YAML or JSON file. Errors name the file."""
    try:
        if not path.is_file():
            raise InputError(f"There is no workflow document at {path}.")
        with path.open("rb") as file:
            content = file.read(MAX_DOCUMENT_BYTES + 1)
    except (OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{str(path)[:200]} cannot be read: {error}.") from error
    if len(content) > MAX_DOCUMENT_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_DOCUMENT_BYTES >> 20} MiB for a document.")
    try:
        return parse_text(decode(content))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_text(text: str) -> Any:
    """Return the plain data in a text of JSON or YAML."""
    text = text.replace("\u00a0", " ").rstrip("\x1a")  # what web pages and DOS leave behind
    if text.lstrip().startswith("{"):
        with suppress(json.JSONDecodeError):  # it may still be YAML
            return checked(_parse_json(text))
    return _yaml_with_tabs(text)


def checked(document: Any) -> Any:
    """Return a plain copy. An ase.Atoms is left for the schema; anything else that is not data is refused."""
    return _copy(document, (), itertools.count(1))


def _copy(value: Any, path: tuple[str, ...], counter: Iterator[int]) -> Any:
    if next(counter) > MAX_DOCUMENT_NODES:
        raise _too_large()
    if len(path) > MAX_NESTING:
        raise _too_deep()
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _copy(item, (*path, str(key)), counter) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_copy(item, (*path, str(index)), counter) for index, item in enumerate(value)]
    return _scalar(value, ".".join(path) or "The document")


def _scalar(value: Any, place: str) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{place} is {value}. Give a finite number.")
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if value is None or isinstance(value, int | float) or hasattr(value, "get_atomic_numbers"):
        return value
    raise InputError(f"{place} is a {type(value).__name__}, not text or a number.")


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_duplicates, parse_int=_whole_number)
    except RecursionError:
        raise _too_deep() from None


def _whole_number(digits: str) -> int | str:
    """Keep an endless row of digits as text, as YAML's reader here does: Python refuses to convert it."""
    return int(digits) if len(digits) < 100 else digits


def _yaml_with_tabs(text: str) -> Any:
    """YAML forbids tabs. Their width is unknown, so they are accepted where it makes no difference."""
    readings, problems = [], []
    for width in (2, 4, 8) if "\t" in text else (2,):
        try:
            readings.append(checked(_parse_yaml(text.expandtabs(width))))
        except InputError:
            raise
        except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
            problems.append(" ".join(str(error).replace('in "<unicode string>", ', "at ").split()))
    if not readings:
        message = f"not valid YAML or JSON: {problems[0][:300]}"
        if re.search(r"[:\[,] *\{\{", text):
            message += ' Put an expression in quotes, as in "{{relaxed.a_A}}".'
        raise InputError(message)
    if any(reading != readings[0] for reading in readings):
        raise InputError("tabs and spaces are mixed, so the nesting is unclear. Indent with spaces.")
    return readings[0]


def _parse_yaml(text: str) -> Any:
    _measure(text)
    return yaml.load(text, _Loader)


def _measure(text: str) -> None:
    """Count nodes and depth, aliases expanded, before anything is built."""
    sizes: dict[str, int] = {}
    opened: list[tuple[str | None, int]] = []
    total = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise InputError(f"the alias *{event.anchor} contains itself.")
            total += sizes.get(str(event.anchor), 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[str(anchor)] = total - before
        else:
            total += 1
        if total > MAX_DOCUMENT_NODES:
            raise _too_large()
        if len(opened) > MAX_NESTING:
            raise _too_deep()


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError(f"the key '{key}' is given twice. Keep one.")
        mapping[key] = value
    return mapping


def _too_large() -> InputError:
    return InputError(
        f"the document holds over {MAX_DOCUMENT_NODES:,} values (aliases expanded), which is the limit. "
        "Use ranges, and keep structures in files."
    )


def _too_deep() -> InputError:
    return InputError(f"the document is nested over {MAX_NESTING} levels deep, which is the limit.")
