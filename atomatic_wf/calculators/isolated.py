"""Molecules and free atoms, which pw.x can only take in a box."""

from typing import Any

import numpy as np
from ase.data import covalent_radii

from atomatic_wf.structures.core.value import Structure


def is_isolated(structure: Structure) -> bool:
    """A cluster that comes in a box, and with no charge or spin of its own, is left in that box."""
    return not structure.pbc.any() and bool(
        structure.multiplicity or structure.charge or structure.volume < 1e-6
    )


def vacuum_for(structure: Structure) -> float:
    """Between the outer atoms of two images, in Å. Large atoms and extra electrons reach further."""
    reach = 6 + 3.5 * covalent_radii[structure.numbers].max()
    return float(np.ceil(max(reach, 14 if structure.charge < 0 else 10)))


def in_box(structure: Structure, vacuum_A: float) -> Structure:
    extents = np.ptp(structure.positions, axis=0)
    # The correction for a charge needs a box of twice the molecule's size.
    sides = np.ceil(extents * (2 if structure.charge else 1) + vacuum_A)
    if len(structure) == 1:
        sides += [0, 0.3, 0.6]  # so that a partly filled shell need not stay spherical
    return structure.replace(cell=np.diag(sides))


def isolation_parameters(structure: Structure) -> dict[str, Any]:
    parameters: dict[str, Any] = {}
    if structure.charge:
        parameters |= {"tot_charge": structure.charge, "assume_isolated": "martyna-tuckerman"}
    if structure.multiplicity and structure.multiplicity > 1:
        parameters |= {"tot_magnetization": structure.multiplicity - 1}
    if structure.multiplicity and len(structure) == 1:
        # Turning a partly filled shell costs next to nothing, so a tighter threshold would chase it for ever.
        parameters |= {"degauss": 0.001, "mixing_beta": 0.3, "conv_thr": 2e-6}
    return parameters
