"""What a task declares of its output, and whether an output keeps to that."""

from collections.abc import Iterator
from types import UnionType
from typing import Annotated, Any, NamedTuple, NotRequired, Union, get_args, get_origin, get_type_hints

import numpy as np

from atomatic_wf.units import find_unit

PURE_NUMBER = "1"  # as a unit
MethodUsed = Annotated[dict[str, Any], "The code's version, checksums and resolved settings"]
DefectForceLimit = Annotated[float, "To which the atoms of its supercells or slabs were relaxed"]


class Declared(NamedTuple):
    """What a task says of one key of its output."""

    meaning: str
    unit: str | None
    is_optional: bool
    has_parts: bool  # it is a list, an array or a mapping


def declared_outputs(output_type: type) -> dict[str, Declared]:
    """Return the declaration of each key of a task's `Output`."""
    declared = {}
    for key, hint in get_type_hints(output_type, include_extras=True).items():
        is_optional = get_origin(hint) is NotRequired
        hint = get_args(hint)[0] if is_optional else hint
        meaning, *unit = hint.__metadata__ if get_origin(hint) is Annotated else ("",)
        in_key = find_unit(key)
        kind = get_args(hint)[0] if get_origin(hint) is Annotated else hint
        choices = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
        has_parts = any((get_origin(own) or own) in (list, dict, np.ndarray) for own in choices)
        symbol = unit[0] if unit else in_key and in_key.symbol
        declared[key] = Declared(meaning, symbol, is_optional, has_parts)
    return declared


def departures(output_type: type, output: dict[str, Any]) -> Iterator[str]:
    """Say in which ways a stored output departs from its declaration."""
    declared = declared_outputs(output_type)
    yield from (f"{key} is not declared" for key in output if key not in (*declared, "method"))
    for key, (meaning, unit, is_optional, _) in declared.items():
        if key not in output and not is_optional:
            yield f"{key} is declared, and missing"
        if not meaning:
            yield f"{key} has no meaning: declare it as Annotated[type, 'its meaning']"
        in_key = find_unit(key)
        if in_key and unit != in_key.symbol:
            yield f"{key} is declared in {unit}, but its name says {in_key.symbol}"
        if unit is None:
            for path in _bare_numbers(key, output.get(key)):
                yield (
                    f"{path} has no unit: end its name in one, or declare one after its meaning, as in "
                    f"Annotated[float, 'its meaning', '{PURE_NUMBER}'] for a pure number"
                )


def _bare_numbers(key: str, value: Any) -> set[str]:
    if key == "method" or find_unit(key):
        return set()
    if isinstance(value, dict):
        return {f"{key}.{path}" for name, item in value.items() for path in _bare_numbers(name, item)}
    if isinstance(value, list):
        return {path for item in value for path in _bare_numbers(key, item)}
    return {key} if isinstance(value, float) or hasattr(value, "dtype") else set()
