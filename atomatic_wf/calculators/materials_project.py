"""The Materials Project's Hubbard U, and its shifts of the elements to the scale of their compounds."""

from atomatic_wf.calculators.anions import anion_shifts
from atomatic_wf.structures.core.value import Structure

MP_SOURCE = "the corrections of Wang et al., Sci. Rep. 11, 15496 (2021)"
# It gives Cu none. That value is from L. Wang, T. Maxisch and G. Ceder, Phys. Rev. B 73, 195107 (2006).
MP_U_EV = {"V": 3.25, "Cr": 3.7, "Mn": 3.9, "Fe": 5.3, "Co": 3.32, "Ni": 6.2, "Cu": 4.0}
# It computes oxides and fluorides of these metals with a U, and the metals without. These shifts, in eV, join
# the two scales. They were fitted together with those of the anions.
_METAL_SHIFTS = {
    "V": 1.7, "Cr": 1.999, "Mn": 1.668, "Fe": 2.256, "Co": 1.638, "Ni": 2.541, "Mo": 3.202, "W": 4.438,
}  # fmt: skip
_ANION_SHIFTS = {"O": 0.687, "F": 0.462, "Cl": 0.614, "N": 0.361, "H": 0.179}
_LEAST_ANIONS = 0.1  # of all atoms; with fewer, O or F is only dissolved in a metal


def shifts_of_anions(compound: Structure) -> dict[str, float]:
    """Return the shifts of O₂, N₂ and their like, for those atoms that have become anions."""
    return anion_shifts(compound, _ANION_SHIFTS)


def shifts_of_metals(compound: Structure) -> dict[str, float]:
    """Return the shifts of the metals that it computes with a U in this compound."""
    n_anions = compound.symbols.count("O") + compound.symbols.count("F")
    if n_anions < _LEAST_ANIONS * len(compound):
        return {}
    return {metal: shift for metal, shift in _METAL_SHIFTS.items() if metal in compound.elements}
