"""Charged anion vacancies by PBE.

python -m benchmarks.charged_defects [correction] [MgO] [--keep FOLDER]

`correction` takes H⁻ out of LiH in cells of 16 and 54 sites, with low cutoffs. The ions are held, so only
the charge's images tell the sizes apart. `MgO` finds the levels of the O vacancy, in one core-hour.
"""

from typing import Any

import numpy as np

from atomatic_wf import Project
from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.electrons import FieldResponse
from atomatic_wf.calculators.electrostatics import Electrostatics
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.calculators.methods import response_method
from atomatic_wf.physics.defects.image_charge import far_potentials, image_energy
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.structures.core.edit import supercell
from benchmarks.process_tree import cases_and_folder, submit

ROUGH = {"name": "espresso", "protocol": "fast", "ecutwfc": 30, "ecutrho": 180}
# The levels compare cells of the same atoms, so they bear low cutoffs. The stress does not, so the lattice is
# held at PBE's, and the warning of a stress is to be expected.
MAGNESIA = {
    "calculator": {"name": "dft", "protocol": "fast", "ecutwfc": 32, "ecutrho": 200},
    "steps": [
        {"task": "structure", "formula": "MgO", "a_A": 4.258},
        {"task": "relax", "structure": "structure", "cell": False, "max_core_hours": 0},
        {"task": "vacancy", "structure": "relax", "element": "O", "charge_e": [1, 2], "max_core_hours": 0},
    ],
}


def correction() -> None:
    code: Any = load_calculator(ROUGH)
    primitive, gap = build("LiH").structure, Gap(3.0)
    dielectric = code.compute(primitive, response_method(code, primitive, gap), FieldResponse()).dielectric
    for count in 2, 3:
        cell = supercell(primitive, count * np.eye(3, dtype=int))
        site = cell.symbols.index("H")
        emptied = cell.take(np.arange(len(cell)) != site)
        method = code.method(cell, gap, "defect") | {"kpoints": [6 // count] * 3}
        perfect = code.compute(cell, method, Electrostatics())
        charged = code.compute(emptied, code.charged(method, emptied, 1), Electrostatics())
        levels = perfect.site_potentials_eV, charged.site_potentials_eV
        offset = far_potentials(cell, emptied, levels, cell.positions[site], dielectric, 1).mean()
        plain = charged.energy_eV - perfect.energy_eV + perfect.highest_filled_eV
        images = image_energy(cell.cell, dielectric, 1)
        print(
            f"{len(cell)} sites: {plain:.3f} eV, with the images {plain + images:.3f}, aligned "
            f"{plain + images - offset:.3f}"
        )


def main() -> None:
    with cases_and_folder(__doc__, ["correction", "MgO"]) as (names, folder):
        if "correction" in names:
            correction()
        if "MgO" in names:
            submit(MAGNESIA, folder / "charged-MgO")
            print(Project(folder / "charged-MgO").flows()[0]["vacancy"].output["transition_levels_eV"])


if __name__ == "__main__":
    main()
