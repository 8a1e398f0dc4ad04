"""The cheaper runs beside a real one, from which its error follows.

Each knob gets a ladder: the settings that were tried, with how far the numbers then lay from the real run's.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from atomatic_wf.calculators.base import Method
from atomatic_wf.calculators.refinement import Fineness
from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.stored import SUMS
from atomatic_wf.workflow.task import Calculating, T, Values
from atomatic_wf.workflow.uncertainty.part import HasUncertainty
from atomatic_wf.workflow.uncertainty.sums import Sums, cells_in, changes, energy_request
from atomatic_wf.workflow.uncertainty.values import Numbers, Place


@dataclass(frozen=True)
class TaskRun:
    """One run of a task, with the material that it started from."""

    task: HasUncertainty
    material: Material
    output: Values

    @property
    def numbers(self) -> Numbers:
        """Those of its numbers that get an error bar."""
        return self.task.numbers(self.output)

    @property
    def sums(self) -> Sums:
        """The energies behind its numbers, if its task lists them."""
        return dict(self.output.get(SUMS) or {})

    @property
    def methods(self) -> list[Method]:
        """The methods behind its numbers. The first is the one that its output names."""
        return [self.output["method"], *(cell.method for cell in cells_in(self.sums))]


@dataclass(frozen=True)
class Rung:
    """One setting of a knob that was tried."""

    size: float
    text: str
    deviations: Numbers  # from the real run; the real run's own rung has zeros


@dataclass
class Ladder:
    """All that is known of one knob."""

    name: str
    order: float  # the error falls as the size to the power of minus this
    now: Rung
    others: list[Rung] = field(default_factory=list)
    swings: bool = False  # as a metal's mesh does, so that two settings can agree by chance
    known: Numbers | None = None  # errors that need no other run
    exact: tuple[Place, ...] = ()

    def shifts(self, place: Place) -> dict[str, float] | None:
        """Return the signed parts of a number's error, by the evidence for each. None is unknown."""
        if self.known is not None or any(place[: len(start)] == start for start in self.exact):
            return {}
        nearest = sorted(self.others, key=lambda rung: abs(math.log(rung.size / self.now.size)))
        used = [rung for rung in nearest[: 3 if self.swings else 1] if place in rung.deviations]
        shifts = {}
        for number, rung in enumerate(used, start=1):
            # Richardson's rule: both errors are c·size^−order, and their difference is known.
            error = rung.deviations[place] / ((self.now.size / rung.size) ** self.order - 1)
            shifts[f"{self.name} {number}"] = error / math.sqrt(len(used))
        return shifts or None

    def error(self, place: Place) -> float | None:
        """Return the size of a number's error from this knob."""
        shifts = self.shifts(place)
        return None if shifts is None else math.hypot(*shifts.values(), (self.known or {}).get(place, 0.0))

    def climb(self, size: float, text: str, before: Numbers, after: Numbers) -> None:
        """Note that the real run is now one at a finer setting."""
        moved = []
        for rung in (*self.others, self.now):
            shared = [place for place in after if place in before and place in rung.deviations]
            deviations = {place: rung.deviations[place] + before[place] - after[place] for place in shared}
            if not math.isclose(rung.size, size):
                moved.append(replace(rung, deviations=deviations))
        self.others, self.now = moved, Rung(size, text, dict.fromkeys(after, 0.0))


def difference(numbers: Numbers, base: Numbers) -> Numbers:
    """Return by how much the numbers lie above the base's, where both have them."""
    return {place: value - base[place] for place, value in numbers.items() if place in base}


def numbers_at(run: TaskRun, fineness: Fineness, label: str) -> Calculating[Numbers | None]:
    """Return the run's numbers as they would be with DFT's knobs turned, or None if that fails."""
    sketch = _single_points(run) if run.sums else _sketched(run)
    try:
        return (yield from varied(sketch, run, fineness, label, is_estimate=True))
    except (CalculationError, InputError):
        return None


def _sketched(run: TaskRun) -> Calculating[Numbers]:
    return run.task.numbers((yield from run.task.sketch(run.material, run.output)))


def _single_points(run: TaskRun) -> Calculating[Numbers]:
    cells = cells_in(run.sums)
    outcomes = yield [energy_request(cell, cell.structure, run.material.calculator) for cell in cells]
    changed = changes(run.sums, {cell: own.energy for cell, own in zip(cells, outcomes, strict=True)})
    numbers = {place: value + changed[place] for place, value in run.numbers.items() if place in changed}
    return numbers | (yield from run.task.numbers_beside_sums(run.material, run.output))


def varied(
    calculating: Calculating[T], run: TaskRun, fineness: Fineness, label: str, is_estimate: bool
) -> Calculating[T]:
    """Pass on the requests with their methods at that fineness.

    A calculation that fails raises CalculationError here, and so does not cost the result that exists.
    """
    outcomes: Any = None
    while True:
        try:
            requests = calculating.send(outcomes)
        except StopIteration as end:
            return end.value
        batch = []
        for request in requests:
            is_varied = isinstance(request.goal, run.task.varied_goals) and not request.is_estimate
            batch.append(
                replace(
                    request,
                    label=f"{label}: {request.label}",
                    method=fineness.of(run.material.calculator, request.method)
                    if is_varied
                    else request.method,
                    is_estimate=is_estimate or request.is_estimate,
                    may_fail=True,
                )
            )
        outcomes = yield batch
        for outcome in outcomes:
            if isinstance(outcome, CalculationError):
                raise outcome
