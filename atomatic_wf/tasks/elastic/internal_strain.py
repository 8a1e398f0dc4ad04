"""How the ions shift under strain, to first order.

Near equilibrium the forces and the stress are linear in a shift u: F = −V Lᵀε − Φu and σ = Cε + Lu.
Where one displacement and its symmetric images span all shifts that strain can cause (diamond, zincblende,
fluorite, hcp), one rough calculation gives Φ and L, and these stand in for every relaxation.
"""

from dataclasses import dataclass

import numpy as np

from atomatic_wf.calculators.goals import GPA_PER_EV_A3, Outcome
from atomatic_wf.structures.symmetry import Operations, atom_images, free_parameters
from atomatic_wf.structures.value import Structure
from atomatic_wf.tasks.procedures.voigt import stress_rotation

_PROBE_LENGTH = 0.01  # Å


@dataclass(frozen=True)
class LinearResponse:
    compliance: np.ndarray  # the inverse of Φ, 3N×3N
    coupling: np.ndarray  # L, 6×3N
    volume: float

    def shift(self, strain: np.ndarray) -> np.ndarray:
        return (-self.volume / GPA_PER_EV_A3 * self.compliance @ self.coupling.T @ strain).reshape(-1, 3)

    def stress_from_relaxing(self, forces: np.ndarray) -> np.ndarray:
        return self.coupling @ self.compliance @ forces.ravel()


class StrainModes:
    """The shifts of ions that symmetry lets a strain cause."""

    def __init__(self, structure: Structure, symmetry: Operations) -> None:
        self._structure = structure
        self._rotations = symmetry.cartesian
        self._sources = np.argsort(atom_images(structure, symmetry), axis=1)
        self._turns = np.array([stress_rotation(rotation) for rotation in self._rotations])
        # A random coupling of strain to forces, averaged over the group, keeps just what symmetry allows.
        random = np.random.default_rng(0).normal(size=(6, len(structure), 3))
        images = np.array([self._images(column - column.mean(axis=0)) for column in random])
        self._allowed = np.einsum("gvw,wgn->vn", self._turns, images) / len(symmetry)

    @property
    def exist(self) -> bool:
        return bool(np.abs(self._allowed).max() > 1e-3)

    def probe(self, patterns: list[np.ndarray]) -> np.ndarray | None:
        """One displacement whose images span all the modes, if there is one."""
        if not self.exist or free_parameters(self._structure)[1] > 0 or len(self._structure) > 12:
            return None
        n_modes = self._count_modes()
        for pattern in patterns:
            shift = (pattern @ self._allowed).reshape(-1, 3)
            if np.linalg.matrix_rank(self._images(shift), tol=1e-3) == n_modes:
                return _PROBE_LENGTH * shift / np.linalg.norm(shift, axis=1).max()
        return None

    def response(self, shift: np.ndarray, outcome: Outcome) -> LinearResponse | None:
        """None if the ions do not spring back."""
        shifts = self._images(shift)
        per_shift = np.linalg.pinv(shifts, rcond=1e-3)
        stiffness = -per_shift @ self._images(outcome.forces) @ (per_shift @ shifts)
        stiffness = (stiffness + stiffness.T) / 2
        if (np.linalg.eigvalsh(stiffness) > 0.1).sum() < self._count_modes():
            return None
        coupling = (per_shift @ (self._turns @ outcome.stress)).T
        return LinearResponse(np.linalg.pinv(stiffness, rcond=1e-4), coupling, self._structure.volume)

    def _images(self, vectors: np.ndarray) -> np.ndarray:
        """One row for each operation: the per-atom vectors, moved and turned by it."""
        return (vectors[self._sources] @ self._rotations.transpose(0, 2, 1)).reshape(len(self._rotations), -1)

    def _count_modes(self) -> int:
        n_atoms = len(self._structure)
        units = np.eye(3 * n_atoms).reshape(-1, n_atoms, 3)
        images = np.array([self._images(unit - unit.mean(axis=0)) for unit in units])
        allowed = np.einsum("gvw,ugn->vwun", self._turns, images) / len(self._turns)
        return int(np.linalg.matrix_rank(allowed.reshape(-1, 3 * n_atoms), tol=1e-3))
