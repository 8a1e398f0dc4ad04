"""Which branches of other steps a step's named inputs stand for."""

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from atomatic_wf.calculators.parts import open_settings
from atomatic_wf.errors import InputError, suggest
from atomatic_wf.prose import listed
from atomatic_wf.workflow.block_parts import MatchesInputs, NamesResults, Selects
from atomatic_wf.workflow.documents.validation import Variant
from atomatic_wf.workflow.inputs import OPERANDS, input_fields, input_names
from atomatic_wf.workflow.planning.lookup import Lookup
from atomatic_wf.workflow.planning.matching import like_combinations
from atomatic_wf.workflow.planning.planned import PlannedInput, PlannedStep
from atomatic_wf.workflow.task import Task

# The ranged values that a label gives without their keys.
BARE = ("formula", "prototype", "file", "entry", "structure", "magnetic_order", "ordering", "chosen")
PlannedInputs = dict[str, list[PlannedInput]]
Picker = Callable[[Variant], Iterator[tuple[PlannedInputs, Variant]]]


def input_picker(task: Task, parents: list[Variant], lookup: Lookup) -> Picker:
    """Return a function from a parent's variant to each choice of inputs, with what tells it apart."""
    if isinstance(task, Selects):
        return lambda parent: _groups_to_choose_from(task, lookup)
    if isinstance(task, MatchesInputs):
        return lambda parent: _like_with_like(task, lookup)
    return _gathered_or_paired(task, parents, lookup)


def label_of(name: str, branch: PlannedStep) -> str:
    """Return what tells a branch from the others of its step, such as "Cu hcp"."""
    return _label(branch) or name


def _gathered_or_paired(task: Task, parents: list[Variant], lookup: Lookup) -> Picker:
    """A list gathers all branches, and a single input gives a result for each of its branches.

    Where a single input ranges over the same values as the parent, like goes with like.
    """
    is_list = input_fields(type(task))
    given = {name: _labelled(steps, lookup) for name, steps in input_names(task).items()}
    gathered = {name: inputs for name, inputs in given.items() if is_list[name]}
    partners = {name: _partners(parents, inputs) for name, inputs in given.items() if not is_list[name]}

    def choose(parent: Variant) -> Iterator[tuple[PlannedInputs, Variant]]:
        for singles in itertools.product(*(partner(parent) for partner in partners.values())):
            inputs, variant = dict(gathered), {}
            for name, single in zip(partners, singles, strict=True):
                inputs[name], variant[name] = [single], single.label
            yield inputs, variant

    return choose


def _like_with_like(task: Task, lookup: Lookup) -> Iterator[tuple[PlannedInputs, Variant]]:
    """Give one branch of every step that the task names, for each way in which they belong together."""
    names = input_names(task)
    branches = {name: lookup.branches(name) for given in names.values() for name in given}
    if isinstance(task, NamesResults):
        names[OPERANDS] = lookup.document.names_in(task.expression_text)
        branches |= {name: lookup.operands(name) for name in names[OPERANDS]}

    for combination in like_combinations(list(branches.values())):
        taken = dict(zip(branches, combination.branches, strict=True))
        inputs: PlannedInputs = {}
        for parameter, given in names.items():
            inputs[parameter] = [
                PlannedInput(name, label_of(name, taken[name]), taken[name]) for name in given
            ]
        yield inputs, combination.variant


def _groups_to_choose_from(task: Selects, lookup: Lookup) -> Iterator[tuple[PlannedInputs, Variant]]:
    """Give the candidates of each calculator, and of each value that it chooses for separately."""
    ((parameter, names),) = input_names(task).items()
    candidates = _labelled(names, lookup)
    _require_like_methods(candidates)
    groups: dict[str, list[PlannedInput]] = defaultdict(list)
    for candidate in candidates:
        values = [_ranged_value(candidate.branch, key) for key in task.grouping_keys()]
        groups[json.dumps([_method(candidate.branch), values], default=str)].append(candidate)

    shared = [_shared_variant(group) for group in groups.values()]
    for group, variant in zip(groups.values(), shared, strict=True):
        inputs = {parameter: group, OPERANDS: _operands_of(group, task, lookup)}
        telling = {key: value for key, value in variant.items() if any(s.get(key) != value for s in shared)}
        yield inputs, telling


