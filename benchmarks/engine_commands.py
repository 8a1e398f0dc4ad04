"""How long commands take: on 10,000 jobs against 10, and against what one would run without atomatic.

python -m benchmarks.engine_commands
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from atomatic_wf import engine
from atomatic_wf.store import Store, job_id, new_flow_id
from benchmarks.engine_jobs import fan

ATOMATIC = [sys.executable, "-m", "atomatic_wf"]
PLAIN_ASE = """
import numpy as np
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.eos import EquationOfState
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS

atoms = bulk("Au")
atoms.calc = EMT()
BFGS(FrechetCellFilter(atoms), logfile=None).run(fmax=0.001)
cell, volumes, energies = atoms.get_cell(), [], []
for scale in np.linspace(0.94, 1.06, 7):
    atoms.set_cell(cell * scale ** (1 / 3), scale_atoms=True)
    volumes.append(atoms.get_volume())
    energies.append(atoms.get_potential_energy())
eos = EquationOfState(volumes, energies, eos="birchmurnaghan")
print(eos.fit())
eos.plot("eos.png")
"""


def fill_project(root: Path, count: int) -> str:
    """Returns the ID of its last job."""
    store, flow, flow_id = Store(root), fan(count), new_flow_id()
    engine.submit(store, flow, flow_id=flow_id, name="trivial", info={}, files={}, fork=True)
    assert engine.wait(store, flow_id).state == "finished"
    return job_id(flow_id, flow.job_uuids[-1])


def best_seconds(
    folder: Path, commands: dict[str, Callable[[], list[str]]], repeats: int
) -> dict[str, float]:
    """The commands take turns, so that a change in the machine's load meets them all."""
    # Installed packages have their bytecode, so the first round writes it, and never counts as the best.
    environment = os.environ | {"MPLBACKEND": "Agg", "PYTHONDONTWRITEBYTECODE": ""}
    environment.setdefault("PYTHONPYCACHEPREFIX", str(folder / "bytecode"))
    best = dict.fromkeys(commands, float("inf"))
    for _, (name, argv) in itertools.product(range(repeats + 1), commands.items()):
        began = time.perf_counter()
        subprocess.run(argv(), cwd=folder, env=environment, check=True, capture_output=True)
        best[name] = min(best[name], time.perf_counter() - began)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most", type=int, default=10_000, help="jobs in the large project")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder, fresh = Path(temporary), itertools.count()
        few, many = fill_project(folder / "few", 10), fill_project(folder / "many", options.most)
        commands = {
            "list, 10 jobs": lambda: [*ATOMATIC, "list", "--project", "few"],
            "list, many jobs": lambda: [*ATOMATIC, "list", "--project", "many"],
            "show JOB, 10 jobs": lambda: [*ATOMATIC, "show", few, "--project", "few"],
            "show JOB, many jobs": lambda: [*ATOMATIC, "show", many, "--project", "many"],
            "import jobflow": lambda: [sys.executable, "-c", "import jobflow"],
            "run eos Au": lambda: [*ATOMATIC, "run", "eos", "Au", "--project", f"fresh{next(fresh)}"],
            "plain ASE script": lambda: [sys.executable, "-c", PLAIN_ASE],
        }
        seconds = best_seconds(folder, commands, options.repeats)
    print(f"many = {options.most:,}")
    for ours, baseline in [
        ("list, many jobs", "list, 10 jobs"),
        ("show JOB, many jobs", "show JOB, 10 jobs"),
        ("list, many jobs", "import jobflow"),
        ("run eos Au", "plain ASE script"),
    ]:
        ratio = seconds[ours] / seconds[baseline]
        print(f"{ours:20} {seconds[ours]:5.2f} s / {baseline:18} {seconds[baseline]:5.2f} s = {ratio:.2f}")


if __name__ == "__main__":
    main()
