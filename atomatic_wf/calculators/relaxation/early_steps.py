"""How exactly each step of a costly relaxation is computed: no better than its force needs.

The first steps may take coarse settings, the next only a loose threshold, and the last are exact. A
relaxation never goes back down, and ends only on an exact step, so its result meets the method.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

from atomatic_wf.calculators.goals import Outcome
from atomatic_wf.structures.core.value import Structure

SinglePoint = Callable[[Structure], Outcome]
# It is given the noise in eV/Å that its forces may have, and returns None if it has failed.
RoughPoint = Callable[[Structure, float], Outcome | None]

COARSE_ERROR_EV_A = 0.03  # of the forces with coarse settings, whatever the threshold
_MOST_SETBACKS = 2


class Level(Enum):
    """How a step was computed."""

    COARSE = "with cheaper settings"
    ROUGH = "with a loose threshold"
    EXACT = "as the method says"


@dataclass
class EarlySteps:
    """The cheap forms of a calculator's single point. With none, every step is exact."""

    rough: RoughPoint | None = None
    coarse: RoughPoint | None = None
    n_setbacks: int = 0

    def measure(
        self, structure: Structure, expected_eV_A: float, limit_eV_A: float
    ) -> tuple[Outcome, Level] | None:
        """Compute a step cheaply, or return None if its force may meet the limit, and so must be exact."""
        noise = 0.1 * expected_eV_A / 2**self.n_setbacks
        if self.coarse and expected_eV_A > max(limit_eV_A, COARSE_ERROR_EV_A):
            outcome = self.coarse(structure, noise)
            if outcome:
                return outcome, Level.COARSE
        self.coarse = None
        if self.rough and expected_eV_A > limit_eV_A:
            outcome = self.rough(structure, noise)
            if outcome:
                return outcome, Level.ROUGH
        self.rough = None
        return None

    def note_step(self, before_eV_A: float, after_eV_A: float) -> None:
        """Compute more exactly once small forces stop falling, since noise may be the cause."""
        if before_eV_A < after_eV_A and before_eV_A < 10 * COARSE_ERROR_EV_A:
            self.n_setbacks += 1
        if self.n_setbacks >= _MOST_SETBACKS:
            self.coarse = None
