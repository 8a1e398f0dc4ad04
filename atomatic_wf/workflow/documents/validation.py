"""Check a mapping against a pydantic model, with ranges expanded and errors that name the way out."""

import itertools
import math
from collections.abc import Iterable
from functools import cache
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError

from atomatic_wf.errors import InputError, suggest
from atomatic_wf.limits import MAX_RESULTS

Model = TypeVar("Model", bound=BaseModel)
Variant = dict[str, Any]  # the values that set one of several results apart


def with_known_case(given: dict[str, Any], known: Iterable[str]) -> dict[str, Any]:
    """Return the mapping with each known key in its proper letter case."""
    spelling = {key.lower(): key for key in known}
    respelled: dict[str, Any] = {}
    for key, value in given.items():
        key = spelling.get(key.strip().lower(), key)
        if key in respelled:
            raise InputError(f"the key '{key}' is given twice. Keep one.")
        respelled[key] = value
    return respelled


def validate(model: type[Model], given: dict[str, Any], also_known: Iterable[str] = ()) -> Model:
    """Build the model, or raise InputError for the first fault. `also_known` are further keys to suggest."""
    given = with_known_case(given, model.model_fields)
    try:
        return model.model_validate({key: _tidied(model, key, value) for key, value in given.items()})
    except ValidationError as error:
        problems = error.errors()
    problem = next((problem for problem in problems if problem["type"] == "extra_forbidden"), problems[0])
    key = str(problem["loc"][0]) if problem["loc"] else ""
    if problem["type"] == "extra_forbidden":
        raise InputError(f"unknown key '{key[:60]}'. {suggest(key, [*model.model_fields, *also_known])}")
    if problem["type"] == "value_error":
        raise InputError((f"{key}: " if key else "") + problem["msg"].removeprefix("Value error, "))
    hint = model.model_fields[key].description if key in model.model_fields else None
    wrong = "is missing" if key not in given else f"is {str(given[key])[:60]!r}. {problem['msg']}"
    raise InputError(f"{key} {wrong}." + (f" ({hint})" if hint else ""))


def expand(
    model: type[Model], given: dict[str, Any], also_known: Iterable[str] = ()
) -> list[tuple[Model, Variant]]:
    """Return one model for each combination of the values that range, which are lists in place of one."""
    given = with_known_case(given, model.model_fields)
    ranges = {}
    for key, value in given.items():
        values = _range(model, key, value)
        if values is not None:
            ranges[key] = values
    check_count(math.prod(map(len, ranges.values())))
    variants = [dict(zip(ranges, values, strict=True)) for values in itertools.product(*ranges.values())]
    return [(validate(model, given | variant, also_known), variant) for variant in variants]


def check_count(count: int) -> None:
    """Raise InputError if that many results are more than one flow may have."""
    if count > MAX_RESULTS:
        raise InputError(
            f"this would give over {MAX_RESULTS:,} results, the limit for one flow. Split the study."
        )


def _range(model: type[BaseModel], key: str, value: Any) -> list[Any] | None:
    if isinstance(value, dict) and {name.lower() for name in value} & {"from", "to"}:
        return _steps(key, with_known_case(value, ("from", "to", "step")))
    if not isinstance(value, list):
        return None
    if key in model.model_fields:
        try:
            _adapter(model, key).validate_python(value)
            return None
        except ValidationError:
            takes_lists = _mentions(model.model_fields[key].annotation, (list, tuple))
            if takes_lists and not any(isinstance(item, list | dict) for item in value):
                return None
    if not value:
        raise InputError(f"{key} is an empty list. Give at least one value.")
    return value


def _steps(key: str, bounds: dict[str, Any]) -> list[float]:
    numbers = [bounds.get(name) for name in ("from", "to", "step")]
    if len(bounds) != 3 or not all(type(number) in (int, float) and abs(number) < 1e15 for number in numbers):  # type: ignore[arg-type]
        raise InputError(f"{key}: a range is three numbers, such as {{from: 0, to: 50, step: 10}}.")
    start, end, step = bounds["from"], bounds["to"], bounds["step"]
    if step == 0 or (end - start) / step < 0:
        raise InputError(f"{key}: steps of {step} never lead from {start} to {end}.")
    count = math.floor(min((end - start) / step, 1e9) + 1e-9) + 1
    check_count(count)
    return [round(start + index * step, 12) for index in range(count)]


@cache
def _adapter(model: type[BaseModel], key: str) -> TypeAdapter:
    return TypeAdapter(model.model_fields[key].rebuild_annotation())


def _mentions(annotation: Any, kinds: tuple[Any, ...]) -> bool:
    return (get_origin(annotation) or annotation) in kinds or any(
        _mentions(arg, kinds) for arg in get_args(annotation)
    )


def _tidied(model: type[BaseModel], key: str, value: Any) -> Any:
    if key not in model.model_fields:
        return value
    annotation = model.model_fields[key].annotation
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, bool) for item in items) and not _mentions(annotation, (bool, Any)):
        raise InputError(
            f"{key} cannot be true or false. ({model.model_fields[key].description or 'Quote text'})"
        )
    if isinstance(value, str) and get_origin(annotation) is Literal:
        wanted = [letter for letter in value.lower() if letter.isalnum()]
        return next(
            (name for name in get_args(annotation) if list(filter(str.isalnum, name)) == wanted), value
        )
    return value
