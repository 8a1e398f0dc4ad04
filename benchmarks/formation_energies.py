"""Fit the corrections that formation energies get, or test them on compounds that were not fitted.

`fit` prints the tables of atomatic_wf/calculators/espresso/corrections.py. It takes one single point for each
phase, near its relaxed cell, with the default pseudopotentials, cutoffs and U, on the meshes of `fast`.
`test` runs the task formation_energy with nothing but the calculator's name.
"""

import argparse
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms
from ase.formula import Formula
from ase.spacegroup import crystal

from atomatic_wf import Project
from atomatic_wf.calculators.espresso.calculator import Espresso
from atomatic_wf.calculators.espresso.corrections import MOLECULE_SHIFTS, USUAL_U_EV
from atomatic_wf.calculators.espresso.run import run_espresso
from atomatic_wf.calculators.goals import GPA_PER_EV_A3, Gap, Goal
from atomatic_wf.calculators.hubbard import correlated_ions
from atomatic_wf.calculators.references import for_reference
from atomatic_wf.calculators.relaxation.volume import guess_modulus, scaled
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.structures.core.ase_atoms import from_atoms
from atomatic_wf.structures.core.edit import with_moments
from atomatic_wf.structures.core.magnetic_orders import known_order, with_order
from atomatic_wf.structures.core.value import Structure

# Standard enthalpies of formation at 298 K, in kJ for a mole of formula units.
MEASURED = {
    "MgO": -601.6, "Li2O": -597.9, "AlN": -318.0, "TiN": -337.7, "LiF": -616.0, "NaF": -576.6,
    "LiCl": -408.6, "NaCl": -411.2, "LiH": -90.5, "NaH": -56.3,
    "V2O3": -1218.8, "Cr2O3": -1139.7, "MnO": -385.2, "Fe2O3": -824.2, "CoO": -237.9, "NiO": -239.7,
    "CuO": -157.3, "NiF2": -651.4, "LiNiO2": -593.0, "SrO": -592.0,
    "CaO": -634.9, "Na2O": -414.2, "LiCoO2": -679.4, "Li3N": -164.6, "CaF2": -1228.0, "NiAl": -124.0,
}  # fmt: skip
KJ_MOL_PER_EV = 96.485

FITTED_ON = {
    "O": ["CaO", "Li2O"], "N": ["Li3N", "TiN"], "F": ["LiF", "NaF"], "Cl": ["LiCl", "NaCl"],
    "H": ["LiH", "NaH"], "V": ["V2O3"], "Cr": ["Cr2O3"], "Mn": ["MnO"], "Fe": ["Fe2O3"],
    "Co": ["LiCoO2", "CoO"], "Ni": ["NiF2", "LiNiO2"], "Cu": ["CuO"],
}  # fmt: skip
TESTED_ON = ["MgO", "AlN", "NiAl", "NiO", "Na2O", "SrO"]

PBE_BONDS_A = {"H": 0.75, "N": 1.105, "O": 1.225, "F": 1.42, "Cl": 2.0}
PBE_VOLUME_RATIO = 1.025  # of a compound, against the measured one
# α-Mn's 29 atoms would take hours, so fcc stands in for it. SevenNet puts α-Mn lower by this much.
ALPHA_MN_BELOW_FCC_EV = 0.07


def fast_dft(**settings: Any) -> Espresso:
    return Espresso.model_validate({"name": "espresso", "protocol": "fast", **settings})


def crystal_of(formula: str) -> Structure:
    """Return the measured crystal, with its magnetic order."""
    if formula == "Li3N":
        sites = [(0, 0, 0.5), (1 / 3, 2 / 3, 0), (0, 0, 0)]
        return from_atoms(crystal("Li2N", sites, spacegroup=191, cellpar=[3.648, 3.648, 3.875, 90, 90, 120]))
    if formula == "CuO":  # with the one order that fits its primitive cell
        sites, cell = [(0.25, 0.25, 0), (0, 0.418, 0.25)], [4.684, 3.423, 5.129, 90, 99.54, 90]
        tenorite = from_atoms(crystal("CuO", sites, spacegroup=15, cellpar=cell, primitive_cell=True))
        signs = iter([1, -1])
        return with_moments(tenorite, [next(signs) if symbol == "Cu" else 0 for symbol in tenorite.symbols])
    if formula == "V2O3":  # the lattice of room temperature, with parallel moments
        return with_moments(build(formula, "corundum", 4.952, 14.0).structure, {"V": 2, "O": 0})
    if formula == "Mn":
        return with_moments(build("Mn", "fcc", 3.5).structure, {"Mn": 0})
    built = build(formula, "rutile", 4.650, 3.084) if formula == "NiF2" else build(formula)
    known = known_order(built.structure)
    return with_order(built, known.order if known else "none").structure


