"""The document behind `atomatic run`: structure → relax → TASK."""

import glob
from pathlib import Path
from typing import Any

from atomatic_wf.errors import InputError, suggest
from atomatic_wf.store.ids import ID_PREFIX
from atomatic_wf.tasks import TASK_NAMES, task_class


def shortcut_document(
    task: str, materials: list[Any], calculator: Any = None, settings: dict[str, Any] | None = None
) -> dict[str, Any]:
    task = task.strip().lower()
    if task not in TASK_NAMES:
        raise InputError(f"unknown task '{task[:60]}'. {suggest(task, TASK_NAMES)}")
    if not materials:
        raise InputError("Name at least one material: a file, a formula or a job ID.")
    names = list(dict.fromkeys(["structure", *(["relax"] if task_class(task).needs_relaxed else []), task]))
    steps: dict[str, dict[str, Any]] = {name: {"id": name, "task": name} for name in names}
    for before, name in zip(names, names[1:], strict=False):  # noqa: RUF007
        steps[name]["structure"] = before
    sources = [_source(material) for material in materials]
    steps["structure"] |= sources[0] if len(sources) == 1 else {"each": sources}

    named = calculator if isinstance(calculator, dict) else {} if calculator is None else {"name": calculator}
    targets = {**steps, "calculator": dict(named)}
    for key, value in (settings or {}).items():
        target, _, parameter = key.partition(".")
        if target.lower() not in targets or not parameter:
            raise InputError(
                f"'{key[:60]}' must start with one of {', '.join(f'{name}.' for name in targets)} "
                "and go on with a parameter, as in relax.pressure_GPa=10."
            )
        _assign(targets[target.lower()], parameter.split("."), value, key)
    if chosen := targets["calculator"]:
        if "name" not in chosen:
            chosen["name"] = _implied_calculator(sources)
        names_given = chosen["name"] if isinstance(chosen["name"], list) else None
        return {
            "calculator": [chosen | {"name": name} for name in names_given] if names_given else chosen,
            "steps": list(steps.values()),
        }
    return {"steps": list(steps.values())}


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
    return {"job": text} if is_id else {"formula": text}


def _assign(target: dict[str, Any], path: list[str], value: Any, key: str) -> None:
    for name in path[:-1]:
        target = target.setdefault(name, {})
        if not isinstance(target, dict):
            raise InputError(f"The setting '{key}' clashes with another. Keep one.")
    if path[-1] in target:
        raise InputError(f"'{key}' is already set by the command itself, or by another setting.")
    target[path[-1]] = value


def _implied_calculator(sources: list[dict[str, Any]]) -> str:
    """Settings with no calculator named are for DFT, unless EMT would have been the default."""
    from atomatic_wf.calculators import default_name
    from atomatic_wf.structures.names import formula_elements, normalise_formula

    formulas = [normalise_formula(source["formula"]) for source in sources if "formula" in source]
    if len(formulas) < len(sources) or any(
        default_name(formula_elements(formula)) == "emt" for formula in formulas
    ):
        raise InputError("calculator settings need a calculator here. Name it, as in --calc espresso.")
    return "espresso"
