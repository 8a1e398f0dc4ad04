"""The default Hubbard U of each 3d metal, by linear response with hp.x, for our own projectors and files.

All are found alike: in the ferromagnetic rocksalt monoxide, from a ground state that has U = 5 eV, on 4×4×4
k-points and 2×2×2 q-points. That is one step towards a self-consistent U, in one oxidation state.
"""

import argparse
import re
import tempfile
from pathlib import Path

from atomatic_wf.calculators.espresso.calculator import Espresso
from atomatic_wf.calculators.espresso.runner import Runner
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.structures.core.edit import with_moments

# The lattice constant in Å that a high-spin M²⁺ has or would have, and its moment in μB.
MONOXIDES = {
    "Ni": (4.18, 2), "Co": (4.26, 3), "Mn": (4.45, 5), "Fe": (4.33, 4), "Cr": (4.35, 4), "V": (4.35, 3),
    "Cu": (4.25, 1),
}  # fmt: skip
STARTING_U_EV = 5.0
HP_INPUT = "&INPUTHP\n outdir = 'out'\n nq1 = 2, nq2 = 2, nq3 = 2\n conv_thr_chi = 1e-4\n/\n"


def linear_response_U(metal: str) -> float:
    a, moment = MONOXIDES[metal]
    oxide = with_moments(build(f"{metal}O", "rocksalt", a).structure, {metal: moment, "O": 0})
    cutoff = 50 if metal == "Fe" else 35  # a response needs far less than a stress does
    calculator = Espresso.model_validate(
        {
            "name": "espresso",
            "kpoints": (4, 4, 4),
            "hubbard_U_eV": {f"{metal}-3d": STARTING_U_EV},
            "parameters": {"ecutwfc": cutoff, "ecutrho": 8 * cutoff, "smearing": "gaussian", "degauss": 0.02},
        }
    )
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(oxide, calculator.method(oxide, Gap()), Path(folder), keeps_orbitals=True)
        runner.single_point(oxide)
        runner.run_sibling("hp.x", HP_INPUT, oxide)
        table = (Path(folder) / "pwscf.Hubbard_parameters.dat").read_text()
    return float(re.findall(r"3d\s+(\S+)", table)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("metals", nargs="*", default=list(MONOXIDES))
    for metal in parser.parse_args().metals:
        print(f"{metal:2} {linear_response_U(metal):.2f} eV", flush=True)


if __name__ == "__main__":
    main()
