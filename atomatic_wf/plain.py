import math
from typing import Any


def plain(value: Any) -> Any:
    """Strict JSON: arrays and tuples become lists, and NaN or infinity becomes None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
