"""Which results of two steps belong together: those of one branch, or of like branches."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable

from atomatic_wf.errors import AtomaticError, InputError
from atomatic_wf.results.stored import StoredResult


class Family:
    """Some results, and the results that they come from, in whatever flow."""

    def __init__(self, known: Iterable[StoredResult], find_job: Callable[[str], StoredResult]) -> None:
        self._known: dict[str, StoredResult | None] = {result.id: result for result in known}
        self._find_job = find_job
        self._generations: dict[str, list[list[StoredResult]]] = {}

    def parents(self, result: StoredResult) -> list[StoredResult]:
        """Return the result's parents, that of its structure first, without any that the project has lost."""
        for job_id in result.parent_ids:
            if job_id not in self._known:
                try:
                    self._known[job_id] = self._find_job(job_id)
                except AtomaticError:
                    self._known[job_id] = None
        found = [self._known[job_id] for job_id in result.parent_ids]
        return [parent for parent in found if parent is not None]

    def generations(self, result: StoredResult) -> list[list[StoredResult]]:
        """Return the result alone, then its parents, then theirs, each only where it first appears."""
        if result.id not in self._generations:
            generations, latest, seen = [], [result], {result.id}
            while latest:
                generations.append(latest)
                parents: dict[str, StoredResult] = {}
                for child in latest:
                    parents |= {parent.id: parent for parent in self.parents(child) if parent.id not in seen}
                seen.update(parents)
                latest = list(parents.values())
            self._generations[result.id] = generations
        return self._generations[result.id]

    def ancestors(self, result: StoredResult) -> list[StoredResult]:
        """Return all that the result comes from, the nearest first."""
        return [ancestor for generation in self.generations(result)[1:] for ancestor in generation]

    def line(self, result: StoredResult) -> list[StoredResult]:
        """Return the steps that handed the material on to this result, from the first to itself."""
        line = [result]
        while parents := self.parents(line[0]):
            line.insert(0, parents[0])
        return line


class Partners:
    """Finds, for a result of one step, the results of another step that go with it."""

    def __init__(self, family: Family, askers: list[StoredResult], candidates: list[StoredResult]) -> None:
        self._family, self._candidates = family, candidates
        self._shared_keys = _keys_ranged_alike(askers, candidates)
        self._below: dict[str, list[tuple[int, StoredResult]]] = defaultdict(list)
        for candidate in candidates:
            for distance, generation in enumerate(family.generations(candidate)):
                for ancestor in generation:
                    self._below[ancestor.id].append((distance, candidate))

    def of(self, result: StoredResult) -> list[StoredResult]:
        """Return its nearest relatives on a like branch, or else the unrelated results for the same material.

        There are several only where the other step ranges over something that this one does not.
        """
        found = self._relatives(result) or self._of_same_material(result)
        found = [other for other in found if other.formula == result.formula] or found
        found = [other for other in found if other.calculator == result.calculator] or found
        if len(found) > 1:
            gathered = {ancestor.id for ancestor in self._family.ancestors(result)}
            variants = {_as_text(other.variant) for other in found}
            if len(variants) < len(found) or found[0].id in gathered:
                raise InputError(
                    f"Job {result.id} ({result.step}) goes with {len(found)} results of {found[0].step}, "
                    f"such as {found[0].id} and {found[1].id}. Give fewer IDs, or take x from {result.step}."
                )
        return found

    def _relatives(self, result: StoredResult) -> list[StoredResult]:
        for generation in self._family.generations(result):
            by_distance: dict[int, dict[str, StoredResult]] = defaultdict(dict)
            for ancestor in generation:
                for distance, other in self._below.get(ancestor.id, []):
                    if self._is_alike(result, other):
                        by_distance[distance][other.id] = other
            if by_distance:
                return list(by_distance[min(by_distance)].values())
        return []

    def _of_same_material(self, result: StoredResult) -> list[StoredResult]:
        material = self._material(result)
        same_formula = [other for other in self._candidates if other.formula == result.formula]
        return [o for o in same_formula if self._is_alike(result, o) and self._material(o) == material]

    def _material(self, result: StoredResult) -> tuple[object, ...]:
        """Return what must agree between unrelated results: the starting crystal, and the pressure."""
        start = self._family.line(result)[0]
        group = start.output.get("space_group_number") if isinstance(start.output, dict) else None
        return start.formula, group, result.planned.pressure_GPa if result.planned else 0

    def _is_alike(self, result: StoredResult, other: StoredResult) -> bool:
        keys = self._shared_keys & result.variant.keys() & other.variant.keys()
        return all(result.variant[key] == other.variant[key] for key in keys)


def _keys_ranged_alike(first: list[StoredResult], second: list[StoredResult]) -> set[str]:
    """Return the keys that both range over with a value in common, unlike adsorbate = H beside O."""
    return {key for key, _ in _ranged_values(first) & _ranged_values(second)}


def _ranged_values(results: list[StoredResult]) -> set[tuple[str, object]]:
    found = set()
    for result in results:
        for key, value in result.variant.items():
            found.add((key, _as_text(value) if isinstance(value, list | dict) else value))
    return found


def _as_text(value: object) -> str:
    return json.dumps(value, sort_keys=True, default=str)
