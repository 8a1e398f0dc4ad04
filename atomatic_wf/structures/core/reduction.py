"""Calculate on the smallest cell in standard axes, and carry the outcome back to the user's cell."""

from dataclasses import dataclass

import numpy as np

from atomatic_wf.structures.core.frame import ieee_axes
from atomatic_wf.structures.core.symmetry import SYMPREC, dataset, site_types
from atomatic_wf.structures.core.value import Structure

# Primitive vectors in terms of the conventional ones, by the first letter of the space group.
_CENTRING = {
    "P": np.eye(3),
    "A": np.array([[2, 0, 0], [0, 1, 1], [0, -1, 1]]) / 2,
    "C": np.array([[1, -1, 0], [1, 1, 0], [0, 0, 2]]) / 2,
    "R": np.array([[2, 1, 1], [-1, 1, 1], [-1, -2, 1]]) / 3,
    "I": np.array([[-1, 1, 1], [1, -1, 1], [1, 1, -1]]) / 2,
    "F": np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0]]) / 2,
}


@dataclass(frozen=True)
class Reduction:
    """A structure, its primitive cell, and the way from one to the other."""

    original: Structure
    primitive: Structure  # exactly symmetric, in the IEEE frame, with moments but no tags or constraints
    rotation: np.ndarray  # takes a vector from the original frame to the primitive's
    sites: np.ndarray  # the primitive atom behind each original atom
    offsets: np.ndarray  # from that atom to the original one, in primitive lattice vectors
    supercell: np.ndarray  # the original lattice, in primitive lattice vectors

    @property
    def firsts(self) -> np.ndarray:
        """Return, for each primitive atom, the first original one that it stands for."""
        return np.unique(self.sites, return_index=True)[1]

    def expand(self, changed: Structure) -> Structure:
        """Return the original cell, atom order and frame, with the changes made to the primitive cell."""
        cell = changed.cell @ self.rotation
        positions = changed.positions[self.sites] @ self.rotation + self.offsets @ cell
        return self.original.replace(cell=self.supercell @ cell, positions=positions)


def bare(structure: Structure) -> Structure:
    """Return the structure with only what can change an energy, so that labels never defeat reuse."""
    return structure.replace(tags=None, masses=None, fixed=None, fixed_along="cartesian")


def unreduced(structure: Structure, keep_constraints: bool = True) -> Reduction:
    """Return a reduction that changes nothing, for a structure that must be computed as it is."""
    whole = bare(structure)
    if keep_constraints:
        whole = whole.replace(fixed=structure.fixed, fixed_along=structure.fixed_along)
    count = len(structure)
    return Reduction(structure, whole, np.eye(3), np.arange(count), np.zeros((count, 3)), np.eye(3))


def reduce_cell(structure: Structure, types: np.ndarray | None = None, symprec: float = SYMPREC) -> Reduction:
    """Find the standard primitive cell. `types` tells atoms apart, in place of `distinct_sites`."""
    found = dataset(structure, distinct_sites(structure) if types is None else types, symprec)
    if found is None:
        return unreduced(structure, keep_constraints=False)

    centring = _CENTRING[found.international[0]]
    to_primitive = np.linalg.inv(centring)
    sites = np.asarray(found.mapping_to_primitive)
    first_in_original = np.unique(sites, return_index=True)[1]
    first_in_standard = np.unique(found.std_mapping_to_primitive, return_index=True)[1]
    scaled = np.round(found.std_positions[first_in_standard] @ to_primitive, 12) % 1.0

    supercell = np.rint(found.transformation_matrix.T @ to_primitive)
    origin = found.origin_shift @ to_primitive
    offsets = np.rint(structure.scaled_positions @ supercell + origin - scaled[sites]) - origin

    rotation = _ieee_rotation(structure, max(symprec, SYMPREC))
    standard_cell = centring @ found.std_lattice
    cell = standard_cell @ _rotation_between(supercell @ standard_cell, structure.cell @ rotation.T).T
    primitive = bare(structure).take(first_in_original).replace(cell=cell, positions=scaled @ cell)
    return Reduction(structure, primitive, rotation, sites, offsets, supercell)


def distinct_sites(structure: Structure) -> np.ndarray:
    """Return one integer for each atom, equal where element, moment and charge are."""
    if structure.charges is None:
        return site_types(structure)
    labels = np.column_stack([site_types(structure), np.round(structure.charges, 4)])
    return np.unique(labels, axis=0, return_inverse=True)[1].ravel()


def _ieee_rotation(structure: Structure, symprec: float) -> np.ndarray:
    # The axes are the crystal's, whatever its magnetic order.
    found = dataset(structure, structure.numbers, symprec)
    ideal_cell = found.transformation_matrix.T @ found.std_lattice
    return ieee_axes(found) @ _rotation_between(structure.cell, ideal_cell)


def _rotation_between(cell: np.ndarray, turned_cell: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(np.linalg.solve(cell, turned_cell).T)
    return left @ right
