"""Liquid copper by `md` beside a plain LAMMPS input: diffusion, CPU, and the memory of a longer run.

Usage: python -m benchmarks.dynamics [--steps 20000] [--longer 10]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from atomatic_wf.calculators.lammps import installation

POTENTIAL = "Cu_mishin1.eam.alloy"
# As a manual would have it, with the same protocol: melt, equilibrate for a quarter, and measure.
PLAIN = """
units metal
lattice fcc 3.615
region box block 0 10 0 10 0 10
create_box 1 box
create_atoms 1 box
pair_style eam/alloy
pair_coeff * * potential Cu
neighbor 1.0 bin
neigh_modify every 1 delay 0 check yes
timestep 0.002
velocity all create 8400 1 mom yes
fix melt all nvt temp 4200 4200 0.1
run 1000
unfix melt
velocity all scale 1500
fix move all npt temp 1500 1500 0.1 iso 0 0 1.0
run {left_out}
reset_timestep 0
compute msd all msd com yes
fix msd all ave/time 100 1 100 c_msd[4] file msd
run {kept}
"""


class Cost(NamedTuple):
    cpu_seconds: float
    memory_MB: float  # the peak of all its processes together
    printed: str


def measured(argv: list[str], folder: Path) -> Cost:
    """Its processes are found by a variable that they inherit, since the coordinator outlives its parent."""
    environment = installation.environment() | {"BENCHMARKED": str(folder), "ATOMATIC_CORES": "1"}
    seconds: dict[int, float] = {}
    peak = 0.0
    with tempfile.TemporaryFile("w+") as output:
        program = subprocess.Popen(
            argv, cwd=folder, env=environment, stdout=output, stderr=subprocess.DEVNULL
        )
        while program.poll() is None:
            memory = 0.0
            for process in psutil.process_iter():
                with suppress(psutil.Error):
                    if process.environ().get("BENCHMARKED") == str(folder):
                        memory += process.memory_full_info().pss / 2**20
                        times = process.cpu_times()
                        seconds[process.pid] = times.user + times.system
            peak = max(peak, memory)
            time.sleep(0.2)
        output.seek(0)
        return Cost(sum(seconds.values()), peak, output.read())


def ours(steps: int, folder: Path) -> Cost:
    folder.mkdir()
    settings = {"calculator.potential": POTENTIAL, "md.supercell": 10, "md.temperature_K": 1500}
    settings |= {"md.from_melt": "true", "md.time_ps": steps * 0.002}
    words = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    return measured(
        [sys.executable, "-m", "atomatic_wf", "run", "md", "Cu", "--calc", "lammps", "--json", *words], folder
    )


def plain(steps: int, folder: Path) -> tuple[Cost, float, float]:
    """With the diffusion coefficient and its error, from the slopes of five stretches."""
    folder.mkdir()
    shutil.copy(str(installation.included_potential(POTENTIAL)), folder / "potential")
    (folder / "in").write_text(PLAIN.format(left_out=steps // 4, kept=steps - steps // 4))
    cost = measured([*installation.command(), "-in", "in"], folder)
    stretches = np.array_split(np.loadtxt(folder / "msd")[5:], 5)
    slopes = [np.polyfit(0.002 * part[:, 0], part[:, 1], 1)[0] / 6 * 1e-4 for part in stretches]
    return cost, float(np.mean(slopes)), float(np.std(slopes, ddof=1) / np.sqrt(len(slopes)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--longer", type=int, default=10, help="how many times; 0 leaves it out")
    args = parser.parse_args()
    os.environ.pop("ATOMATIC_PROJECT", None)
    with tempfile.TemporaryDirectory() as folder:
        baseline, diffusion, error = plain(args.steps, Path(folder, "plain"))
        cost = ours(args.steps, Path(folder, "ours"))
        found = json.loads(cost.printed)["results"][-1]["output"]
        print(f"diffusion, plain: {diffusion:.3g} ± {error:.1g} cm²/s")
        print(
            f"diffusion, ours:  {found['diffusion_cm2_s']:.3g} ± {found['diffusion_error_cm2_s']:.1g} cm²/s"
        )
        print(
            f"CPU: {cost.cpu_seconds:.0f} s over {baseline.cpu_seconds:.0f} s = "
            f"{cost.cpu_seconds / baseline.cpu_seconds:.2f}",
            flush=True,
        )
        if args.longer:
            longer = ours(args.longer * args.steps, Path(folder, "longer"))
            assert json.loads(longer.printed)["state"] == "finished"
            print(
                f"memory: {longer.memory_MB:.0f} MB over {cost.memory_MB:.0f} MB = "
                f"{longer.memory_MB / cost.memory_MB:.2f}"
            )


if __name__ == "__main__":
    main()
