"""The engine's cost per trivial job, with fsync on, against aiida-core's and pyiron_base's in the same run.

    python -m benchmarks.engine_overhead [--aiida VENV]

Without --aiida, aiida-core is installed into a temporary environment first.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from jobflow import Flow

from atomatic_wf import engine
from atomatic_wf.store import Store, locks, new_flow_id
from atomatic_wf.store.events import read_events
from benchmarks.engine_jobs import chain, fan

BASELINE_JOBS = 50
SHAPES = {"chain": chain, "fan": fan}


def time_ours(folder: Path, shape: Callable[[int], Flow], count: int) -> tuple[float, float]:
    """Seconds per job from building the flow to its end, and the coordinator's peak memory in MB."""
    store, flow_id, peak = Store(Path(tempfile.mkdtemp(dir=folder))), new_flow_id(), 0
    began = time.perf_counter()
    engine.submit(store, shape(count), flow_id=flow_id, name="trivial", info={}, files={}, fork=True)
    coordinator = None
    while locks.is_held(store.lock_path(flow_id)):
        with suppress(psutil.Error, StopIteration):
            coordinator = coordinator or psutil.Process(
                next(e["pid"] for e in read_events(store, flow_id) if "pid" in e)
            )
            peak = max(peak, coordinator.memory_info().rss)
        time.sleep(0.02)
    state = engine.wait(store, flow_id).state
    seconds = time.perf_counter() - began
    assert state == "finished" and len(list(store.jobs_folder.iterdir())) == count
    return seconds / count, peak / 1e6


def time_baseline(folder: Path, python: Path, name: str) -> dict[str, float]:
    argv = [
        str(python),
        str(Path(__file__).with_name("engine_baselines.py").absolute()),
        name,
        str(BASELINE_JOBS),
    ]
    ran = subprocess.run(argv, cwd=tempfile.mkdtemp(dir=folder), capture_output=True, text=True)
    if ran.returncode:
        sys.exit(ran.stderr)
    return json.loads(ran.stdout.splitlines()[-1])


def install_aiida(venv: Path) -> Path:
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin" / "pip", "install", "--quiet", "aiida-core"], check=True)
    return venv


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aiida", type=Path, help="a virtual environment that has aiida-core")
    parser.add_argument("--most", type=int, default=10_000, help="jobs in the largest flow")
    parser.add_argument(
        "--folder", help="where to write; it should be a real disk, where fsync costs something"
    )
    options = parser.parse_args()
    os.environ["ATOMATIC_CORES"] = "1"  # like the others
    with tempfile.TemporaryDirectory(dir=options.folder) as temporary:
        folder = Path(temporary)
        venv = (options.aiida or install_aiida(folder / "venv")).absolute()
        aiida = time_baseline(folder, venv / "bin" / "python", "aiida")
        pyiron = time_baseline(folder, Path(sys.executable), "pyiron")
        time_ours(folder, chain, 2)
        for name, shape in SHAPES.items():
            small, _ = time_ours(folder, shape, 1_000)
            large, megabytes = time_ours(folder, shape, options.most)
            print(f"{name}, ms per job")
            print(f"  atomatic, 1,000 jobs   {small * 1e3:7.2f}")
            print(f"  aiida-core             {aiida[name] * 1e3:7.2f}  {aiida[name] / small:.0f} times ours")
            print(
                f"  pyiron_base            {pyiron[name] * 1e3:7.2f}  {pyiron[name] / small:.0f} times ours"
            )
            print(
                f"  atomatic, {options.most:,} jobs  {large * 1e3:7.2f}  {large / small:.2f} times the first"
            )
            print(f"  its coordinator's peak memory: {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
