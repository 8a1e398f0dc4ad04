"""Plan a step whose parameters are expressions over earlier results.

Where those results exist, the numbers are put in. Until then the step is tried with stand-ins, which shows
its faults and gives an idea of its cost.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from atomatic_wf.errors import InputError
from atomatic_wf.structures.build.by_name import formula_of
from atomatic_wf.workflow.documents.placeholders import Placeholder, filled, with_stand_ins
from atomatic_wf.workflow.documents.schema import Document, Step, located, parse_step
from atomatic_wf.workflow.documents.validation import Variant
from atomatic_wf.workflow.expressions.expression import Evaluation
from atomatic_wf.workflow.expressions.of_steps import evaluate_over
from atomatic_wf.workflow.expressions.reader import suggesting_steps
from atomatic_wf.workflow.inputs import Input
from atomatic_wf.workflow.planning.as_input import outlined
from atomatic_wf.workflow.planning.branches import label_of
from atomatic_wf.workflow.planning.choice import Choice
from atomatic_wf.workflow.planning.lookup import Lookup
from atomatic_wf.workflow.planning.matching import like_combinations
from atomatic_wf.workflow.planning.next_step import leave_undecided
from atomatic_wf.workflow.planning.planned import PlannedInput, PlannedStep

PlanOne = Callable[[Step, Choice], list[PlannedStep]]


def plan_from_results(
    step: Step, starts: list[Choice], lookup: Lookup, plan_one: PlanOne
) -> list[PlannedStep]:
    """Plan the step for each start, with the results that belong to that start."""
    starts = _with_operands(step, starts, lookup)
    paired = _ranges_shared_with_operands(step, starts)

    def plan_with(given: dict[str, Any], start: Choice) -> list[PlannedStep]:
        own = replace(parse_step(given), sources=step.sources)
        tasks = [(task, variant) for task, variant in own.tasks if _agree(variant, start.inherited, paired)]
        inherited = _inherited(start, paired, lookup.document)
        return plan_one(replace(own, tasks=tasks), replace(start, inherited=inherited))

    planned = []
    for start in starts:
        if not any(given.branch.uuid for given in start.operands):
            _check_expressions(step, start, lookup.document)
        planned += _plan_for(step, start, plan_with)
    return planned


def _check_expressions(step: Step, start: Choice, document: Document) -> None:
    """Refuse unknown names and units that do not fit, before anything runs."""
    operands = [outlined(given) for given in start.operands]
    for placeholder in step.placeholders:
        with located(placeholder.name), suggesting_steps(document.steps):
            _evaluated(placeholder, operands)


def _plan_for(
    step: Step, start: Choice, plan_with: Callable[[dict[str, Any], Choice], list[PlannedStep]]
) -> list[PlannedStep]:
    branches = [given.branch for given in start.operands]
    operands = [outlined(given) for given in start.operands]
    is_running = any(branch.uuid for branch in branches)
    if all(branch.value is not None for branch in branches):
        doubts: list[str] = []
        try:
            planned = plan_with(filled(step.given, lambda own: _number(own, operands, doubts)), start)
        except InputError as error:
            if not is_running:
                raise
            return [_failing(result, str(error)) for result in _tried(step, start, plan_with)]
        for result in planned:
            result.warnings += tuple(doubts)
            result.given_warnings += tuple(doubts)
        return planned

    planned = _tried(step, start, plan_with)
    for result in planned:
        if is_running:
            leave_undecided(result, next(branch for branch in branches if branch.value is None))
        elif any(branch.atoms is None for branch in branches):
            result.atoms = None  # a step before it will fail
    return planned


def _with_operands(step: Step, starts: list[Choice], lookup: Lookup) -> list[Choice]:
    names: list[str] = []
    for placeholder in step.placeholders:
        with located(placeholder.name):
            names += lookup.document.names_in(placeholder.expression)
    names = list(dict.fromkeys(names))
    steps = [lookup.operands(name) for name in names]
    by_parent = {id(start.parent): start for start in starts}
    if step.sources:
        steps.insert(0, [start.parent for start in starts if start.parent])

    found = []
    for combination in like_combinations(steps):
        branches = list(combination.branches)
        start = by_parent[id(branches.pop(0))] if step.sources else starts[0]
        operands = [PlannedInput(n, label_of(n, b), b) for n, b in zip(names, branches, strict=True)]
        found.append(Choice(start.parent, start.inherited | combination.variant, tuple(operands)))
    return found


def _inherited(start: Choice, paired: set[str], document: Document) -> Variant:
    """Return the ranged values before a step. An operand's get its id, lest they pass for the step's own."""
    of_calculators = {"calculator"}.union(*(variant for _, variant in document.calculators))
    inherited = {}
    for key, value in start.inherited.items():
        is_parents = start.parent and (key in start.parent.variant or key == "structure")
        owner = next((given.name for given in start.operands if key in given.branch.variant), None)
        if is_parents or owner is None or key in of_calculators:
            inherited[key] = value
        elif key not in paired:
            inherited[f"{owner}.{key}"] = value
    return inherited


def _ranges_shared_with_operands(step: Step, starts: list[Choice]) -> set[str]:
    """Return the step's own ranges that an operand has too, as where both go through one list of formulas."""
    own, theirs = defaultdict(set), defaultdict(set)
    for _, variant in step.tasks:
        for key, value in variant.items():
            own[key].add(_comparable(key, value))
    narrowed: set[str] = set()
    for start in starts:
        for key, value in start.inherited.items():
            if not (start.parent and key in start.parent.variant):
                theirs[key].add(_comparable(key, value))
        for given in start.operands:
            narrowed.update(*given.branch.choices.values())
    computed = {placeholder.name.lower() for placeholder in step.placeholders}
    shared = {key for key in own.keys() & theirs.keys() if key.lower() not in computed}
    return {key for key in shared if own[key] == theirs[key] or (key in narrowed and theirs[key] < own[key])}


