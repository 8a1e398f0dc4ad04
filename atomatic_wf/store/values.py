"""Plain values (dicts, lists, numbers, text) as JSON, and the lists among them that are arrays."""

import base64
import json
from datetime import datetime
from itertools import chain
from typing import Any


def leaf_types(value: list) -> set[type]:
    """Return the types at the bottom of a rectangular nest of lists. A ragged one has `list` among them."""
    level = value
    while (types := set(map(type, level))) == {list} and len(set(map(len, level))) == 1:
        level = list(chain.from_iterable(level))
    return types


def to_json(value: Any, sort_keys: bool = False) -> str:
    """Return JSON that also holds NaN, and the bytes and times that jobflow lets through."""
    return json.dumps(value, default=_tag, separators=(",", ":"), sort_keys=sort_keys)


def from_json(text: str | bytes) -> Any:
    """Read what `to_json` wrote, with its bytes and times."""
    text = text if isinstance(text, str) else text.decode()
    tagged = '{"@bytes":' in text or '{"@datetime":' in text
    return json.loads(text, object_hook=_untag if tagged else None)


def _tag(value: Any) -> Any:
    if isinstance(value, bytes):
        return {"@bytes": base64.b64encode(value).decode()}
    if isinstance(value, datetime):
        return {"@datetime": value.isoformat()}
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a value of type {type(value).__name__} cannot be stored")


def _untag(value: dict[str, Any]) -> Any:
    if value.keys() == {"@bytes"}:
        return base64.b64decode(value["@bytes"])
    if value.keys() == {"@datetime"}:
        return datetime.fromisoformat(value["@datetime"])
    return value


def strict_json(value: Any) -> Any:
    """Return the value as any JSON parser takes it: NaN becomes null."""
    return json.loads(to_json(value), parse_constant=lambda _: None)


def defuse(value: Any) -> Any:
    """Return someone else's value, made safe for jobflow, which imports any `@module` that it meets."""
    if isinstance(value, dict):
        return {"_module" if key == "@module" else key: defuse(item) for key, item in value.items()}
    if isinstance(value, list):
        return [defuse(item) for item in value]
    return value
