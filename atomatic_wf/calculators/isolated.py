"""Molecules and free atoms, which a periodic code can only take in a box."""

import numpy as np
from ase.data import covalent_radii

from atomatic_wf.structures.core.value import Structure


def is_isolated(structure: Structure) -> bool:
    """Tell whether it needs a box of ours. A cluster that has one, and no charge or spin, keeps its own."""
    return not structure.pbc.any() and bool(
        structure.multiplicity or structure.charge or structure.volume < 1e-6
    )


def vacuum_for(structure: Structure) -> float:
    """Return the Å to leave between the outer atoms of two images. Large atoms and anions need more."""
    reach = 6 + 3.5 * covalent_radii[structure.numbers].max()
    return float(np.ceil(max(reach, 14 if structure.charge < 0 else 10)))


def in_box(structure: Structure, vacuum_A: float) -> Structure:
    """Return the molecule in an upright cell with that much vacuum."""
    extents = np.ptp(structure.positions, axis=0)
    # The correction for a charge needs a box of twice the molecule's size.
    sides = np.ceil(extents * (2 if structure.charge else 1) + vacuum_A)
    if len(structure) == 1:
        sides += [0, 0.3, 0.6]  # so that a partly filled shell need not stay spherical
    return structure.replace(cell=np.diag(sides))
