"""Kills runs at random moments, and checks that every resume gives the uninterrupted result.

python -m benchmarks.crash --kills 200 --seed 0
python -m benchmarks.crash --kills 50 --selecting
"""

import argparse
import os
import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads, since this program forks

import psutil

from atomatic_wf import Project, engine
from atomatic_wf.api.submission import compile_plan
from atomatic_wf.engine.forks import fork_child
from atomatic_wf.states.verify import verify
from atomatic_wf.store import Store, job_id, new_flow_id
from benchmarks.engine_jobs import study

FLOW_ID = new_flow_id("crash")
VICTIMS = ("submitter", "coordinator", "worker", "everything")
PATIENCE_SECONDS = 120
# Its last three steps are planned while it runs.
SELECTING = {
    "calculator": "emt",
    "steps": [
        {"id": "metals", "task": "structure", "formula": ["Cu", "Ag", "Au", "Ni"]},
        {"id": "relaxed", "task": "relax", "structure": "metals"},
        {"id": "eos", "task": "eos", "structure": "relaxed"},
        {"id": "best", "task": "select", "among": "eos", "highest": "bulk_modulus_GPa", "count": 2},
        {
            "id": "pressed",
            "task": "relax",
            "structure": "best",
            "pressure_GPa": "{{eos.bulk_modulus_GPa / 10}}",
        },
        {"id": "shrunk", "task": "calculate", "expression": "1 - pressed.a_A / relaxed.a_A"},
        {"id": "least", "task": "select", "among": "shrunk", "lowest": "value"},
    ],
}


def crash_repeatedly(folder: Path, kills: int, seed: int, selecting: bool) -> Counter[str]:
    """Counts, by victim, the kills that found one. Raises if anything is lost, changed or left over."""
    chance, tally = random.Random(seed), Counter[str]()
    start, results = partial(_start, selecting=selecting), _step_results if selecting else _results
    start(Store(folder / "warm-up"), wait=True)
    began, reference = time.monotonic(), Store(folder / "reference")
    start(reference, wait=True)
    duration, expected = time.monotonic() - began, results(reference)
    while tally.total() < kills:
        store, records = Store(folder / "project"), dict[Path, bytes]()
        for _ in range(min(chance.randint(1, 3), kills - tally.total())):  # resumes are killed too
            victim = chance.choice(VICTIMS)
            submitter = fork_child(partial(start, store, wait=False))
            time.sleep(chance.uniform(0, duration / (20 if victim == "submitter" else 1.5)))
            tally[victim] += _kill(victim, store, submitter, chance)
            os.waitpid(submitter, 0)
            _check_state(store)
            records = {path: path.read_bytes() for path in store.jobs_folder.glob("*")} | records
        start(store, wait=True)
        assert results(store) == expected, "the result differs"
        assert all(path.read_bytes() == content for path, content in records.items()), "a record changed"
        assert len(list(store.jobs_folder.iterdir())) == len(list(reference.jobs_folder.iterdir()))
        assert not any(store.work_folder(FLOW_ID).iterdir()), "scratch files are left"
        assert verify(store)["problems"] == []
        shutil.rmtree(store.root)
    return tally


def _start(store: Store, wait: bool, selecting: bool) -> None:
    if store.flow_ids():
        engine.resume(store, FLOW_ID, fork=True)
    elif selecting:
        jobs, info, files = compile_plan(Project(store.root).plan(SELECTING), FLOW_ID, store.root, None)
        engine.submit(store, jobs, flow_id=FLOW_ID, name="crash", info=info, files=files, fork=True)
    else:
        engine.submit(store, study(), flow_id=FLOW_ID, name="crash", info={}, files={}, fork=True)
    if wait:
        status = engine.wait(store, FLOW_ID, PATIENCE_SECONDS)
        assert status.state == "finished", engine.read_log(store, FLOW_ID)


def _results(store: Store) -> list[object]:
    records = [store.job(job_id(FLOW_ID, planned["uuid"])) for planned in store.flow(FLOW_ID).plan()]
    return [record and record.output for record in records]


def _step_results(store: Store) -> list[object]:
    results = Project(store.root).flow(FLOW_ID).results
    return [(result.step, result.variant, result.to_dict()["output"]) for result in results]


def _processes(store: Store) -> list[psutil.Process]:
    """This project's coordinator, workers and programs: they alone write to files within it."""
    found = []
    for process in psutil.process_iter():
        with suppress(OSError):
            if Path(f"/proc/{process.pid}/fd/1").readlink().is_relative_to(store.root):
                found.append(process)
    return found


def _kill(victim: str, store: Store, submitter: int, chance: random.Random) -> bool:
    chosen = []
    with suppress(psutil.Error, ProcessLookupError):
        if (
            victim in ("submitter", "everything")
            and psutil.Process(submitter).status() != psutil.STATUS_ZOMBIE
        ):
            chosen.append(submitter)
        ours = {process.pid: process for process in _processes(store)}
        coordinators = [pid for pid, process in ours.items() if process.ppid() not in ours]
        workers = [pid for pid, process in ours.items() if process.ppid() in coordinators]
        by_victim = {"coordinator": coordinators, "worker": chance.sample(workers, min(len(workers), 1))}
        chosen += (by_victim | {"everything": list(ours), "submitter": []})[victim]
    for pid in chosen:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return bool(chosen)


def _check_state(store: Store) -> None:
    if store.flow_ids():
        status = engine.wait(store, FLOW_ID, PATIENCE_SECONDS)
        assert status.state in ("finished", "interrupted"), engine.read_log(store, FLOW_ID)
        for job in status.jobs.values():
            assert job.state != "running", "a dead job is shown as running"
            assert job.state != "finished" or store.job_path(job.id).exists(), "a finished job has no record"
    deadline = time.monotonic() + PATIENCE_SECONDS
    while _processes(store):
        assert time.monotonic() < deadline, f"processes are left: {_processes(store)}"
        time.sleep(0.02)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--selecting", action="store_true", help="a document that decides as it runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        started = time.monotonic()
        counts = crash_repeatedly(Path(temporary), options.kills, options.seed, options.selecting)
    print(f"{counts.total()} kills in {time.monotonic() - started:.0f} s: {dict(counts)}")
    print("Every resume gave the uninterrupted result, no record changed, and no process was left.")
