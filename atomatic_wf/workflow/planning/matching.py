"""Like branches go with like: which branches of several steps belong together.

Two branches belong together unless they come from different results of one step, or stand at different
values of a range that both steps share. Steps that have nothing in common meet in every combination.
"""

import json
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from atomatic_wf.workflow.documents.validation import Variant, check_count
from atomatic_wf.workflow.planning.cost_bound import largest_possible
from atomatic_wf.workflow.planning.planned import PlannedStep

_Tags = dict[Hashable, Hashable]  # two branches belong together if they agree in each tag that both have


@dataclass(frozen=True)
class Combination:
    """One branch of each of several steps."""

    branches: tuple[PlannedStep, ...] = ()
    variant: Variant = field(default_factory=dict)

    def with_branch(self, branch: PlannedStep) -> "Combination":
        """Return it with one more branch, whose ranged values keep their names where those are free."""
        variant = dict(self.variant)
        for key, value in branch.variant.items():
            is_taken = key in variant and variant[key] != value
            variant[f"{branch.step}.{key}" if is_taken else key] = value
        return Combination((*self.branches, branch), variant)


def like_combinations(steps: Sequence[Sequence[PlannedStep]]) -> list[Combination]:
    """Return each way to take one branch of every step such that all belong together."""
    combinations = [Combination()]
    for branches in steps:
        combinations = _joined(combinations, branches)
    return combinations


def _joined(combinations: list[Combination], branches: Sequence[PlannedStep]) -> list[Combination]:
    before = [branch for combination in combinations for branch in combination.branches]
    is_apart = _were_chosen_apart(before, branches)
    shared = _shared_ranges(before, branches, is_apart)
    if is_apart:  # every pair would be tried, though only a few can be chosen
        branches = largest_possible(branches)

    index = _Index()
    for branch in branches:
        index.add(_tags([branch], {key: key for key in shared}, is_apart), branch)
    joined = []
    for combination in combinations:
        for branch in index.agreeing(_tags(combination.branches, shared, is_apart)):
            joined.append(combination.with_branch(branch))
        check_count(len(joined))
    return joined


def _were_chosen_apart(before: Sequence[PlannedStep], branches: Sequence[PlannedStep]) -> bool:
    """Tell whether each side has passed a choice that the other has not, as the best and the worst have."""
    one = {choice for branch in before for choice in branch.choices}
    other = {choice for branch in branches for choice in branch.choices}
    return bool(one - other) and bool(other - one)


def _shared_ranges(
    before: Sequence[PlannedStep], branches: Sequence[PlannedStep], is_apart: bool
) -> dict[str, str]:
    """Return, for each range of the branches that those before share, its name among those."""
    theirs, own = _ranges(before), _ranges(branches)
    chosen_there, chosen_here = _chosen_keys(before), _chosen_keys(branches)
    shared = {}
    for key in own.keys() & theirs.keys():
        if is_apart and key in chosen_here | chosen_there:
            continue
        is_narrowed_here = key in chosen_here and own[key] < theirs[key]
        is_narrowed_there = key in chosen_there and theirs[key] < own[key]
        if own[key] == theirs[key] or is_narrowed_here or is_narrowed_there:
            shared[key] = key

    # One list of names may go by two keys, as the solutes do in `element` and in `formula`.
    for key, values in own.items():
        are_names = len(values) > 1 and all(value.startswith('"') for value in values)
        if key in shared or not are_names or is_apart:
            continue
        for other in theirs:
            if theirs[other] == values and other not in shared.values():
                shared[key] = other
                break
    return shared


def _ranges(branches: Sequence[PlannedStep]) -> dict[str, set[str]]:
    ranges = defaultdict(set)
    for branch in branches:
        for key, value in branch.variant.items():
            ranges[key].add(_as_text(value))
    return ranges


def _chosen_keys(branches: Sequence[PlannedStep]) -> set[str]:
    keys: set[str] = set()
    for branch in branches:
        for chosen in branch.choices.values():
            keys.update(chosen)
    return keys


def _tags(branches: Sequence[PlannedStep], ranges: dict[str, str], ignores_ancestry: bool) -> _Tags:
    tags: _Tags = {}
    for branch in reversed(branches):
        if not ignores_ancestry:
            tags |= {("result of", step): place for step, place in branch.ancestry.items()}
        for key, own_key in ranges.items():
            if own_key in branch.variant:
                tags["value of", key] = _as_text(branch.variant[own_key])
        if branch.document_calculator:
            tags["calculator"] = id(branch.document_calculator)
    return tags


def _as_text(value: object) -> str:
    number = float(value) if type(value) is int else value  # 10 and 10.0 are one pressure
    return json.dumps(number, sort_keys=True, default=str)


class _Index:
    """Finds the branches that agree with some tags, without looking at each of thousands."""

    def __init__(self) -> None:
        self._by_keys: dict[frozenset[Hashable], list[tuple[int, _Tags, PlannedStep]]] = defaultdict(list)
        self._tables: dict[tuple[frozenset[Hashable], frozenset[Hashable]], dict] = {}
        self._count = 0

    def add(self, tags: _Tags, branch: PlannedStep) -> None:
        """Take in a branch. All must be added before the first look-up."""
        self._by_keys[frozenset(tags)].append((self._count, tags, branch))
        self._count += 1

    def agreeing(self, tags: _Tags) -> list[PlannedStep]:
        """Return those that agree in every tag that they also have, in the order in which they came."""
        found = []
        for keys in self._by_keys:
            common = keys.intersection(tags)
            found += self._table(keys, common).get(_values(tags, common), [])
        return [branch for _, branch in sorted(found, key=lambda entry: entry[0])]

    def _table(self, keys: frozenset[Hashable], common: frozenset[Hashable]) -> dict:
        if (keys, common) not in self._tables:
            table = self._tables[keys, common] = defaultdict(list)
            for position, tags, branch in self._by_keys[keys]:
                table[_values(tags, common)].append((position, branch))
        return self._tables[keys, common]


def _values(tags: _Tags, keys: frozenset[Hashable]) -> frozenset[tuple[Hashable, Hashable]]:
    return frozenset((key, tags[key]) for key in keys)
