"""The ions of the 3d metals that a Hubbard U is meant for."""

from collections import Counter

import numpy as np

from atomatic_wf.structures.core.bonding import bonded_neighbours
from atomatic_wf.structures.core.oxidation import formal_charges
from atomatic_wf.structures.core.value import Structure

METALS = ("V", "Cr", "Mn", "Fe", "Co", "Ni", "Cu")

_ANIONS = ("O", "F", "Cl", "Br", "I")
_ANIONS_OF_MN = (*_ANIONS, "S", "Se", "Te")  # the other metals' chalcogenides are mostly metals or low-spin
# Oxides that conduct like metals, which PBE describes better without a U.
_METALLIC = {"VO", "SrVO3", "CaVO3", "LiV2O4", "CrO2", "SrCrO3", "SrFeO3", "SrCoO3", "LaNiO3"}
_CLOSED_SHELLS = {"V": 5, "Cr": 6, "Mn": 7, "Cu": 1}  # the charge at which the d shell is empty or full


def element_of(shell: str) -> str:
    """Return the Ni of Ni-3d."""
    return shell.partition("-")[0]


def ions_that_need_U(structure: Structure) -> list[str]:
    """Return its `correlated_ions` whose d shell is partly filled, unless it is known to be a metal."""
    ions = correlated_ions(structure)
    if not ions or structure.formula in _METALLIC:
        return []
    charges = formal_charges(Counter(structure.symbols)) or {}
    return [ion for ion in ions if charges.get(ion, 0) != _CLOSED_SHELLS.get(ion)]


def correlated_ions(structure: Structure) -> list[str]:
    """Return those of its 3d metals that are cations of a solid oxide, halide or salt of an oxyacid.

    Nearly all atoms of the metal must have two anions as neighbours, which those of an oxidised surface lack.
    """
    metals = [element for element in structure.elements if element in METALS]
    if not metals or not structure.pbc.any() or set(_ANIONS_OF_MN).isdisjoint(structure.elements):
        return []
    symbols, bonds = np.array(structure.symbols), bonded_neighbours(structure)
    ions = []
    for metal in metals:
        is_to_anion = np.isin(symbols[bonds.second], _ANIONS_OF_MN if metal == "Mn" else _ANIONS)
        n_anions = np.bincount(bonds.first[is_to_anion], minlength=len(structure))
        if np.mean(n_anions[symbols == metal] >= 2) > 0.7:
            ions.append(metal)
    return ions
