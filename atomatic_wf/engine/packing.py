"""A job's function and arguments as JSON, and back.

jobflow's own `as_dict` turns arrays and tuples into lists and every key into text, so a job would see other
arguments here than under `run_locally`. Here plain containers keep their types, and only real objects go
through Monty: a dict that merely holds "@module" stays a dict.
"""

import json
from typing import Any

import numpy as np
from jobflow import Job, JobConfig, OutputReference
from jobflow.core.reference import find_and_get_references
from monty.json import MontyDecoder, MontyEncoder

from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.store.former_names import present_module

PLAIN = {str, int, float, bool, type(None)}
_DEFAULT_CONFIG = JobConfig()
_OPTIONAL_FIELDS = (
    "output_schema",
    "metadata",
    "hosts",
    "metadata_updates",
    "config_updates",
    "name_updates",
)


def pack_job(job: Job) -> tuple[dict[str, Any], list[str]]:
    """Return the job as JSON, and the uuids whose outputs it refers to."""
    references: list[str] = []
    try:
        packed = {
            "function": _pack(job.function, []),
            "function_args": [_pack(argument, references) for argument in job.function_args],
            "function_kwargs": _pack(job.function_kwargs, references),
            **{name: _pack(getattr(job, name), []) for name in _OPTIONAL_FIELDS if getattr(job, name)},
            **{name: _pack(value, []) for name, value in job._kwargs.items()},
        }
        if job.config != _DEFAULT_CONFIG:
            packed["config"] = _pack(job.config, [])
    except (TypeError, AttributeError, NotImplementedError, RecursionError) as error:
        raise InputError(f"Job '{job.name}' cannot be stored for a worker to run: {error}") from error
    return packed, list(dict.fromkeys(references))


def unpack_job(planned: dict[str, Any]) -> Job:
    """Rebuild a planned job, which imports its function."""
    fields = {name: _unpack(value) for name, value in planned["job"].items()}
    fields["function_args"] = tuple(fields["function_args"])
    return Job(uuid=planned["uuid"], index=planned["index"], name=planned["name"], **fields)


def _pack(value: Any, references: list[str]) -> Any:
    if type(value) in PLAIN or type(value) is bytes:
        return value
    if isinstance(value, np.generic):
        return _pack(value.item(), references)
    if isinstance(value, OutputReference):
        references.append(value.uuid)
        return {"@reference": [value.uuid, _pack(value.attributes, [])]}
    if type(value) is dict or (isinstance(value, dict) and not hasattr(value, "as_dict")):
        return _pack_dict(value, references)
    if isinstance(value, list | tuple) and not hasattr(value, "as_dict"):
        items = [_pack(item, references) for item in value]
        return items if isinstance(value, list) else {"@tuple": items}
    return _pack_object(value, references)


def _pack_dict(value: dict, references: list[str]) -> dict[str, Any]:
    if value.get("@class") == "OutputReference":
        references.append(value["uuid"])
    if all(type(key) is str and not key.startswith("@") for key in value):
        return {key: _pack(item, references) for key, item in value.items()}
    return {"@items": [[_pack(key, references), _pack(item, references)] for key, item in value.items()]}


def _pack_object(value: Any, references: list[str]) -> dict[str, Any]:
    name = getattr(value, "__qualname__", None) or type(value).__qualname__
    if "<" in name:
        raise TypeError(f"{name} cannot be imported. Define it at the top level of a module.")
    encoded = json.loads(json.dumps(MontyEncoder().default(value), cls=MontyEncoder))
    if isinstance(value, np.ndarray):
        return {"@array": [encoded, value.shape]}
    if "@callable" not in encoded:
        references.extend(reference.uuid for reference in find_and_get_references(encoded))
    return {"@object": encoded}


def _unpack(value: Any) -> Any:
    if isinstance(value, list):
        return [_unpack(item) for item in value]
    if not isinstance(value, dict):
        return value
    match value:
        case {"@reference": [uuid, attributes]}:
            return OutputReference(uuid, _unpack(attributes))
        case {"@items": items}:
            return {_unpack(key): _unpack(item) for key, item in items}
        case {"@tuple": items}:
            return tuple(_unpack(items))
        case {"@array": [encoded, shape]}:
            return _decode(encoded).reshape(shape)
        case {"@object": encoded}:
            return _decode(encoded)
    return {key: _unpack(item) for key, item in value.items()}


def _decode(encoded: Any) -> Any:
    if "@callable" in encoded:
        encoded = encoded | {"@module": present_module(encoded["@module"])}
    decoded = MontyDecoder().process_decoded(encoded)
    # Monty hands back the dict when it cannot find what the dict names, and the job would run on that.
    if type(decoded) is dict and "@module" in decoded:
        name = f"{decoded['@module']}.{decoded.get('@callable') or decoded.get('@class')}"
        hint = " Resume the flow from the script that defines it." if name.startswith("__main__.") else ""
        raise CalculationError(f"{name} cannot be imported here.{hint}")
    return decoded
