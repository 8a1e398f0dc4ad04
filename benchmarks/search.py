"""A search that returns ten rows, among 100 results and among 10,000.

python -m benchmarks.search [--results 10000] [--per-flow 100]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from atomatic_wf import Project

SEARCHES = (["formula=Pt"], ["task=structure", "element=Pt"], ["state=finished", "density_g_cm3>20"])


def filled(folder: Path, n_results: int, per_flow: int) -> Project:
    """Ten results are of platinum, and the rest of copper, each with a lattice constant of its own."""
    project = Project(folder)
    materials = [{"formula": "Pt" if n < 10 else "Cu", "a_A": 3.9 - n * 1e-5} for n in range(n_results)]
    for start in range(0, n_results, per_flow):
        project.submit({"steps": [{"task": "structure", "each": materials[start : start + per_flow]}]}).wait()
    return project


def in_python(project: Project, where: list[str]) -> None:
    assert len(project.table(where)) == 10


def as_command(project: Project, where: list[str]) -> None:
    tests = [word for test in where for word in ("--where", test)]
    command = [sys.executable, "-m", "atomatic_wf", "table", "--project", str(project.path), *tests]
    assert subprocess.check_output(command).count(b"\n") == 11


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=10_000)
    parser.add_argument("--per-flow", type=int, default=100)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        small, large = (filled(Path(folder, str(n)), n, args.per_flow) for n in (100, args.results))
        print(f"The first search indexes {args.results:,} results in {seconds(large.table):.1f} s")
        for search in (in_python, as_command):
            for where in SEARCHES:
                pairs = [
                    [seconds(partial(search, project, where)) for project in (small, large)]
                    for _ in range(15)
                ]
                few, many = map(statistics.median, zip(*pairs, strict=True))
                print(
                    f"{search.__name__:11} {' '.join(where):33} {few * 1e3:6.1f} ms "
                    f"{many * 1e3:6.1f} ms  ratio {many / few:.2f}"
                )


if __name__ == "__main__":
    main()