class Energies:
    """Single points by pw.x, kept in a file so that a second run computes nothing."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.known = json.loads(file.read_text()) if file.exists() else {}

    def per_atom(self, structure: Structure, method: dict) -> float:
        """Return the energy, less what a crystal would gain by relaxing its volume."""
        text = json.dumps([structure.to_dict(), method], default=np.ndarray.tolist)
        key = hashlib.sha256(text.encode()).hexdigest()
        if key not in self.known:
            outcome = run_espresso(structure, method, Goal())
            state = f"{outcome.pressure:.1f} GPa, gap {outcome.gap.eV} eV, moments {outcome.magmoms}"
            print(f"   {structure.formula}: {state}", *outcome.warnings, flush=True)
            self.known[key] = [outcome.energy, outcome.pressure]
            self.file.write_text(json.dumps(self.known))
        energy, pressure = self.known[key]
        if structure.pbc.all():
            energy -= structure.volume * pressure**2 / (2 * guess_modulus(structure)) / GPA_PER_EV_A3
        return energy / len(structure)


def element_energy(element: str, compound: Structure, energies: Energies) -> float:
    """Return it per atom, with no U, at the compound's cutoffs."""
    if element in PBE_BONDS_A:
        pair = Atoms(element * 2, [(0, 0, 0), (0, 0, PBE_BONDS_A[element])])
        structure = from_atoms(pair).replace(multiplicity=3 if element == "O" else 1)
    else:
        structure = crystal_of(element)
    calculator = for_reference(fast_dft(), compound, structure)
    method = calculator.method(structure, Gap(is_metal=True))
    if element in PBE_BONDS_A:
        method |= {"vacuum_A": 8.0 if element == "Cl" else 7.0}
    return energies.per_atom(structure, method) - (ALPHA_MN_BELOW_FCC_EV if element == "Mn" else 0.0)


def excess(formula: str, energies: Energies) -> float:
    """Return by how many eV a formula unit lies above its measured enthalpy of formation."""
    compound = scaled(crystal_of(formula), PBE_VOLUME_RATIO)
    usual_U = {f"{metal}-3d": USUAL_U_EV[metal] for metal in correlated_ions(compound)}
    looser = {"conv_thr": 1e-6} if usual_U else {}
    calculator = fast_dft(hubbard_U_eV=usual_U, parameters=looser)
    gap = Gap(is_metal=True) if formula == "TiN" else Gap(3.0 if usual_U else 2.0)
    per_atom = energies.per_atom(compound, calculator.method(compound, gap))
    formation = 0.0
    for element, count in Formula(formula).count().items():
        formation += count * (per_atom - element_energy(element, compound, energies))
    return formation - MEASURED[formula] / KJ_MOL_PER_EV


def fit(elements: list[str], energies: Energies) -> None:
    """A metal takes up what the anion's shift, as it stands in the table, leaves of its compound's error."""
    for element in elements:
        shifts = []
        for formula in FITTED_ON[element]:
            counts, left = Formula(formula).count(), excess(formula, energies)
            if element in USUAL_U_EV:
                left -= sum(count * MOLECULE_SHIFTS.get(other, 0.0) for other, count in counts.items())
            shifts.append(left / counts[element])
        print(
            f"{element:2} {np.mean(shifts):+.2f} eV; {FITTED_ON[element]}: {np.round(shifts, 2)}", flush=True
        )


def test(formulas: list[str], calculator: str, project: Project) -> None:
    errors = []
    print("compound  computed  measured  without the shifts (eV/atom)  core-seconds")
    for formula in formulas:
        flow = project.run("formation_energy", formula, calculator=calculator)
        result, counts = flow["formation_energy"], Formula(formula).count()
        computed = result.output["formation_energy_per_atom_eV"]
        measured = MEASURED[formula] / KJ_MOL_PER_EV / sum(counts.values())
        shifts = [result.output["references"][element].get("shift_eV", 0.0) for element in counts]
        unshifted = computed + np.average(shifts, weights=list(counts.values()))
        seconds = sum(step.core_seconds for step in flow.results)
        errors.append(abs(computed - measured))
        print(f"{formula:8} {computed:9.3f} {measured:9.3f} {unshifted:9.3f} {seconds:9.0f}", flush=True)
        for warning in result.warnings:
            print(f"         {warning}")
    print(f"mean error {np.mean(errors):.3f} eV/atom, largest {max(errors):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["fit", "test"])
    parser.add_argument("only", nargs="*", help="the elements to fit, or the compounds to test")
    parser.add_argument("--calculator", default="espresso", help="to test")
    parser.add_argument("--project", help="a project that already holds the tests computes nothing")
    parser.add_argument("--energies", type=Path, default=Path("fitted_energies.json"), help="kept by the fit")
    args = parser.parse_args()
    if args.command == "fit":
        fit(args.only or list(FITTED_ON), Energies(args.energies))
    else:
        test(args.only or TESTED_ON, args.calculator, Project(args.project))


if __name__ == "__main__":
    main()
