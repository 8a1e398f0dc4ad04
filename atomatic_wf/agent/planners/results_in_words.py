"""The answer that code writes, for the parser and for models that only plan."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

from atomatic_wf.agent.answers.additions import title_of
from atomatic_wf.agent.history import Turn
from atomatic_wf.agent.planners.english.request import Reading
from atomatic_wf.agent.planners.english.vocabulary import AGAINST_PRESSURE, COMPARES
from atomatic_wf.agent.toolbox.reports import ResultRow
from atomatic_wf.api.flows import Result
from atomatic_wf.api.project import Project
from atomatic_wf.errors import InputError
from atomatic_wf.quantities import format_quantities, label_of, unit_of
from atomatic_wf.results.measured import measured_beside, measured_unasked
from atomatic_wf.results.operands import evaluate, fields_of, of_job
from atomatic_wf.workflow.expressions.conversion import convertible
from atomatic_wf.workflow.expressions.expression import Evaluation
from atomatic_wf.workflow.expressions.operands import Traced, of_measurement
from atomatic_wf.workflow.inputs import input_fields
from atomatic_wf.workflow.registry import find_task, task_class


class _Value(NamedTuple):
    row: ResultRow
    result: Result
    key: str
    part: str  # such as a face
    evaluation: Evaluation

    @property
    def owner(self) -> str:
        return title_of(self.row) + (f" ({self.part})" if self.part else "")


class ResultsInWords:
    """The `text` that tells a turn's results, and the `sources` of the numbers in it."""

    def __init__(self, turn: Turn, request: Reading, project: Project) -> None:
        self._request, self._project = request, project
        self.sources: list[Traced] = []
        self.text = "\n".join(self._lines(turn))

    def _lines(self, turn: Turn) -> Iterator[str]:
        for report in turn.reports:
            yield from self._of_rows(_rows_to_tell(report.get("results", [])), "more" not in report)
            yield from map(self._of_extreme, report.get("extremes", []))
            if "flows" in report:
                listed = [f"{flow['flow_id']}  {flow['state']}  {flow['name']}" for flow in report["flows"]]
                yield from listed or ["The project has no flows yet."]
            if "error" in report and report["error"] != turn.last_refusal:
                yield report["error"]

    def _of_extreme(self, row: ResultRow) -> str:
        [key] = row["values"]
        value = self._cite(f"{row['job_id']}.{key}", key).text
        where = f"{title_of(row)} (job {row['job_id']})"
        return f"The {row['label']} {label_of(key, short=False)} is {value}: {where}"

    def _of_rows(self, rows: list[ResultRow], is_whole: bool) -> Iterator[str]:
        """Yield a line for each result. What was asked for comes first, in its line and among the lines."""
        results = [self._project.job(row["job_id"]) for row in rows]
        asked = [list(self._asked(row, result)) for row, result in zip(rows, results, strict=True)]
        if is_whole and self._request.says(COMPARES) and not self._request.says(AGAINST_PRESSURE):
            yield from self._comparisons(list(chain.from_iterable(asked)))
        for row, result, values in sorted(
            zip(rows, results, asked, strict=True),
            key=lambda entry: (not entry[2], not self._is_asked_for(entry[1])),
        ):
            yield self._of_result(row, result, values)
            if self._is_asked_for(result):
                yield from self._measured(result)

    def _of_result(self, row: ResultRow, result: Result, asked: list[_Value]) -> str:
        asked_keys = {value.key for value in asked}
        others = {key: value for key, value in result.summary.items() if key not in asked_keys}
        for key, value in others.items():
            paths = [[key, part] for part in value] if isinstance(value, dict) else [[key]]
            for path in paths:
                with suppress(InputError):  # it has no value
                    self.sources.append(of_job(result.stored, path).traced)
        parts = [", ".join(map(_in_words, asked)), format_quantities(others, result.stored.numerical_errors)]
        label = f"; {row['label']}" if "label" in row else ""
        return f"{title_of(row)}: {'; '.join(filter(None, parts))} (job {result.id}{label})"

    def _asked(self, row: ResultRow, result: Result) -> Iterator[_Value]:
        fields = fields_of(result.stored)
        keys = [key for key in self._request.quantities if fields.get(key) not in (None, {})]
        if not self._request.quantities and self._is_asked_for(result):
            keys = [key for key in result.summary if self._unit_for(key)]
        for key in keys:
            if key == "lattice_A":
                paths = _distinct_axes(fields[key])
            else:
                paths = _parts_of(key, result.summary.get(key, fields[key]))
            for part, path in paths.items():
                yield _Value(row, result, key, part, self._cite(f"{result.id}.{path}", key))

    def _comparisons(self, values: list[_Value]) -> Iterator[str]:
        groups: dict[tuple[object, ...], list[_Value]] = defaultdict(list)
        for value in values:
            if isinstance(value.evaluation.value, float):
                groups[value.key, value.part if value.key == "lattice_A" else ""].append(value)
        for group in (group for group in groups.values() if len(group) > 1):
            if group[0].evaluation.operands[0].total_energy:
                yield from self._energy_differences(group)
            else:
                group.sort(key=lambda value: -value.evaluation.value)
                ranked = "; ".join(f"{value.owner} {value.evaluation.text}" for value in group)
                yield f"From the highest {label_of(group[0].key, short=False)} down: {ranked}."

    def _energy_differences(self, values: list[_Value]) -> Iterator[str]:
        """Compare only phases of one composition, and under pressure by their enthalpies."""
        phases: dict[tuple[object, ...], list[_Value]] = defaultdict(list)
        for value in values:
            step = value.result.stored.planned
            phases[value.result.formula, value.result.calculator, step and step.pressure_GPa].append(value)
        groups = [(group, pressure) for (*_, pressure), group in phases.items() if len(group) > 1]
        for group, pressure in groups:
            key = "enthalpy_per_atom_eV" if pressure else group[0].key
            lowest, *others = sorted(group, key=lambda value: value.result.output[key])
            above = (self._cite(f"{o.result.id}.{key} - {lowest.result.id}.{key}", key) for o in others)
            listed = "; ".join(f"{o.owner} by {found.text}" for o, found in zip(others, above, strict=True))
            yield f"Of those tried, {lowest.owner} is lowest in {label_of(key, False)}. Above it: {listed}."
        if not groups:
            yield "Total energies of unlike compositions or methods have unlike zeros, and cannot be ranked."

    def _measured(self, result: Result) -> Iterator[str]:
        known = measured_beside if self._request.wants_measured else measured_unasked
        keys = set(self._request.quantities)
        keys |= {"a_A", "c_A"} if "lattice_A" in keys else set()
        found = [entry for entry in known(result.stored) if entry.key in keys or not keys]
        for entry in found:
            self.sources.append(of_measurement([entry.formula, entry.key, entry.phase]).traced)
            yield f"  Measured: {entry}"
        if not found and self._request.wants_measured:
            yield "  No measured value is known for this."

    def _is_asked_for(self, result: Result) -> bool:
        """Tell whether the request is about this result, and it is no mere step on the way."""
        return not self._request.properties or any(result.task in tasks for tasks in self._request.properties)

    def _cite(self, expression: str, key: str) -> Evaluation:
        evaluation = evaluate(expression, self._project.stored.result, self._unit_for(key))
        self.sources += [o.traced for o in evaluation.operands if o.traced not in self.sources]
        return evaluation

    def _unit_for(self, key: str) -> str | None:
        return next((unit for unit in self._request.units if _fits(key, unit)), None)


