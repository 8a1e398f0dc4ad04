"""Where Quantum ESPRESSO gives no bands or dielectric response, and where PBE's are far off."""

from typing import Any

import numpy as np
from ase.data import atomic_numbers

from atomatic_wf.calculators.electrons import BandStructure, FieldResponse
from atomatic_wf.calculators.espresso import installation
from atomatic_wf.calculators.espresso.hybrids import is_hybrid
from atomatic_wf.calculators.goals import BaseGoal
from atomatic_wf.structures.core.value import Structure

_ANIONS = {"O", "S", "Se", "F", "Cl", "Br", "I"}
_CORRELATED = {*range(23, 30), *range(58, 70), *range(92, 97)}  # V to Cu, Ce to Tm, U to Cm
# By the shifts of PBE's gaps in Borlido et al., J. Chem. Theory Comput. 15, 5069 (2019).
_STRONG_SPIN_ORBIT = {51, 52, 53, 54, *range(72, 119)}
_SOME_SPIN_ORBIT = {*range(32, 37), *range(42, 51)}


def obstacle(goal: type[BaseGoal], parameters: dict[str, Any], has_U: bool) -> str | None:
    if goal not in (BandStructure, FieldResponse):
        return None
    if is_hybrid(parameters):
        return "Quantum ESPRESSO cannot do this with a hybrid functional. Leave out input_dft."
    if goal is BandStructure:
        return None
    if has_U:
        return "ph.x cannot take the Hubbard U on orthogonalised orbitals. Give hubbard_U_eV: none."
    if "d3" in str(parameters.get("vdw_corr", "")).lower():
        return "ph.x cannot take pw.x's own parameters for D3. Give dispersion in their place."
    return installation.find_program().lack_of("ph.x")


def gap_remarks(structure: Structure, has_gap: bool, has_U: bool) -> tuple[list[str], list[str]]:
    def among(numbers: set[int]) -> str:
        return ", ".join(element for element in structure.elements if atomic_numbers[element] in numbers)

    warnings, notes = [], []
    has_moments = structure.magmoms is not None and np.abs(structure.magmoms).max() > 0.3
    if has_moments and not has_U and among(_CORRELATED) and not _ANIONS.isdisjoint(structure.elements):
        warnings.append(
            f"PBE spreads the d or f electrons of {among(_CORRELATED)} too far, so the gap is much too "
            "small, or lost. Give the calculator a hubbard_U_eV."
        )
    elif has_gap and has_U:
        notes.append("The gap depends on the Hubbard U.")
    elif has_gap:
        notes.append("PBE's gaps are too small, often by 40 %, and it closes narrow ones such as Ge's.")
    if heavy := among(_STRONG_SPIN_ORBIT):
        effect = "may narrow the gap by 0.2 to 1 eV" if has_gap else "splits bands by up to 1 eV"
        (warnings if has_gap else notes).append(f"Spin–orbit coupling is left out. With {heavy} it {effect}.")
    elif has_gap and (middling := among(_SOME_SPIN_ORBIT)):
        notes.append(f"Spin–orbit coupling is left out. With {middling} it moves band edges by about 0.1 eV.")
    return warnings, notes
