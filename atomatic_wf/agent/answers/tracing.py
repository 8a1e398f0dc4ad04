"""Finds where each number of an answer comes from: a result, a measurement, the user, or nowhere."""

import itertools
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
    """Where the numbers of one answer come from."""

    sources: list[Traced] = field(default_factory=list)
    typed: list[Traced] = field(default_factory=list)  # the sources whose values the model typed itself
    workings: list[str] = field(default_factory=list)  # such as "1.456 = 134.5 GPa / 92.4 GPa"
    warnings: list[tuple[Traced, str]] = field(default_factory=list)
    users: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)

    def add(self, text: str, evaluation: Evaluation) -> None:
        """Take in the sources, working and warnings of a value that stands in the answer as `text`."""
        for operand in evaluation.operands:
            if operand.traced not in self.sources:
                self.sources.append(operand.traced)
        is_share_in_percent = evaluation.unit == "%" and evaluation.working.replace(".", "").isdecimal()
        if evaluation.working and evaluation.operands and not is_share_in_percent:
            self.workings.append(f"{text} = {evaluation.working}")
        for warning in evaluation.warnings:
            owners = [operand for operand in evaluation.operands if warning in operand.warnings]
            self.warnings.append(((owners or evaluation.operands)[0].traced, warning))


class _Fact(NamedTuple):
    """A number that the model was shown."""

    value: float
    unit: str
    owner: str  # a job, or the like
    is_calculated: bool
    look_up: Callable[[], Evaluation]


def trace(filled: Filled, turns: list[Turn], project: Project) -> Trace:
    """Return the sources of a text's expressions, and those of the numbers that the model typed."""
    found = Trace()
    for evaluation in filled.evaluations:
        found.add(evaluation.text, evaluation)
    # A number that was typed into an expression must not be traced to that expression.
    facts = list(_of_evaluations([e for e in filled.evaluations if not typed_literals(e)]))
    remarks, asked = ["0 K, 0 GPa"], list[TypedNumber]()
    for turn in reversed(turns):
        asked += find_numbers(turn.question.text)
        for report in reversed(turn.reports):
            if "error" not in report:
                facts += _facts(report, project)
                remarks += _remarks(report)
    stated = list(find_numbers(" \n".join(remarks)))
    for number in find_numbers(filled.typed):
        if not number.is_physical or _is_among(number, stated):
            continue
        is_users = _is_among(number, asked) or number.text in (other.text for other in asked)
        matching = [fact for fact in facts if fact.is_calculated or not is_users]
        if not _cite(number, matching, found):
            untraced = found.users if is_users else found.unknown
            untraced.append(number.text)
    found.workings, found.users, found.unknown = map(unique, (found.workings, found.users, found.unknown))
    return found


def unknown_ids(text: str, is_stored: Callable[[str], bool]) -> list[str]:
    """Return the words that look like IDs of jobs or flows, and that the project does not have."""
    return [
        word for word in unique(re.findall(r"\b(?=\w*\d)[jf][a-z0-9]{11}\b", text)) if not is_stored(word)
    ]


def _cite(number: TypedNumber, facts: list[_Fact], found: Trace) -> bool:
    """Add the sources of a typed number, each job's that it could be, and tell whether it has any."""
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
            if not evaluation.working:
                found.typed += [operand.traced for operand in evaluation.operands]
            is_cited = True
    return is_cited


def _is_among(number: TypedNumber, others: list[TypedNumber]) -> bool:
    """Tell whether it is one of these. This is stricter than a match: 4 Å is not a note's 4.08 Å."""
    return any(
        number.distance_to(candidate.value, other.unit) < 0.01
        for other in others
        if number.unit or not other.unit or number.text.isdigit()
        for candidate in other.candidates
    )


def _remarks(report: Report) -> Iterator[str]:
    """Yield the texts whose numbers are settings, counts or checks; not notes, with their starting values."""
    yield from (*report.get("warnings", []), *report.get("errors", []), report.get("more", ""))
    yield from (report.get("methods", ""), report.get("log", ""), report.get("reference", ""))
    yield from map(str, [report.get("core_hours", ""), *report.get("counts", {}).values()])
    yield from _site_numbers(report)
    for fit in report.get("fits", []):
        yield fit["text"].rpartition(":")[0]  # its series' settings, and the count of its points
    settings = list(report.get("settings", []))
    for row in report.get("results", []):
        yield from (*row.get("warnings", []), row.get("error", ""))
        yield from re.findall(r"(?<=± )[^,]+", row.get("text", ""))  # its error bars
        settings += row.get("variant", {}).items()
        for value in row.get("values", {}).values():
            if isinstance(value, dict):
                yield from value  # such as the faces of a surface energy
    for key, value in settings:
        if key not in ("a_A", "c_A"):
            items = value if isinstance(value, list) else [value]
            yield from (f"{item} {unit_of(key)}" for item in items)


def _site_numbers(report: Report) -> Iterator[str]:
    yield from (sites.replace(",", " ").replace("-", " ") for sites in report.get("elements", {}).values())
    for row in report.get("sites", []):
        yield str(row["site"])
        for shell in row["neighbours"]:
            yield from map(str, itertools.chain([shell["count"]], *shell["sites"].values()))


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
                unit = row["values"].get("unit", "") if name == "value" else unit_of(unit_key(path))
                yield _Fact(number, unit, row["job_id"], "label" not in row or "calculator" in row, look_up)
    for traced in report.get("traced", []):
        evaluation = Evaluation(traced["value"], traced["unit"], traced["text"], [Operand(traced)])
        owner, is_calculated = traced["job_id"] or traced["method"], traced["calculator"] is not None
        yield _Fact(traced["value"], traced["unit"], owner, is_calculated, partial(_same, evaluation))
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
