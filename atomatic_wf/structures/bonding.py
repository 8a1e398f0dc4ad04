"""What holds a crystal together."""

from ase.data import chemical_symbols, covalent_radii

from atomatic_wf.structures.formula import NONMETALS
from atomatic_wf.structures.shapes import connected_dimensions, periodic_dimensions
from atomatic_wf.structures.value import Structure

# Longer than the bonds of Sb and of TlCl, and shorter than the gaps between layers of As and of Bi2Te3.
_BOND_RADII = covalent_radii * [1.3 if symbol in NONMETALS else 1.45 for symbol in chemical_symbols]


def loosely_bound_parts(structure: Structure) -> str | None:
    """Its "layers", "chains" or "molecules", if only dispersion or hydrogen bonds join them."""
    if NONMETALS.isdisjoint(structure.elements):
        return None
    bonded = connected_dimensions(structure, _BOND_RADII)
    return ("molecules", "chains", "layers")[bonded] if bonded < periodic_dimensions(structure) else None
