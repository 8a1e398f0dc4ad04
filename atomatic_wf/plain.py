"""Values as plain data."""

import io
import math
from typing import Any

_ARRAY_TAG = "@npy"
# jobflow makes lists of arrays, at twenty times the memory. From this many numbers they pass it as bytes.
_LARGE_ARRAY = 250_000


def plain(value: Any, pack_arrays: bool = False) -> Any:
    """Return the value as strict JSON: arrays and tuples become lists, and NaN or infinity becomes None.

    With `pack_arrays`, a large array becomes bytes, which the store writes as a dataset.
    """
    if hasattr(value, "tolist"):
        if pack_arrays and getattr(value, "size", 0) >= _LARGE_ARRAY:
            return pack_array(value)
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item, pack_arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, pack_arrays) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def pack_array(array: Any) -> dict[str, bytes]:
    """Return an array as tagged bytes, which jobflow passes on untouched."""
    import numpy as np

    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return {_ARRAY_TAG: buffer.getvalue()}


def is_packed_array(value: Any) -> bool:
    """Tell whether the value came from `pack_array`."""
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get(_ARRAY_TAG), bytes)


def with_arrays(value: Any) -> Any:
    """Return the value with its packed arrays as arrays again."""
    if is_packed_array(value):
        import numpy as np

        return np.load(io.BytesIO(value[_ARRAY_TAG]), allow_pickle=False)
    if isinstance(value, dict):
        return {key: with_arrays(item) for key, item in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        return [with_arrays(item) for item in value]
    return value
