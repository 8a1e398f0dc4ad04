"""The CPU of an EMT study, over its whole process tree: against a plain ASE loop, and as a cached rerun.

The loop relaxes to the same tolerances, and uses the same volumes and the same size of strain. It knows no
symmetry, so it applies twelve strains. The rerun is set against an earlier release's.
"""

import argparse
import ctypes
import json
import os
import resource
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from statistics import median

from benchmarks.process_tree import unpack
from benchmarks.screening import N_BAD, write_study

CHECKOUT = Path(__file__).parents[1]
PLAIN_LOOP = """
import sys
from pathlib import Path

import numpy as np
from ase.calculators.emt import EMT
from ase.eos import EquationOfState
from ase.filters import FrechetCellFilter
from ase.io import read
from ase.optimize import BFGS

def relaxed(atoms, gradient, **cell):
    atoms = atoms.copy()
    atoms.set_cell(atoms.cell @ gradient, scale_atoms=True)
    atoms.calc = EMT()
    BFGS(FrechetCellFilter(atoms, **cell) if cell else atoms, logfile=None).run(1e-5, 500)
    return atoms

for path in sorted(Path(sys.argv[1]).glob("[0-9][0-9][0-9].xyz")):
    atoms = relaxed(read(path), np.eye(3), constant_volume=False)
    stretches = np.linspace(0.97, 1.03, 7) ** (1 / 3)
    scan = [relaxed(atoms, np.eye(3) * stretch, constant_volume=True) for stretch in stretches]
    EquationOfState([a.get_volume() for a in scan], [a.get_potential_energy() for a in scan]).fit()
    for i, j in (0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1):
        strain = np.zeros((3, 3))
        strain[i, j] += 0.001
        strain[j, i] += 0.001
        [relaxed(atoms, np.eye(3) + sign * strain).get_stress() for sign in (1, -1)]
"""


def cpu_seconds(command: list[str], source: Path, project: Path) -> tuple[float, str]:
    """With what it printed. Detached processes count too, as this one adopts them."""
    settings = {"PYTHONPATH": str(source), "ATOMATIC_PROJECT": str(project), "OPENBLAS_NUM_THREADS": "1"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    ran = subprocess.run(
        [sys.executable, "-P", *command], env=os.environ | settings, capture_output=True, text=True
    )
    with suppress(ChildProcessError):
        while True:
            os.wait()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, ran.stdout


def study_seconds(document: Path, source: Path, project: Path, count: int) -> float:
    command = ["-m", "atomatic_wf", "submit", str(document), "--wait", "--json"]
    seconds, printed = cpu_seconds(command, source, project)
    results = json.loads(printed)["results"]
    n_finished = sum(r["state"] == "finished" for r in results if r["task"] in ("eos", "elastic"))
    assert n_finished == 2 * count, f"only {n_finished} of {2 * count} results finished"
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fresh", type=int, default=20, help="alloys beside the plain loop")
    parser.add_argument("--rerun", type=int, default=200, help="alloys of the rerun; 0 leaves it out")
    parser.add_argument("--release", default="52e0dc9", help="a commit")
    parser.add_argument("--repeats", type=int, default=5, help="of the loop and the fresh study, in turns")
    args = parser.parse_args()
    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        few = write_study(folder / "few", args.fresh + N_BAD)
        pairs = [
            (
                cpu_seconds(["-c", PLAIN_LOOP, str(few.parent)], folder, folder)[0],
                study_seconds(few, CHECKOUT, folder / f"fresh-{repeat}", args.fresh),
            )
            for repeat in range(args.repeats)
        ]
        loop, ours = map(median, zip(*pairs, strict=True))
        print(f"{args.fresh} alloys: {ours:.1f} s, the loop {loop:.1f} s: {ours / loop:.2f} (at most 0.7)")
        if not args.rerun:
            return int(ours / loop > 0.7)
        many, reruns = write_study(folder / "many", args.rerun + N_BAD), []
        for source in (CHECKOUT, unpack(args.release, folder / "release")):
            project = folder / f"{source.name}-project"
            study_seconds(many, source, project, args.rerun)
            reruns.append(study_seconds(many, source, project, args.rerun))
        now, then = reruns
        print(
            f"rerun of {args.rerun}: {now:.1f} s, {args.release} {then:.1f} s: {now / then:.2f} (at most 0.2)"
        )
    return int(ours / loop > 0.7 or now / then > 0.2)


if __name__ == "__main__":
    sys.exit(main())