def _agree(own: Variant, theirs: Variant, keys: set[str]) -> bool:
    return all(
        _comparable(key, own[key]) == _comparable(key, theirs[key]) for key in keys & {*own} & {*theirs}
    )


def _comparable(key: str, value: Any) -> Any:
    if key == "formula":
        return formula_of(value) or value
    return value if isinstance(value, int | float) else str(value)


def _evaluated(placeholder: Placeholder, operands: list[Input]) -> Evaluation:
    """Evaluate in the unit of the parameter. A pure number is taken to be in that unit already."""
    found = evaluate_over(placeholder.expression, operands)
    if found.unit in ("", "atom", placeholder.unit):
        return found
    if not placeholder.unit and found.unit != "%":
        raise InputError(f"it takes a pure number, and {placeholder.expression[:100]} is in {found.unit}.")
    return evaluate_over(placeholder.expression, operands, placeholder.unit or "1")


def _number(placeholder: Placeholder, operands: list[Input], doubts: list[str]) -> Any:
    with located(placeholder.name):
        found = _evaluated(placeholder, operands)
    doubts += found.own_warnings
    return _tidied(found.value, placeholder)


def _tidied(value: Any, placeholder: Placeholder) -> Any:
    """Round away the last bits of arithmetic, so that 3.0000000000000004 is a whole number."""
    if isinstance(value, list):
        return [_tidied(item, placeholder) for item in value]
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError(f"{placeholder.name}: {placeholder.expression[:100]} is no number.")
    rounded = float(f"{value:.12g}")
    return int(rounded) if rounded.is_integer() and abs(rounded) < 1e15 else rounded


def _tried(
    step: Step, start: Choice, plan_with: Callable[[dict[str, Any], Choice], list[PlannedStep]]
) -> list[PlannedStep]:
    """Plan with the first stand-ins that do. A fault that depends on their values is none of the document."""
    faulty = []
    refusal = InputError("its parameters cannot be tried before they are known.")
    for given in with_stand_ins(step.given):
        try:
            planned = plan_with(given, start)
        except InputError as error:
            refusal = error
            continue
        if not any(result.error for result in planned):
            return planned
        faulty.append(planned)
    if not faulty:
        raise refusal
    for place, result in enumerate(faulty[-1]):
        with suppress(IndexError):
            if any(other[place].error != result.error for other in faulty):
                result.error = None
    return faulty[-1]


def _failing(result: PlannedStep, error: str) -> PlannedStep:
    result.error, result.atoms = error, None
    return result
