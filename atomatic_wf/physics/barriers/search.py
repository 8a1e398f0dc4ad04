"""The steps of a band, or of a single image, towards where its forces vanish."""

import numpy as np

STIFFNESS_EV_A2 = 12.0
_LARGEST_STEP_A = 0.15
_MEMORY = 20


def largest(vectors: np.ndarray) -> float:
    """Return the length of the longest vector."""
    return float(np.linalg.norm(vectors, axis=-1).max())


class SaddleSearch:
    """L-BFGS for forces that have no potential, so a memory that misleads is dropped."""

    def __init__(self) -> None:
        self._last: tuple[np.ndarray, np.ndarray] | None = None
        self._pairs: list[tuple[np.ndarray, np.ndarray]] = []

    def step(self, positions: np.ndarray, forces: np.ndarray) -> np.ndarray:
        """Return the next move, and learn from how the forces changed since the last."""
        from scipy.optimize import LbfgsInvHessProduct

        pull, stiffness = forces.ravel(), STIFFNESS_EV_A2
        if self._last:
            moved, change = (positions - self._last[0]).ravel(), self._last[1] - pull
            is_sound = moved @ change > 0.05 * np.linalg.norm(moved) * np.linalg.norm(change)
            if is_sound:
                self._pairs = [*self._pairs, (moved, change)][-_MEMORY:]
                stiffness = max(change @ change / (moved @ change), 2.0)
            else:
                self._pairs = []
        self._last = (positions, pull)
        step = pull / stiffness
        if self._pairs:
            moves, changes = map(np.array, zip(*self._pairs, strict=True))
            step = LbfgsInvHessProduct(moves, changes / stiffness).matvec(step)
        step = step.reshape(forces.shape)
        return step * min(1, _LARGEST_STEP_A / largest(step))
