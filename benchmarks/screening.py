"""Relax, EOS and elastic on many EMT alloys, two of them bad: python benchmarks/screening.py [--alloys N]

Each time is that of a whole `atomatic submit --wait` in a fresh project. It needs two idle cores.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from itertools import combinations_with_replacement
from pathlib import Path
from random import Random

from ase import Atoms
from ase.build import bulk

METALS = {"Al": 3.99, "Ni": 3.49, "Cu": 3.59, "Pd": 3.88, "Ag": 4.06, "Pt": 3.92, "Au": 4.06}  # a in Å
N_BAD = 2


@dataclass(frozen=True)
class Run:
    seconds: float
    states: Counter[str]
    n_computed: int  # finished steps that were not reused


def alloys() -> list[Atoms]:
    """Every way to fill the fcc cube's four sites with two or more metals: 203 compositions, shuffled."""
    found = []
    for symbols in combinations_with_replacement(METALS, 4):
        if len(set(symbols)) > 1:
            lattice = sum(METALS[symbol] for symbol in symbols) / 4
            found.append(bulk("Cu", a=lattice, cubic=True))
            found[-1].symbols = list(symbols)
    Random(0).shuffle(found)
    return found


def write_study(folder: Path, count: int) -> Path:
    folder.mkdir()
    for number, atoms in enumerate(alloys()[: count - N_BAD]):
        atoms.write(folder / f"{number:03d}.xyz")
    bulk("Si").write(folder / "005-not-for-emt.xyz")
    (folder / "010-cut-off.xyz").write_text("4\n\nCu 0 0 0\n")
    steps = [
        {"id": "start", "task": "structure", "file": "*.xyz"},
        {"task": "relax", "structure": "start"},
        {"task": "eos", "structure": "relax"},
        {"task": "elastic", "structure": "relax"},
    ]
    (folder / "study.json").write_text(json.dumps({"calculator": "emt", "steps": steps}))
    return folder / "study.json"


def run(document: Path, project: Path, cores: int) -> Run:
    command = [sys.executable, "-m", "atomatic_wf", "submit", str(document), "--wait", "--json"]
    settings = os.environ | {"ATOMATIC_CORES": str(cores), "ATOMATIC_PROJECT": str(project)}
    started = time.perf_counter()
    printed = subprocess.run(command, env=settings, capture_output=True, text=True, check=False).stdout
    seconds = time.perf_counter() - started
    results = json.loads(printed)["results"]
    finished = [result for result in results if result["state"] == "finished" and result["calculator"]]
    states = Counter(result["state"] for result in results if result["task"] in ("eos", "elastic"))
    return Run(seconds, states, sum(not result["cached"] for result in finished))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alloys", type=int, default=200, choices=range(8, 206), metavar="8..205")
    count = parser.parse_args().alloys
    few = max(count // 10, N_BAD + 2)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small, large = write_study(folder / "small", few), write_study(folder / "large", count)
        runs = {}
        for label, document, project, cores in [
            (f"{few} inputs, 2 cores", small, "few", 2),
            (f"{count} inputs, 2 cores", large, "two", 2),
            (f"{count} inputs, again", large, "two", 2),
            (f"{count} inputs, 1 core", large, "one", 1),
        ]:
            runs[label] = run(document, folder / project, cores)
            print(f"{label:22}{runs[label].seconds:7.1f} s", flush=True)
    little, two, again, one = runs.values()
    speed_up = one.seconds / two.seconds
    growth = (two.seconds / (count - N_BAD)) / (little.seconds / (few - N_BAD))
    expected = {"finished": 2 * (count - N_BAD), "skipped": 2 * N_BAD}
    checks = {
        f"{two.states['finished'] // 2} of {count} inputs finish": one.states
        == two.states
        == again.states
        == expected,
        f"two cores are {speed_up:.2f} times as fast as one (at least 1.7)": speed_up >= 1.7,
        f"the rerun computes {again.n_computed} steps": again.n_computed == 0,
        f"an alloy takes {growth:.2f} times as long among {count} as among {few} (at most 1.2)": growth
        <= 1.2,
    }
    for text, passed in checks.items():
        print("ok    " if passed else "MISSED", text)
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    return int(not all(checks.values()))


if __name__ == "__main__":
    sys.exit(main())
