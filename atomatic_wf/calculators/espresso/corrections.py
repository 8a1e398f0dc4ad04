"""The numbers that were fitted for pw.x: the usual Hubbard U, and the shifts of the pure elements.

The shifts, in eV per atom, bring the elements onto the scale of their compounds.
`python -m benchmarks.formation_energies fit` prints their tables. They are fitted to measured enthalpies of
formation, with PBE, the SSSP efficiency files and the usual U.
"""

from atomatic_wf.calculators.anions import anion_shifts
from atomatic_wf.calculators.espresso.pseudopotentials import usual_file
from atomatic_wf.calculators.espresso.settings import EspressoSettings
from atomatic_wf.calculators.hubbard import correlated_ions
from atomatic_wf.structures.core.value import Structure

# In eV, on ortho-atomic projectors, by linear response with hp.x: see benchmarks/hubbard_u.py.
USUAL_U_EV = {"V": 4.2, "Cr": 7.3, "Mn": 5.1, "Fe": 5.5, "Co": 6.7, "Ni": 6.9, "Cu": 10.8}

# PBE binds these molecules too strongly, against their ions.
MOLECULE_SHIFTS = {"O": 0.67, "N": 0.11, "F": 0.52, "Cl": 0.55, "H": 0.16}

# A compound has a U, and the pure metal has none. Each holds only for the usual U.
METAL_SHIFTS = {"V": 2.36, "Cr": 3.39, "Mn": 1.57, "Fe": 2.30, "Co": 2.48, "Ni": 1.91, "Cu": 2.01}


def fitted_shifts(settings: EspressoSettings, compound: Structure) -> dict[str, float]:
    """Return the shift of each element of the compound for which the settings are those of the fit."""
    if not settings.is_pbe():
        return {}
    shifts = anion_shifts(compound, MOLECULE_SHIFTS)
    for metal, file in settings.pseudopotentials(correlated_ions(compound)).items():
        has_usual_U = settings.hubbard_U_eV.get(f"{metal}-3d") == USUAL_U_EV[metal]
        if has_usual_U and file.path.name == usual_file(metal) and metal in METAL_SHIFTS:
            shifts[metal] = METAL_SHIFTS[metal]
    return shifts
