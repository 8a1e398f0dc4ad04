"""The energy around a relaxed crystal, learned from every calculation near it.

It predicts where shape and ions will go under a deformation, and corrects a single point for the small
forces that are left, so that most deformations need no relaxation of their own.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from atomatic_wf.calculators.goals import GPA_PER_EV_A3, Outcome
from atomatic_wf.calculators.relaxation.coordinates import MANDEL, gradient, moved, step_between, turned
from atomatic_wf.calculators.relaxation.curvature import Curvature, Secant, beyond, conjugate
from atomatic_wf.calculators.relaxation.springs import spring_hessian
from atomatic_wf.structures.core.symmetry import atom_images, operations
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.task import Calculating, Request, calculate

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MOST_TRIES = 8
_DOUBT = 0.05  # of a correction along a measured direction
_NEAR_A = 0.15  # a longer predicted shift is beyond linear response


class Settled(NamedTuple):
    """A single point near a minimum, with an estimate of the rest of the way."""

    outcome: Outcome  # as computed
    step: np.ndarray  # from there to the minimum
    gain: float  # eV
    stress_change: np.ndarray

    def corrected(self) -> Outcome:
        """Return the outcome as it would be at the minimum."""
        return replace(
            self.outcome,
            structure=moved(self.outcome.structure, self.step),
            energy=self.outcome.energy - self.gain,
            forces=0 * self.outcome.forces,
            stress=self.outcome.stress + self.stress_change,
        )


class Landscape:
    """A model of springs around one structure, corrected by each pair of calculations that it is shown."""

    def __init__(self, structure: Structure, secants: Sequence[Secant] = ()) -> None:
        self.structure, self._secants = structure, list(secants)
        self._curvature: Curvature | None = None

    @property
    def curvature(self) -> Curvature:
        """The Hessian, as far as it is known."""
        self._curvature = self._curvature or Curvature(self._springs, self._secants)
        return self._curvature

    def learn(self, start: Outcome, end: Outcome) -> Secant:
        """Add the curvature between two outcomes, and return its secant."""
        step = step_between(start.structure, end.structure)
        secant = Secant(step, gradient(end, start.pressure) - gradient(start, start.pressure))
        self.add(secant)
        return secant

    def add(self, secant: Secant) -> None:
        """Add a secant, with its images under the crystal's symmetry. The newest is trusted most."""
        images = conjugate([Secant(*pair) for pair in zip(*map(self.images, secant), strict=True)])
        self._secants, self._curvature = images + self._secants, None

    def images(self, vector: np.ndarray) -> np.ndarray:
        """Return what each symmetry operation makes of a step or a gradient."""
        return turned(vector, *self._operations)

    def predict(self, known: Outcome, deformed: Structure, free: "csr_array") -> Structure:
        """Return `deformed`, with its free coordinates where they are expected to go."""
        change = self.curvature.times(step_between(known.structure, deformed))
        step = self.curvature.newton_step(gradient(known, known.pressure) + change, free)
        # Rounded, so that the last bits of arithmetic do not defeat reuse.
        return moved(deformed, np.round(step, 9)) if _is_near(step) else deformed

    def settled(self, outcome: Outcome, free: "csr_array") -> Settled:
        """Estimate the way from an outcome to the minimum within the free coordinates."""
        slope = gradient(outcome, outcome.pressure)
        step = self.curvature.newton_step(slope, free)
        stress = self.curvature.times(step)[-6:] / MANDEL / outcome.structure.volume * GPA_PER_EV_A3
        return Settled(outcome, step, float(-slope @ step / 2), stress)

    def settle(
        self, known: Outcome, request: Request, free: "csr_array", allowed_gain: Callable[[Outcome], float]
    ) -> Calculating[Settled | None]:
        """Ask for single points until little is left to gain. Return None if they are far from linear."""
        structure = request.structure
        tried: list[Secant] = []
        for _ in range(_MOST_TRIES):
            outcome = yield from calculate(replace(request, structure=self.predict(known, structure, free)))
            tried.insert(0, self.learn(known, outcome))
            found = self.settled(outcome, free)
            # Along the way just gone, the curvature is measured, and the correction all but exact.
            untried = beyond(Secant(found.step, self.curvature.times(found.step)), conjugate(tried[:-1]))
            if untried.step @ untried.change / 2 + _DOUBT * found.gain <= allowed_gain(outcome):
                return found
            if not _is_near(found.step):
                break
            known, structure = outcome, outcome.structure
        return None

    @cached_property
    def _springs(self) -> "csr_array":
        return spring_hessian(self.structure)

    @cached_property
    def _operations(self) -> tuple[np.ndarray, np.ndarray]:
        symmetry = operations(self.structure)
        return symmetry.cartesian, np.argsort(atom_images(self.structure, symmetry), axis=1)


def _is_near(step: np.ndarray) -> bool:
    return bool(np.abs(step).max() < _NEAR_A)
