"""From Miller indices to planes, and whether the user may have meant others."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.physics.slabs.miller import indices_of
from atomatic_wf.structures.core.axes import Axes, conventional_axes, indices_text, is_parallel
from atomatic_wf.structures.core.magnetostriction import naming_dataset
from atomatic_wf.structures.core.value import Structure

_CUBIC = range(195, 231)
# By the highest space group that each list is for.
_LOW_INDEX_FACES = {
    74: ["100", "010", "001"],
    142: ["001", "100", "110", "101"],
    194: ["0001", "10-10", "11-20"],
    230: ["111", "100", "110"],
}


@dataclass(frozen=True)
class Planes:
    """The lattice planes of a crystal, named in its standard axes or in those of the given cell."""

    structure: Structure
    in_given_axes: bool

    def usual_faces(self) -> list[str]:
        """Return the low-index faces of its crystal system."""
        if self.in_given_axes:
            return _LOW_INDEX_FACES[74]
        return next(faces for last, faces in _LOW_INDEX_FACES.items() if self._group.number <= last)

    def normal(self, name: str) -> np.ndarray:
        """Return the face's reciprocal vector, without 2π."""
        cell = self.structure.cell if self.in_given_axes else self._axes.cell
        a, b, _ = cell
        if len(indices_of(name)) == 4 and not np.allclose([b @ b, -2 * a @ b], a @ a, rtol=1e-3):
            whose = "the given cell" if self.in_given_axes else self._group.international
            raise InputError(f"({name}) is for hexagonal crystals; give three indices for {whose}.")
        return _normal(cell, name)

    def doubts(self, names: list[str]) -> list[str]:
        """Warn of names that would mean another plane in the user's own cell."""
        unclear = [] if self.in_given_axes else [name for name in names if self._may_mislead(name)]
        if not unclear:
            return []
        own = ", ".join(
            f"({name}) is ({indices_text(self.structure.cell @ self.normal(name))})" for name in unclear
        )
        return [
            f"Faces are named in the standard axes of {self._group.international}, which are not the given "
            f"cell's. In those, {own}. Give axes: given to name them in your own."
        ]

    def _may_mislead(self, name: str) -> bool:
        normal, cell, symbol = self.normal(name), self.structure.cell, self._group.international
        if any(not self._are_alike(normal, _normal(other, name)) for other in self._axes.others):
            return True
        # Nobody counts faces in the skewed primitive cell of a centred lattice, unless it is a rhombohedron.
        is_box = np.allclose(np.triu(cell @ cell.T, 1), 0, atol=1e-3 * self.structure.volume ** (2 / 3))
        is_primitive = len(set(self._group.mapping_to_primitive)) == len(self.structure)
        is_skewed_primitive = is_primitive and symbol[0] in "FI" and not is_box
        if len(indices_of(name)) == 4 or self._group.number in _CUBIC or is_skewed_primitive:
            return False
        return not is_parallel(cell, self._axes.cell) and not self._are_alike(normal, _normal(cell, name))

    def _are_alike(self, normal: np.ndarray, other: np.ndarray) -> bool:
        images = np.unique(self._group.rotations, axis=0).transpose(0, 2, 1) @ (self.structure.cell @ normal)
        return any(
            is_parallel(image[None], other[None]) for image in images @ np.linalg.inv(self.structure.cell).T
        )

    @cached_property
    def _axes(self) -> Axes:
        return conventional_axes(self.structure)

    @cached_property
    def _group(self) -> Any:
        found = naming_dataset(self.structure)
        if found is None:
            raise InputError("The cell is too large to find its symmetry. Give the unit cell.")
        return found


def _normal(cell: np.ndarray, name: str) -> np.ndarray:
    indices = indices_of(name)
    return np.linalg.solve(cell, [*indices[:2], indices[-1]])
