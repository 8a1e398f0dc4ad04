"""Finds where each number of an answer comes from: a result, a measurement, the user, or nowhere."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from atomatic_wf.agent.answers.filling import Filled, typed_literals
from atomatic_wf.agent.answers.numbers import TypedNumber, find_numbers
from atomatic_wf.agent.history import Turn
from atomatic_wf.agent.toolbox.reports import Report
from atomatic_wf.api.project import Project
from atomatic_wf.errors import AtomaticError
from atomatic_wf.prose import unique
from atomatic_wf.quantities import unit_of
from atomatic_wf.results.operands import evaluate, of_job
from atomatic_wf.workflow.expressions.expression import Evaluation
from atomatic_wf.workflow.expressions.operands import Operand, Traced, split_path
from atomatic_wf.workflow.expressions.subject import unit_key

_MOST_MATCHES = 3


@dataclass
class Trace:
    sources: list[Traced] = field(default_factory=list)
    workings: list[str] = field(default_factory=list)  # such as "1.456 = 134.5 GPa / 92.4 GPa"
    warnings: list[tuple[Traced, str]] = field(default_factory=list)
    users: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)

    def add(self, text: str, evaluation: Evaluation) -> None:
        for operand in evaluation.operands:
            self.sources += [] if operand.traced in self.sources else [operand.traced]
        if evaluation.working and evaluation.operands:
            self.workings.append(f"{text} = {evaluation.working}")
        of_jobs = {text: o.traced for o in reversed(evaluation.operands) for text in o.warnings}
        self.warnings += [(of_jobs.get(w, evaluation.operands[0].traced), w) for w in evaluation.warnings]


class _Fact(NamedTuple):
    """A number that the model was shown."""

    value: float
    unit: str
    owner: str  # a job, or the like
    is_calculated: bool
    look_up: Callable[[], Evaluation]


def trace(filled: Filled, turns: list[Turn], project: Project) -> Trace:
    found = Trace()
    for evaluation in filled.evaluations:
        found.add(evaluation.text, evaluation)
    reports = [
        report for turn in reversed(turns) for report in reversed(turn.reports) if "error" not in report
    ]
    facts = [
        # A number that was typed into an expression must not be traced to that expression.
        *_of_evaluations([e for e in filled.evaluations if not typed_literals(e)]),
        *(f for report in reports for f in _facts(report, project)),
    ]
    asked = [number for turn in turns for number in find_numbers(turn.question.text)]
    stated = list(find_numbers(" \n".join(["0 K, 0 GPa", *(text for r in reports for text in _remarks(r))])))
    for number in find_numbers(filled.typed):
        if not number.is_physical or _is_among(number, stated):
            continue
        is_users = _is_among(number, asked) or number.text in (other.text for other in asked)
        matching = [fact for fact in facts if fact.is_calculated or not is_users]
        if not _cite(number, matching, found):
            (found.users if is_users else found.unknown).append(number.text)
    found.workings, found.users, found.unknown = map(unique, (found.workings, found.users, found.unknown))
    return found


def unknown_ids(text: str, is_stored: Callable[[str], bool]) -> list[str]:
    return [
        word for word in unique(re.findall(r"\b(?=\w*\d)[jf][a-z0-9]{11}\b", text)) if not is_stored(word)
    ]


def _cite(number: TypedNumber, facts: list[_Fact], found: Trace) -> bool:
    """Where it could be the number of several jobs, each of them is listed."""
    matching = [fact for fact in facts if number.matches(fact.value, fact.unit)]
    matching = [fact for fact in matching if fact.is_calculated] or matching
    nearest: dict[str, _Fact] = {}
    for fact in sorted(matching, key=lambda fact: round(number.distance_to(fact.value, fact.unit), 2)):
        nearest.setdefault(fact.owner, fact)
    is_cited = False
    for fact in list(nearest.values())[:_MOST_MATCHES]:
        with suppress(AtomaticError):  # the job has been removed since
            evaluation = fact.look_up()
            if not evaluation.working and number.unit and number.unit not in evaluation.text:
                evaluation.working = evaluation.text
            found.add(number.text, evaluation)
            is_cited = True
    return is_cited


def _is_among(number: TypedNumber, others: list[TypedNumber]) -> bool:
    """Stricter than a match: 4 Å is not the 4.08 Å of a note."""
    return any(
        number.distance_to(candidate.value, other.unit) < 0.01
        for other in others
        if number.unit or not other.unit or number.text.isdigit()
        for candidate in other.candidates
    )


def _remarks(report: Report) -> Iterator[str]:
    """Text whose numbers are settings or checks. Notes are not, as they hold the starting values."""
    yield from (*report.get("warnings", []), *report.get("errors", []), report.get("more", ""))
    yield from (report.get("methods", ""), report.get("log", ""), report.get("reference", ""))
    yield from map(str, [report.get("core_hours", ""), *report.get("counts", {}).values()])
    settings = list(report.get("settings", []))
    for row in report.get("results", []):
        yield from (*row.get("warnings", []), row.get("error", ""))
        settings += row.get("variant", {}).items()
        # Such as the faces of a surface energy.
        yield from (
            name for value in row.get("values", {}).values() if isinstance(value, dict) for name in value
        )
    for key, value in settings:
        if key not in ("a_A", "c_A"):
            yield from (f"{item} {unit_of(key)}" for item in (value if isinstance(value, list) else [value]))


def _of_evaluations(evaluations: list[Evaluation]) -> Iterator[_Fact]:
    for evaluation in evaluations:
        if isinstance(evaluation.value, float) and evaluation.operands:
            is_calculated = any(operand.traced["calculator"] for operand in evaluation.operands)
            owner = " ".join(evaluation.job_ids)
            yield _Fact(evaluation.value, evaluation.unit, owner, is_calculated, partial(_same, evaluation))


def _same(evaluation: Evaluation) -> Evaluation:
    return evaluation


def _facts(report: Report, project: Project) -> Iterator[_Fact]:
    for row in [*report.get("results", []), *report.get("extremes", [])]:
        for name, value in row.get("values", {}).items():
            for path, number in _leaves(value, split_path(f".{name}")):
                look_up = partial(_of_job, project, row["job_id"], path)
                yield _Fact(number, unit_of(unit_key(path)), row["job_id"], "calculator" in row, look_up)
    for entry in report.get("measured", []):
        unit = unit_of(unit_key(split_path(entry["expression"])))
        look_up = partial(evaluate, entry["expression"], project.stored.result)
        yield _Fact(entry["value"], unit, entry["expression"], False, look_up)
    operands = [Operand(traced) for traced in report.get("sources", [])]
    calculated = Evaluation(
        report.get("value"), report.get("unit", ""), "", operands, [], report.get("working", "")
    )
    yield from _of_evaluations([calculated])


def _of_job(project: Project, job_id: str, path: list[str]) -> Evaluation:
    operand = of_job(project.stored.result(job_id), path)
    return Evaluation(operand.traced["value"], operand.traced["unit"], operand.traced["text"], [operand])


def _leaves(value: Any, path: list[str]) -> Iterator[tuple[list[str], float]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, [*path, str(key)])
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield path, value
