"""Which shifts of the ions a strain can cause, by symmetry."""

import numpy as np

from atomatic_wf.physics.voigt import stress_rotation
from atomatic_wf.structures.core.symmetry import Operations, atom_images, free_parameters
from atomatic_wf.structures.core.value import Structure

_PROBE_LENGTH = 0.01  # Å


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
        """Whether any strain moves any ion."""
        return bool(np.abs(self._allowed).max() > 1e-3)

    def probe(self, patterns: list[np.ndarray]) -> np.ndarray | None:
        """Return one displacement whose images span all the modes, if there is one."""
        if not self.exist or free_parameters(self._structure)[1] > 0 or len(self._structure) > 12:
            return None
        n_modes = self._count_modes()
        for pattern in patterns:
            shift = (pattern @ self._allowed).reshape(-1, 3)
            if np.linalg.matrix_rank(self._images(shift), tol=1e-3) == n_modes:
                return _PROBE_LENGTH * shift / np.linalg.norm(shift, axis=1).max()
        return None

    def _images(self, vectors: np.ndarray) -> np.ndarray:
        """Return one row for each operation: the per-atom vectors, moved and turned by it."""
        return (vectors[self._sources] @ self._rotations.transpose(0, 2, 1)).reshape(len(self._rotations), -1)

    def _count_modes(self) -> int:
        n_atoms = len(self._structure)
        units = np.eye(3 * n_atoms).reshape(-1, n_atoms, 3)
        images = np.array([self._images(unit - unit.mean(axis=0)) for unit in units])
        allowed = np.einsum("gvw,ugn->vwun", self._turns, images) / len(self._turns)
        return int(np.linalg.matrix_rank(allowed.reshape(-1, 3 * n_atoms), tol=1e-3))