def _method(branch: PlannedStep) -> str:
    """Return its calculator, without the settings that each material is given by default."""
    calculator = branch.last_calculator
    if calculator is None:
        return ""
    by_default = open_settings(calculator) - (set() if branch.is_stored else calculator.model_fields_set)
    return calculator.model_dump_json(exclude=by_default)


def _require_like_methods(candidates: list[PlannedInput]) -> None:
    methods: dict[str, set[str]] = defaultdict(set)
    for candidate in candidates:
        if candidate.branch.last_calculator and candidate.branch.atoms:
            methods[candidate.name].add(_method(candidate.branch))
    if len({frozenset(own) for own in methods.values()}) > 1:
        raise InputError(
            f"{listed(methods)} differ in their calculators or settings, and only like is ranked with like. "
            "Compute all with the same."
        )


def _ranged_value(branch: PlannedStep, key: str) -> object:
    known = {"formula": branch.formula, "pressure_GPa": branch.pressure_GPa} | branch.variant
    if key not in known:
        raise InputError(f"for_each: the candidates do not range over '{key[:60]}'. {suggest(key, known)}")
    return known[key]


def _shared_variant(group: list[PlannedInput]) -> Variant:
    first, *others = (candidate.branch.variant for candidate in group)
    return {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}


def _operands_of(group: list[PlannedInput], task: Selects, lookup: Lookup) -> list[PlannedInput]:
    """Return, for each candidate, the branch that goes with it of every step that the criterion names."""
    places = {id(candidate.branch): place for place, candidate in enumerate(group)}
    operands = []
    for name in lookup.document.names_in(task.expression_text):
        found: set[int] = set()
        for combination in like_combinations([[c.branch for c in group], lookup.operands(name)]):
            candidate, branch = combination.branches
            place = places[id(candidate)]
            if place in found and not branch.guesses:
                raise InputError(
                    f"'{name}' has several results for {group[place].label}, so it is unclear which counts. "
                    f"Choose among '{name}' itself."
                )
            found.add(place)
            operands.append(PlannedInput(name, label_of(name, branch), branch, goes_with=place))
    return operands


def _labelled(names: list[str], lookup: Lookup) -> list[PlannedInput]:
    found = [(name, branch) for name in dict.fromkeys(names) for branch in lookup.branches(name)]
    inputs = [PlannedInput(name, label_of(name, branch), branch) for name, branch in found]
    counts = Counter(branch.formula for _, branch in found)
    if _are_ambiguous(inputs) or any(counts[given.label] > 1 for given in inputs):
        inputs = [replace(i, label=_label(i.branch, i.branch.origin) or i.name) for i in inputs]
    if _are_ambiguous(inputs):
        inputs = [replace(given, label=f"{given.label} ({given.name})") for given in inputs]
    return inputs


def _are_ambiguous(inputs: list[PlannedInput]) -> bool:
    return len({given.label for given in inputs}) < len(inputs)


def _label(branch: PlannedStep, origin: Variant | None = None) -> str:
    details = []
    for key, value in ((origin or {}) | branch.variant).items():
        if key == "chosen":
            return str(value)  # the label that it had as a candidate
        if value != branch.formula and not (key == "formula" and branch.formula):
            details.append(str(value) if key in BARE else f"{key} = {value}")
    return " ".join(filter(None, [branch.formula, ", ".join(details)]))


def _partners(parents: list[Variant], inputs: list[PlannedInput]) -> Callable[[Variant], list[PlannedInput]]:
    variants = [given.branch.variant for given in inputs]
    shared = []
    for key in variants[0]:
        if {_at(variant, [key]) for variant in variants} == {_at(parent, [key]) for parent in parents}:
            shared.append(key)
    groups = defaultdict(list)
    for given in inputs:
        groups[_at(given.branch.variant, shared)].append(given)
    # A parent with no like among them meets them all, so that no branch drops out in silence.
    return lambda parent: groups.get(_at(parent, shared), inputs)


def _at(variant: Variant, keys: list[str]) -> str:
    return json.dumps([variant.get(key) for key in keys], sort_keys=True, default=str)
