"""Which branches of other steps a step's named inputs stand for."""

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from atomatic_wf.structures.build.by_name import kind_of
from atomatic_wf.workflow.documents.validation import Variant
from atomatic_wf.workflow.inputs import input_fields, input_names
from atomatic_wf.workflow.planning.planned import PlannedInput, PlannedStep
from atomatic_wf.workflow.task import Task

_BARE = ("formula", "prototype", "file", "entry", "structure", "magnetic_order", "ordering")
PlannedInputs = dict[str, list[PlannedInput]]


@dataclass(frozen=True)
class Choice:
    """What one result of a step starts from."""

    parent: PlannedStep | None
    inputs: PlannedInputs
    inherited: Variant
    own: Variant
    named_jobs: tuple[str, ...] = ()


def input_choices(
    task: Task, parents: list[Variant], branches_of: Callable[[str], list[PlannedStep]]
) -> Callable[[Variant], Iterator[tuple[PlannedInputs, Variant]]]:
    """A function from a parent's variant to each choice of inputs, with what tells that choice apart.

    A list gathers all branches. A single input gives a result for each of its branches, except that where
    it ranges over the same values as the parent, like goes with like.
    """
    is_list = input_fields(type(task))
    given = {name: _labelled(steps, branches_of) for name, steps in input_names(task).items()}
    gathered = {name: inputs for name, inputs in given.items() if is_list[name]}
    partners = {name: _partners(parents, inputs) for name, inputs in given.items() if not is_list[name]}

    def choose(parent: Variant) -> Iterator[tuple[PlannedInputs, Variant]]:
        for singles in itertools.product(*(partner(parent) for partner in partners.values())):
            chosen = dict(zip(partners, singles, strict=True))
            yield (
                gathered | {name: [single] for name, single in chosen.items()},
                {name: single.label for name, single in chosen.items()},
            )

    return choose


def _labelled(names: list[str], branches_of: Callable[[str], list[PlannedStep]]) -> list[PlannedInput]:
    found = [(name, branch) for name in dict.fromkeys(names) for branch in branches_of(name)]
    labels = [_label(branch) or name for name, branch in found]
    counts = Counter(branch.formula for _, branch in found)
    if len(set(labels)) < len(labels) or any(counts[label] > 1 for label in labels):
        labels = [_label(branch, _origin(branch)) or name for name, branch in found]
    is_ambiguous = len(set(labels)) < len(labels)
    return [
        PlannedInput(name, f"{label} ({name})" if is_ambiguous else label, branch)
        for (name, branch), label in zip(found, labels, strict=True)
    ]


def _origin(branch: PlannedStep) -> Variant:
    """What tells the materials of two steps apart."""
    while branch.parent:
        branch = branch.parent
    given = branch.parameters if branch.task == "structure" else {}
    named = {key: given[key] for key in _BARE if key in given and key != "formula"}
    return ({"prototype": kind_of(given["formula"])} if "formula" in given else {}) | named


def _label(branch: PlannedStep, origin: Variant | None = None) -> str:
    details = [
        str(value) if key in _BARE else f"{key} = {value}"
        for key, value in ((origin or {}) | branch.variant).items()
        if value != branch.formula and not (key == "formula" and branch.formula)
    ]
    return " ".join(filter(None, [branch.formula, ", ".join(details)]))


def _partners(parents: list[Variant], inputs: list[PlannedInput]) -> Callable[[Variant], list[PlannedInput]]:
    variants = [given.branch.variant for given in inputs]
    shared = [
        key for key in variants[0] if {_at(v, [key]) for v in variants} == {_at(v, [key]) for v in parents}
    ]
    groups = defaultdict(list)
    for given in inputs:
        groups[_at(given.branch.variant, shared)].append(given)
    # A parent with no like among them meets them all, so that no branch drops out in silence.
    return lambda parent: groups.get(_at(parent, shared), inputs)


def _at(variant: Variant, keys: list[str]) -> str:
    return json.dumps([variant.get(key) for key in keys], sort_keys=True, default=str)
