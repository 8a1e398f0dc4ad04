"""Which atoms of a compound have become the anions that a correction for O₂, N₂ and their like is for."""

import numpy as np

from atomatic_wf.structures.core.bonding import bonded_neighbours
from atomatic_wf.structures.core.value import Structure

# The elements that form no cations, the most electronegative first.
_BY_ELECTRONEGATIVITY = ("F", "O", "Cl", "N", "Br", "I", "S", "C", "Se", "P", "H")
_NOBLE_GASES = ("He", "Ne", "Ar", "Kr", "Xe", "Rn")
# The longest O–O bond in Å of O₂, a superoxide and a peroxide, and their charge as a share of an oxide's.
_OXYGEN_PAIRS = ((1.27, 0.0), (1.40, 0.25), (1.65, 0.5))


def anion_shifts(compound: Structure, full_shifts: dict[str, float]) -> dict[str, float]:
    """Return each element's shift, times the share of its atoms that are anions of a solid.

    The error that is corrected comes with the change from a molecule to an ion. So the H of a hydroxide, the
    N of a nitrate and all of ice get none.
    """
    elements = [element for element in compound.elements if element in full_shifts]
    has_cations = not set(compound.elements) <= {*_BY_ELECTRONEGATIVITY, *_NOBLE_GASES}
    if not elements or not has_cations or not compound.pbc.any():
        return {}
    symbols, bonds = np.array(compound.symbols), bonded_neighbours(compound)
    shifts = {}
    for element in elements:
        as_greedy = _BY_ELECTRONEGATIVITY[: _BY_ELECTRONEGATIVITY.index(element) + 1]
        shares = np.ones(len(compound))
        shares[bonds.first[np.isin(symbols[bonds.second], as_greedy)]] = 0.0
        if element == "O":
            for longest, share in reversed(_OXYGEN_PAIRS):
                shares[bonds.first[(symbols[bonds.second] == "O") & (bonds.distance < longest)]] = share
        share = float(shares[symbols == element].mean())
        if share:
            shifts[element] = round(share * full_shifts[element], 6)
    return shifts
