"""A magnetic order strains its lattice slightly, yet the crystal is still named by the unstrained one.

Relaxed antiferromagnetic NiO is rhombohedral, but its (100) face, its a and its C11 are those of the cube.
"""

from typing import Any

import numpy as np

from atomatic_wf.structures.core.magnetic_orders import KNOWN_ORDERS, looks_like_known_order
from atomatic_wf.structures.core.symmetry import dataset
from atomatic_wf.structures.core.value import Structure

_LARGEST_SHIFT_A = 0.15


def naming_dataset(structure: Structure) -> Any:
    """Return spglib's dataset of the lattice whose axes name this crystal's faces."""
    return _unstrained_dataset(structure) or dataset(structure, structure.numbers)


def without_magnetostriction(structure: Structure) -> Structure | None:
    """Return the crystal in its unstrained lattice, or None unless a known order has strained it."""
    found = _unstrained_dataset(structure)
    if found is None:
        return None
    ideal_cell = found.transformation_matrix.T @ found.std_lattice @ found.std_rotation_matrix
    return structure.deformed(np.linalg.solve(structure.cell, ideal_cell).T)


def _unstrained_dataset(structure: Structure) -> Any:
    if not looks_like_known_order(structure):
        return None
    usual_group = KNOWN_ORDERS[structure.formula].space_group
    exact = dataset(structure, structure.numbers)
    if exact is None or exact.number == usual_group:
        return None
    loose = dataset(structure, structure.numbers, _LARGEST_SHIFT_A)
    return loose if loose and loose.number == usual_group else None
