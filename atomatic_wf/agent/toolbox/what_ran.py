"""What a flow computes, in a few lines that come from its plan and never from a model's words."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from atomatic_wf.agent.toolbox.reports import MAX_ROWS, bounded
from atomatic_wf.prose import unique
from atomatic_wf.structures.build.by_name import kind_of
from atomatic_wf.workflow.settings_text import (
    calculator_text,
    changed_parameters,
    changed_settings,
    task_text,
    with_settings,
)
from atomatic_wf.workflow.stored_step import StoredStep

Steps = dict[str, StoredStep]
_SOURCES = ("formula", "file", "job", "prototype")
_MOST_NAMED = 8
_MOST_SETTINGS = 200


class _Line(NamedTuple):
    tasks: str
    material: str
    calculator: str
    structure: str


def what_ran(steps: Steps) -> list[str]:
    """One line for all the materials that are treated alike."""
    pressures: dict[_Line, list[float]] = defaultdict(list)
    for line, pressure in _lines(steps):
        pressures[line].append(pressure)
    materials: dict[tuple[_Line, tuple[float, ...]], list[str]] = defaultdict(list)
    for line, values in pressures.items():
        materials[line._replace(material=""), tuple(unique(values))].append(line.material)
    return bounded(
        (
            f"{line.tasks} of {_few(names)}"
            + (f" with {line.calculator} at {_few([f'{p:g}' for p in at])} GPa" if line.calculator else "")
            + f"; structure: {line.structure}"
            for (line, at), names in materials.items()
        ),
        MAX_ROWS,
    )


def chosen_settings(steps: Steps) -> list[tuple[str, Any]]:
    """Those that are not the defaults, besides what names a material."""
    found: dict[str, tuple[str, Any]] = {}
    for step in steps.values():
        given = changed_parameters(step) | changed_settings(step)
        if step.task == "structure" and "formula" in given:
            is_usual = kind_of(given["formula"]) == kind_of(given["formula"], given.get("prototype"))
            given = {key: value for key, value in given.items() if key != "prototype" or not is_usual}
        for key, value in given.items():
            if key not in ("formula", "file", "job", *step.input_jobs):
                found[f"{key} = {value}"] = key, value
    return list(found.values())[:_MOST_SETTINGS]


def _lines(steps: Steps) -> Iterator[tuple[_Line, float]]:
    """Steps that start from the same one, and that nothing builds on, share a line."""
    parents = {step.parent_job for step in steps.values()}
    ends: dict[tuple[Any, ...], list[StoredStep]] = defaultdict(list)
    for step in steps.values():
        if step.job_id not in parents:
            start = step.parent_job or step.job_id
            ends[start, step.formula, calculator_text(step), step.pressure_GPa].append(step)
    for siblings in ends.values():
        end, chain = siblings[0], [siblings[0]]
        while chain[0].parent_job in steps:
            chain.insert(0, steps[str(chain[0].parent_job)])
        last = next((step for step in reversed(chain) if step.settings), end)
        tasks = [_task(step, last) for step in [*chain[:-1], *siblings] if step.task != "structure"]
        material, structure = _origin(chain[0], end)
        calculator = calculator_text(last) if last.settings else ""
        yield _Line(", ".join(tasks) or "import", material, calculator, structure), end.pressure_GPa


def _task(step: StoredStep, last: StoredStep) -> str:
    """With what sets it apart from the step that the line ends in."""
    text = task_text(step, hidden=["pressure_GPa"] if step.pressure_GPa == last.pressure_GPa else [])
    return f"{text} by {calculator_text(step)}" if step.settings not in (None, last.settings) else text


def _origin(start: StoredStep, end: StoredStep) -> tuple[str, str]:
    material = end.formula or start.parameters.get("formula") or "?"
    if start.task != "structure" or "job" in start.parameters:
        return material, f"from job {start.parent_job}" if start.parent_job else "those of its inputs"
    options = {key: value for key, value in changed_parameters(start).items() if key not in _SOURCES}
    if start.parameters.keys() & {"entry", "database"}:
        return material, with_settings("from a database", options)
    if start.file:
        return f"{material} ({start.file})", with_settings("from the file", options)
    if start.parameters.keys() & {"smiles", "space_group"}:
        return material, "from SMILES" if "smiles" in start.parameters else "from its space group and sites"
    kind = kind_of(start.parameters.get("formula", ""), start.parameters.get("prototype"))
    return material, with_settings(
        kind if start.formula == end.formula else f"{kind} {start.formula}", options
    )


def _few(names: list[str]) -> str:
    if len(names) <= _MOST_NAMED:
        return ", ".join(names)
    return f"{', '.join(names[: _MOST_NAMED - 1])} … {names[-1]} ({len(names)} in all)"
