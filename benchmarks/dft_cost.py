"""CPU seconds of a DFT elastic workflow, against a plain ASE script with the same pw.x and settings.

The script runs vc-relax, then atomate2's six symmetry-reduced strains with the ions relaxed. Both start
from a cell that is 2 % too large. With --scaling, ours is also timed on one core and on two.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms, units
from ase.build import bulk
from ase.calculators.espresso import Espresso, EspressoProfile
from ase.io import read

from atomatic_wf import Flow, Project
from atomatic_wf.calculators.espresso import installation
from atomatic_wf.calculators.espresso.pseudopotentials import find_pseudopotential
from atomatic_wf.calculators.protocols import PROTOCOLS

# Prototype and PBE lattice constant (Å).
CRYSTALS = {"Si": ("diamond", 5.47), "GaAs": ("zincblende", 5.75), "MgO": ("rocksalt", 4.255)}
NORMAL_STRAINS = (-0.01, -0.005, 0.005, 0.01)
SHEAR_STRAINS = (0.01, 0.02)  # engineering; their opposites are equivalent by symmetry


def run_ours(start: Atoms, cores: int, folder: Path) -> tuple[Flow, float]:
    os.environ["ATOMATIC_CORES"] = str(cores)
    began = time.monotonic()
    flow = Project(folder / f"ours-{cores}").run("elastic", start, calculator="espresso")
    if flow.state != "finished":
        raise SystemExit(flow.to_dict()["error"])
    return flow, time.monotonic() - began


class PlainScript:
    def __init__(self, method: dict[str, Any], folder: Path) -> None:
        program = installation.find_program()
        os.environ.update(installation.run_environment(program))
        files = {
            name: find_pseudopotential(name, method["library"]).path for name in method["pseudopotentials"]
        }
        protocol = PROTOCOLS["balanced"]
        self.folder = folder
        self.arguments = {
            "profile": EspressoProfile(program.executable, next(iter(files.values())).parent),
            "pseudopotentials": {name: path.name for name, path in files.items()},
            "kpts": method["kpoints"],
            "directory": folder,
        }
        self.settings = method["parameters"] | {
            "tstress": True,
            "tprnfor": True,
            "disk_io": "minimal",
            "forc_conv_thr": protocol.max_force * units.Bohr / units.Ry / 3**0.5,
            "press_conv_thr": protocol.max_stress * 5,
        }

    def run(self, atoms: Atoms, calculation: str) -> Any:
        atoms = atoms.copy()
        atoms.calc = Espresso(input_data=self.settings | {"calculation": calculation}, **self.arguments)
        atoms.get_potential_energy()
        return read(self.folder / "espresso.pwo", index=-1)

    def stress(self, relaxed: Atoms, row: int, column: int, size: float) -> np.ndarray:
        strain = np.zeros((3, 3))
        strain[row, column] = size
        atoms = relaxed.copy()
        atoms.set_cell(atoms.cell @ (np.eye(3) + (strain + strain.T) / 2), scale_atoms=True)
        return self.run(atoms, "relax").get_stress() / units.GPa

    def constants(self, relaxed: Atoms) -> np.ndarray:
        normal = np.polyfit(NORMAL_STRAINS, [self.stress(relaxed, 0, 0, size) for size in NORMAL_STRAINS], 1)[
            0
        ]
        shears = [self.stress(relaxed, 1, 2, size)[3] for size in SHEAR_STRAINS]
        return np.array([*normal[:2], np.dot(shears, SHEAR_STRAINS) / np.dot(SHEAR_STRAINS, SHEAR_STRAINS)])


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def compare(name: str, folder: Path, scaling: bool, script: bool) -> None:
    prototype, lattice_constant = CRYSTALS[name]
    start = bulk(name, prototype, a=1.02 * lattice_constant)
    flow, wall = run_ours(start, 1, folder)
    output = flow["elastic"].output
    ours = np.array([output["constants_GPa"][key] for key in ("C11", "C12", "C44")])
    strains, whole = flow["elastic"].core_seconds, sum(result.core_seconds for result in flow.results)
    print(f"{name} ours:   C11, C12, C44 = {ours.round(1)} GPa; strains {strains:.0f} s, whole {whole:.0f} s")
    if scaling:
        on_two = run_ours(start, 2, folder)[1]
        print(f"{name} wall time: {wall:.0f} s on one core, {on_two:.0f} s on two: {on_two / wall:.2f}")
    if not script:
        return

    plain = PlainScript(output["method"], folder / "script")
    began = cpu_seconds()
    relaxed = plain.run(start, "vc-relax")
    strains_began = cpu_seconds()
    theirs = plain.constants(relaxed)
    their_strains, their_whole = cpu_seconds() - strains_began, cpu_seconds() - began
    print(
        f"{name} script: C11, C12, C44 = {theirs.round(1)} GPa; "
        f"strains {their_strains:.0f} s, whole {their_whole:.0f} s"
    )
    print(
        f"{name} script/ours: strains {their_strains / strains:.2f}, whole {their_whole / whole:.2f}; "
        f"constants differ by at most {np.abs(ours / theirs - 1).max():.2%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crystals", nargs="*", default=["Si", "GaAs"], help=f"of {', '.join(CRYSTALS)}")
    parser.add_argument("--scaling", action="store_true", help="also run ours on two cores")
    parser.add_argument("--no-script", action="store_true", help="leave out the plain script")
    args = parser.parse_args()
    for name in args.crystals:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, Path(folder), args.scaling, not args.no_script)


if __name__ == "__main__":
    main()
