"""The document behind `atomatic run`: structure → relax → TASK."""

import glob
from pathlib import Path
from typing import Any

from atomatic_wf.calculators import QUICK, is_quick
from atomatic_wf.errors import InputError
from atomatic_wf.store.ids import ID_PREFIX
from atomatic_wf.structures.io.databases import is_entry
from atomatic_wf.workflow.inputs import input_fields
from atomatic_wf.workflow.registry import task_class
from atomatic_wf.workflow.task import Task
from atomatic_wf.workflow.task_parts import relaxed_by

Steps = dict[str, dict[str, Any]]


def shortcut_document(
    task: str,
    materials: list[Any],
    calculator: Any = None,
    settings: dict[str, Any] | None = None,
    relax: bool = True,
) -> dict[str, Any]:
    """Return the document that runs one task on the materials. `settings` has keys like `relax.cell`."""
    name = task.strip().lower()
    model, settings = task_class(name), dict(settings or {})
    if not (model.takes_structure or input_fields(model)):
        raise InputError(f"{name} works on the steps of a document. For stored jobs, use `atomatic {name}`.")
    materials, inputs = _share_out(name, list(materials), settings)
    if name == "relax" and not relax:
        raise InputError("relax cannot leave a structure as it is given. Use the task static for that.")
    steps = _steps(name, materials, inputs, relax and model.needs_relaxed)

    chosen = {}
    if calculator:
        chosen = dict(calculator) if isinstance(calculator, dict) else {"name": calculator}
    _apply(settings, {**steps, "calculator": chosen})
    _complete_relaxations(steps, model)
    if not chosen:
        return {"steps": list(steps.values())}
    return {"calculator": _calculator_entry(chosen, model), "steps": list(steps.values())}


def _steps(name: str, materials: list[Any], inputs: dict[str, list[Any]], relaxed: bool) -> Steps:
    """Return a chain for the materials, one for each named input, and the task's own step."""
    steps = _chain(materials, relaxed, "")
    last = list(steps)[-1]
    starts = {"structure": last} if task_class(name).takes_structure else {_gathering_input(name): [last]}
    own: dict[str, Any] = {"id": name, "task": name, **starts}
    for parameter, given in inputs.items():
        steps |= _chain(given, relaxed, f"_{parameter}")
        own[parameter] = list(steps)[-1]
    steps.setdefault(name, own)
    return steps


def _complete_relaxations(steps: Steps, model: type[Task]) -> None:
    """Relax all materials alike, and as the task needs it, wherever no setting says otherwise."""
    for step in steps.values():
        if step["task"] == "relax":
            for key, value in (relaxed_by(model) | steps["relax"]).items():
                step.setdefault(key, value)


def _calculator_entry(chosen: dict[str, Any], model: type[Task]) -> Any:
    chosen.setdefault("name", model.default_calculator or "espresso")  # the one that has many settings
    name = chosen["name"]
    if isinstance(name, list):
        return [chosen | {"name": one} for one in name]
    if len(chosen) == 1 and isinstance(name, str) and is_quick(name):
        return QUICK
    return chosen


def _share_out(
    name: str, materials: list[Any], settings: dict[str, Any]
) -> tuple[list[Any], dict[str, list[Any]]]:
    """A named input takes the material that a setting gives it, else the last of the command's."""
    model = task_class(name)
    others: dict[str, list[Any]] = {}
    for parameter, is_list in reversed(input_fields(model).items()):
        key = next((key for key in settings if key.lower() == f"{name}.{parameter}".lower()), None)
        if not model.takes_structure and parameter == _gathering_input(name):
            continue
        if key:
            given = settings.pop(key)
            others[parameter] = given if isinstance(given, list) else [given]
        elif model.model_fields[parameter].is_required():
            if len(materials) < 2:
                raise InputError(
                    f"{name} needs a further material as its {parameter}. Name it after the first."
                )
            kept = 1 if is_list else len(materials) - 1
            materials, others[parameter] = materials[:kept], materials[kept:]
    if not materials:
        raise InputError("Name at least one material: a file, a formula or a job ID.")
    return materials, dict(reversed(others.items()))


def _gathering_input(name: str) -> str:
    return next(parameter for parameter, is_list in input_fields(task_class(name)).items() if is_list)


def _chain(materials: list[Any], relaxed: bool, suffix: str) -> Steps:
    sources = [_source(material) for material in materials]
    start: dict[str, Any] = {"id": f"structure{suffix}", "task": "structure"} | (
        sources[0] if len(sources) == 1 else {"each": sources}
    )
    relax = {"id": f"relax{suffix}", "task": "relax", "structure": start["id"]}
    return {step["id"]: step for step in ([start, relax] if relaxed else [start])}


def _apply(settings: dict[str, Any], targets: Steps) -> None:
    for key, value in settings.items():
        target, _, parameter = key.partition(".")
        if target.lower() not in targets or not parameter:
            raise InputError(
                f"'{key[:60]}' must start with one of {', '.join(f'{name}.' for name in targets)} "
                "and go on with a parameter, as in relax.pressure_GPa=10."
            )
        _assign(targets[target.lower()], parameter.split("."), value, key)


def _source(material: Any) -> dict[str, Any]:
    if not isinstance(material, str | Path):
        return {"atoms": material}
    text = str(material)
    try:
        is_file = Path(text).is_file()
    except (OSError, ValueError):
        is_file = False
    # No formula has these, so a missing file is reported as one.
    looks_like_file = "/" in text or glob.has_magic(text) or Path(text).suffix[1:2].isalpha() or "CAR" in text
    if is_file or looks_like_file or isinstance(material, Path):
        return {"file": text}
    is_id = ID_PREFIX.fullmatch(text) and len(text) >= 6 and (text.startswith("j") or len(text) == 12)
    if is_id:
        return {"job": text}
    return {"entry": text} if is_entry(text) else {"formula": text}


def _assign(target: dict[str, Any], path: list[str], value: Any, key: str) -> None:
    for name in path[:-1]:
        target = target.setdefault(name, {})
        if not isinstance(target, dict):
            raise InputError(f"The setting '{key}' clashes with another. Keep one.")
    if path[-1] in target:
        raise InputError(f"'{key}' is already set by the command itself, or by another setting.")
    target[path[-1]] = value
