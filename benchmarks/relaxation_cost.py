"""The cost of relax, eos and elastic on crystals that are not cubic, against an earlier release.

Both run from the same cells on one core. SevenNet's cost is counted in force calls, and DFT's in CPU seconds.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from ase.spacegroup import crystal

from atomatic_wf import Project
from benchmarks.process_tree import REPOSITORY, unpack

FORMULAS = {
    "Ti": {"formula": "Ti"},
    "GaN": {"formula": "GaN"},
    "AlN": {"formula": "AlN"},
    "rutile": {"formula": "TiO2", "prototype": "rutile"},
    "corundum": {"formula": "Al2O3"},
}
CALCULATORS = {"sevennet": {"name": "sevennet"}, "dft": {"name": "espresso", "protocol": "fast"}}
STEPS = ("relax", "eos", "elastic")


def start_of(name: str, folder: Path) -> dict[str, str]:
    if name in FORMULAS:
        return FORMULAS[name]
    # Baddeleyite, near its measured structure.
    sites = [(0.2754, 0.0395, 0.2083), (0.0700, 0.3317, 0.3447), (0.4496, 0.7569, 0.4792)]
    cell = crystal("ZrOO", sites, spacegroup=14, cellpar=[5.1505, 5.2116, 5.3173, 90, 99.23, 90])
    cell.write(folder / "zirconia.vasp")
    return {"file": str(folder / "zirconia.vasp")}


def measure(source: Path, document: Path, folder: Path) -> dict[str, Any]:
    """Run the document with the package in `source`, unless the project in `folder` holds it already."""
    if not folder.exists():
        command = [sys.executable, "-m", "atomatic_wf", "submit", str(document), "--wait"]
        environment = os.environ | {
            "ATOMATIC_CORES": "1",
            "PYTHONPATH": str(source),
            "ATOMATIC_PROJECT": str(folder),
        }
        subprocess.run(command, cwd=source, env=environment, capture_output=True, check=True)
    project = Project(folder)
    flow = project.flows()[0]
    return {
        "calls": [count_calls(project, flow[step].id) for step in STEPS],
        "seconds": [round(flow[step].core_seconds) for step in STEPS],
        "constants": flow["elastic"].output["elastic_tensor_GPa"],
        "modulus": flow["eos"].output["bulk_modulus_GPa"],
        "warnings": [*flow["eos"].warnings, *flow["elastic"].warnings],
    }


def count_calls(project: Project, step_id: str) -> int:
    """From the logs that the calculations left."""
    jobs = [
        job
        for job in project.lineage(step_id)["jobs"]
        if job["created_by"] == step_id and not job["reused_from"]
    ]
    records = filter(None, (project._store.job(job["job_id"]) for job in jobs))
    files = [file for record in records for file in record.files.items()]
    return sum(
        len(text.splitlines()) - 1 if name == "ase.log" else text.count("\n!  ") for name, text in files
    )


def compare(name: str, calculator: str, release: Path, folder: Path) -> None:
    steps = [{"task": "structure", **start_of(name, folder)}, {"task": "relax", "structure": "structure"}]
    steps += [{"task": task, "structure": "relax"} for task in STEPS[1:]]
    document = folder / f"{name}-{calculator}.json"
    document.write_text(json.dumps({"calculator": CALCULATORS[calculator], "steps": steps}))
    old = measure(release, document, folder / f"{document.stem}-release")
    new = measure(REPOSITORY, document, folder / f"{document.stem}-ours")

    for unit in ("calls", "seconds") if calculator == "dft" else ("calls",):
        print(f"{name}: {unit} {new[unit]} against {old[unit]}: {sum(new[unit]) / sum(old[unit]):.2f}")
    ours, theirs = np.array(new["constants"]), np.array(old["constants"])
    # A constant near zero has no relative error, so a tenth of the largest is the least divisor.
    scale = np.maximum(np.abs(theirs), np.abs(theirs).max() / 10)
    print(
        f"{name}: constants differ by at most {(np.abs(ours - theirs) / scale).max():.2%}, "
        f"the equation of state's B by {new['modulus'] / old['modulus'] - 1:+.2%}",
        flush=True,
    )
    for warning in dict.fromkeys(new["warnings"]):
        print(f"  {warning}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calculator", choices=CALCULATORS)
    parser.add_argument("crystals", nargs="*", help=f"of {', '.join(FORMULAS)} and ZrO2")
    parser.add_argument("--release", default="52e0dc9", help="a commit")
    parser.add_argument("--keep", type=Path, help="a folder for the projects; those in it are not run again")
    args = parser.parse_args()
    usual = ["AlN"] if args.calculator == "dft" else ["Ti", "GaN", "rutile", "corundum", "ZrO2"]
    with tempfile.TemporaryDirectory() as temporary:
        release, folder = unpack(args.release, Path(temporary) / "release"), args.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        for name in args.crystals or usual:
            compare(name, args.calculator, release, folder.resolve())


if __name__ == "__main__":
    main()
