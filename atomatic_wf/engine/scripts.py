"""Carries the functions and classes of a script or notebook to the workers, which cannot import them.

They travel by cloudpickle, with the global values that they use, and only through memory. No pickle is
stored, so it takes the same script to resume such a flow.
"""

import functools
import io
import json
import pickle
import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import FunctionType, ModuleType
from typing import Any

from jobflow import CURRENT_JOB

from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.store.values import to_json

SCRIPT = "__main__"


def pack_script(plan: list[dict[str, Any]]) -> bytes:
    """Return all that the planned jobs need of the running script. It is empty if they need nothing."""
    script = vars(sys.modules[SCRIPT])
    definitions = {}
    for name in _names_in(plan):
        if getattr(script.get(name), "__module__", None) == SCRIPT:
            definitions[name] = script[name]
    if not definitions:
        return b""
    # Functions that share their globals here share them on arrival too, and this one leads to them.
    handle = FunctionType((lambda: None).__code__, script)
    try:
        return _pickled((definitions, handle))
    except Exception as error:
        raise InputError(
            f"The script's {', '.join(definitions)} cannot be sent to a worker: {error}. A job takes along "
            "the global values that it uses. Make such a value inside the function, or move the function "
            "to a module."
        ) from error


@functools.cache
def unpack_script(packed: bytes) -> None:
    """Make the definitions importable in this worker, also those that only a later job will name."""
    if not packed:
        return
    try:
        definitions, handle = pickle.loads(packed)
    except Exception as error:
        raise CalculationError(
            f"The script's functions cannot be loaded in a worker ({type(error).__name__}: {error}). "
            "Move them to a module."
        ) from error
    vars(sys.modules[SCRIPT]).update(handle.__globals__ | definitions)


def _names_in(plan: list[dict[str, Any]]) -> list[str]:
    """Return the top-level names by which the plan refers to the script."""
    names = set()

    def note(encoded: dict[str, Any]) -> None:
        if encoded.get("@module") == SCRIPT:
            dotted = str(encoded.get("@callable") or encoded.get("@class"))
            names.add(dotted.partition(".")[0])

    text = to_json(plan)
    if SCRIPT in text:
        json.loads(text, object_hook=note)
    return sorted(names)


def _pickled(value: Any) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, item: Any) -> Any:
            # A function under `functools.cache` would go by its name alone, which a worker cannot look up.
            if isinstance(item, functools._lru_cache_wrapper) and item.__module__ == SCRIPT:
                return _with_cache, (item.__wrapped__, item.cache_parameters())
            # The worker has its own of these, and a copy would be of no use. `@job` uses such a variable.
            if item is CURRENT_JOB or isinstance(item, ContextVar):
                return getattr, _home_of(item)
            return super().reducer_override(item)

    packed = io.BytesIO()
    Pickler(packed).dump(value)
    return packed.getvalue()


def _home_of(item: object) -> tuple[ModuleType, str]:
    """Return the first module that holds this very object, and its name there."""
    for module_name, module in list(sys.modules.items()):
        if (
            type(module) is ModuleType
            and module is not sys.modules[SCRIPT]
            and module.__name__ == module_name
        ):
            for name, value in list(vars(module).items()):
                if value is item:
                    return module, name
    raise TypeError(f"{item!r} belongs to no module")


def _with_cache(function: Callable, parameters: dict[str, Any]) -> Callable:
    return functools.lru_cache(**parameters)(function)
