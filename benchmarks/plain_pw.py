"""The baseline of the DFT benchmarks: Quantum ESPRESSO on its own, with the settings of our method."""

from pathlib import Path
from typing import Any

from ase import Atoms
from ase.io import write

from atomatic_wf.calculators.espresso import installation
from atomatic_wf.calculators.espresso.pseudopotentials import find_pseudopotential
from benchmarks.process_tree import cpu_seconds_of


def run_pw(atoms: Atoms, method: dict[str, Any], folder: Path, **parameters: Any) -> float:
    """Run pw.x on an input that ASE writes, and return its CPU seconds. Its output is `pw.out`."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {name: find_pseudopotential(name, method["library"]).path for name in method["pseudopotentials"]}
    write(
        folder / "pw.in",
        atoms,
        format="espresso-in",
        input_data=method["parameters"] | parameters | {"pseudo_dir": str(next(iter(files.values())).parent)},
        pseudopotentials={name: path.name for name, path in files.items()},
        kpts=None if "vacuum_A" in method else method["kpoints"],
    )
    return run_program("pw", folder)


def run_program(name: str, folder: Path) -> float:
    """Run NAME.x on NAME.in, in the environment that we give it. A finished run is not repeated."""
    seconds = folder / f"{name}.seconds"
    if not seconds.exists():
        program = installation.find_program()
        command = [*program.argv(1, f"{name}.x"), "-in", f"{name}.in"]
        used = cpu_seconds_of(command, folder, installation.run_environment(program), folder / f"{name}.out")
        seconds.write_text(str(used))
    return float(seconds.read_text())
