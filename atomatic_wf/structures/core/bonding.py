"""What holds a crystal together."""

import numpy as np
from ase.data import chemical_symbols, covalent_radii

from atomatic_wf.structures.core.formula import NONMETALS
from atomatic_wf.structures.core.neighbours import Pairs, nearest_pairs
from atomatic_wf.structures.core.shapes import connected_dimensions, periodic_dimensions
from atomatic_wf.structures.core.value import Structure

# Longer than the bonds of Sb and of TlCl, and shorter than the gaps between layers of As and of Bi2Te3.
_BOND_RADII = covalent_radii * [1.3 if symbol in NONMETALS else 1.45 for symbol in chemical_symbols]


def loosely_bound_parts(structure: Structure) -> str | None:
    """Return "layers", "chains" or "molecules", if only dispersion or hydrogen bonds join such parts."""
    if NONMETALS.isdisjoint(structure.elements):
        return None
    bonded, periodic = connected_dimensions(structure, _BOND_RADII), periodic_dimensions(structure)
    if bonded < periodic or (bonded == 2 and _is_stack(structure)):
        return ("molecules", "chains", "layers")[bonded]
    return None


def bonded_neighbours(structure: Structure) -> Pairs:
    """Return each pair of bonded atoms, once from either end."""
    radii = _BOND_RADII[structure.numbers]
    pairs = nearest_pairs(structure, 2 * radii.max(), per_atom=40)
    is_bond = pairs.distance < radii[pairs.first] + radii[pairs.second]
    return Pairs(*(column[is_bond] for column in pairs))


def _is_stack(slab: Structure) -> bool:
    """Tell whether it holds two or more separate sheets, as a bilayer does."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    bonds = bonded_neighbours(slab)
    graph = coo_array((np.ones(len(bonds.first)), (bonds.first, bonds.second)), shape=(len(slab), len(slab)))
    count, part_of_atom = connected_components(graph, directed=False)
    sheets = [n for n in range(count) if connected_dimensions(slab.take(part_of_atom == n), _BOND_RADII) == 2]
    return len(sheets) > 1
