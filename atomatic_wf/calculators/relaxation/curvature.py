"""The Hessian as far as it is known: springs, corrected along every direction that has been measured."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from atomatic_wf.calculators.relaxation.coordinates import turned

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LEAST_NEW = 0.02  # of a secant's energy; less would be mostly its noise and anharmonicity
_DENSE_UP_TO = 150  # coordinates; so few are solved for sooner than an iteration is set up


class Secant(NamedTuple):
    """A step that was taken, and the change of the gradient along it."""

    step: np.ndarray
    change: np.ndarray  # of the gradient


class Curvature:
    """Block BFGS. Where secants disagree, the earlier in the list wins."""

    def __init__(self, springs: "csr_array", secants: Sequence[Secant]) -> None:
        self.secants = conjugate(secants)
        ratios = [step @ change / (step @ (springs @ step)) for step, change in self.secants]
        self._springs = springs * float(np.exp(np.mean(np.log(ratios or [1]))))
        self._vectors, self._signs = np.zeros((0, springs.shape[0])), np.zeros(0)
        for step, change in reversed(self.secants):
            expected = self.times(step)
            update = [change / np.sqrt(step @ change), expected / np.sqrt(step @ expected)]
            self._vectors, self._signs = np.vstack([self._vectors, update]), np.append(self._signs, [1, -1])

    def times(self, step: np.ndarray) -> np.ndarray:
        """Return the change of the gradient that is expected for this step."""
        return self._springs @ step + (self._signs * (self._vectors @ step)) @ self._vectors

    def newton_step(self, gradient: np.ndarray, basis: "csr_array") -> np.ndarray:
        """Return the step to the expected minimum within the span of `basis`."""
        if basis.shape[0] <= _DENSE_UP_TO:
            columns = basis.toarray()
            along = self._vectors @ columns
            within = columns.T @ (self._springs @ columns) + (along.T * self._signs) @ along
            return columns @ np.linalg.solve(within, -gradient @ columns)

        from scipy.sparse import diags_array
        from scipy.sparse.linalg import LinearOperator, cg

        springs, vectors = basis.T @ self._springs @ basis, self._vectors @ basis
        hessian = LinearOperator(
            springs.shape, lambda x: springs @ x + (self._signs * (vectors @ x)) @ vectors, dtype=float
        )
        free, _ = cg(hessian, -(gradient @ basis), rtol=1e-8, M=diags_array(1 / springs.diagonal()))
        return basis @ free


def conjugate(secants: Sequence[Secant]) -> list[Secant]:
    """Return, of each secant, only the part that those before it leave open."""
    kept: list[Secant] = []
    for secant in secants:
        energy, (step, change) = secant.step @ secant.change, beyond(secant, kept)
        cosine_floor = 1e-3 * np.linalg.norm(step) * np.linalg.norm(change)
        if energy > 0 and step @ change > max(_LEAST_NEW * energy, cosine_floor):
            kept.append(Secant(step, change))
    return kept


def beyond(secant: Secant, known: Sequence[Secant]) -> Secant:
    """Return the part of a secant that the known, conjugate ones do not span."""
    step, change = secant
    for other in known:
        share = other.change @ step / (other.change @ other.step)
        step, change = step - share * other.step, change - share * other.change
    return Secant(step, change)


def in_other_cell(secant: Secant, rotation: np.ndarray, sources: np.ndarray) -> Secant:
    """Return the secant for a cell of the same crystal whose atom i is like atom sources[i]."""
    step, change = (turned(vector, rotation[None], sources[None])[0] for vector in secant)
    change[-6:] *= 3 * len(sources) / (len(secant.step) - 6)  # a strain's energy grows with the cell
    return Secant(step, change)
