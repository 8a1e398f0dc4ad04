"""One saddle point by the dimer method: two images close together, which turn as they climb."""

from dataclasses import replace

import numpy as np

from atomatic_wf.calculators.base import Method
from atomatic_wf.calculators.goals import Outcome
from atomatic_wf.physics.barriers.search import STIFFNESS_EV_A2, SaddleSearch, largest
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.task import Calculating, Request, calculate

MOST_STEPS = 60
_DIMER_A = 0.03
_FARTHEST_A = 0.7  # for any atom; a saddle beyond that belongs to another path


def curves_down(top: Outcome, way: np.ndarray, method: Method) -> Calculating[bool]:
    """Say whether the energy curves down along that way, as it does at a saddle and not in a dip."""
    direction = way / np.linalg.norm(way)
    beside = yield from calculate(Request("beside the top", _partner(top.structure, direction), method))
    return bool(np.vdot(top.forces - beside.forces, direction) < 0)


def find_saddle(
    start: Structure, way: np.ndarray, method: Method, limit: float
) -> Calculating[Outcome | None]:
    """Climb along the way, and descend across it. Return None if there is no saddle near the start."""
    structure, direction, search = start, way / np.linalg.norm(way), SaddleSearch()
    for step in range(1, MOST_STEPS + 1):
        centre, beside = yield [
            Request(f"step {step}", structure, method),
            Request(f"step {step}, beside it", _partner(structure, direction), method),
        ]
        bending = (centre.forces - beside.forces) / _DIMER_A  # the Hessian times the direction
        curvature = np.vdot(bending, direction)
        if curvature < 0 and largest(centre.forces) < limit:
            return replace(centre, structure=structure)
        climbing = centre.forces - 2 * np.vdot(centre.forces, direction) * direction
        structure = structure.replace(
            positions=structure.positions + search.step(structure.positions, climbing)
        )
        if largest(structure.positions - start.positions) > _FARTHEST_A:
            return None
        if curvature < 0:  # in a dip it would turn towards a sound wave, and lose the path
            direction = direction - (bending - curvature * direction) / (2 * STIFFNESS_EV_A2 - curvature)
            direction /= np.linalg.norm(direction)
    return None


def _partner(structure: Structure, direction: np.ndarray) -> Structure:
    return structure.replace(positions=structure.positions + _DIMER_A * direction)