def check_units(request: Reading, tasks: list[str]) -> None:
    """Refuse a unit that fits nothing that is asked for, before anything runs."""
    keys = request.quantities or list(chain.from_iterable(task_class(task).headline for task in tasks))
    for unit in request.units:
        if not any(_fits(key, unit) for key in keys):
            raise InputError(f"Nothing that is asked for can be given in {unit}.")


def _rows_to_tell(rows: list[ResultRow]) -> list[ResultRow]:
    """Leave out the steps that only made a structure, and put a comparison before its candidates."""
    rows = [row for row in rows if "text" in row]
    if any(map(_gathers, rows)):
        wanted = sorted((row for row in rows if row.get("calculator")), key=_gathers, reverse=True)
    else:
        wanted = [row for row in rows if row["task"] != "structure"]
    return wanted or rows


def _parts_of(key: str, value: Any) -> dict[str, str]:
    """Return for each number of an output, by its name, the path to it in an expression."""
    if isinstance(value, dict):
        return {name: f'{key}["{name}"]' for name in value}
    if value is None or isinstance(value, str):  # the headline says it
        return {}
    return {"": key}


def _distinct_axes(lengths: list[float]) -> dict[str, str]:
    """Return the same for a lattice, of whose equal constants only the first is told."""
    first_axes: dict[float, str] = {}
    for axis, length in zip("abc", lengths, strict=False):
        first_axes.setdefault(round(length, 4), axis)
    return {axis: f"{axis}_A" for axis in first_axes.values()}


def _gathers(row: ResultRow) -> bool:
    task = find_task(row["task"])
    return task is not None and not task.takes_structure and bool(input_fields(task))


def _fits(key: str, unit: str) -> bool:
    return bool(unit_of(key)) and convertible(unit_of(key), unit)


def _in_words(value: _Value) -> str:
    key, evaluation = value.key, value.evaluation
    name = f"{label_of(key)} ({value.part})" if value.part else label_of(key)
    if key == "lattice_A":
        name = value.part
    basis = ""
    if "atom" in unit_of(key) and "atom" not in evaluation.unit:
        basis = " of atoms" if "mol" in evaluation.unit else " per atom"
    return f"{name} = {evaluation.text}{basis}"
