import os
import shutil
import signal
from contextlib import suppress

import pytest

from atomatic_wf import engine
from atomatic_wf.errors import StoreError
from atomatic_wf.states.index import Index
from atomatic_wf.states.lookup import resolve
from atomatic_wf.states.verify import verify
from tests.engine import jobs
from tests.engine.harness import Harness, Run, eventually, is_alive, lines, run_benchmark


@pytest.fixture
def busy(project, tmp_path):
    """A flow whose second job runs a program with ranks, until the file `go` appears."""
    done, program = jobs.square(3), jobs.external(str(tmp_path / "pids"), str(tmp_path / "go"))
    child = jobs.or_zero(program.output)
    run = project.submit(done, program, child)
    worker, *processes = map(int, eventually(lambda: lines(tmp_path / "pids")))
    eventually(lambda: (run[done].state, run[program].state) == ("finished", "running"))
    return run, program, child, worker, processes


def scratch_files(project):
    return list(project.store.root.rglob("wavefunction"))


def test_cancel_ends_every_process_and_resume_goes_on(project, busy, tmp_path):
    run, program, child, worker, processes = busy
    assert "iteration 1" in run.log(program) and scratch_files(project)
    run.resume().cancel()  # resuming a running flow does nothing
    assert not any(map(is_alive, [worker, *processes])) and not scratch_files(project)
    assert [run.state, *(job.state for job in run.status.jobs.values())] == [
        "cancelled",
        "finished",
        "cancelled",
        "cancelled",
    ]
    assert "iteration 1" in run.log(program)
    (tmp_path / "go").touch()
    assert run.resume().wait().state == "finished"
    assert run.record(program).files == {"code.out": "iteration 1\n"} and run.output(child) == 0
    assert not any(map(is_alive, map(int, lines(tmp_path / "pids")[1:])))
    assert run.cancel().state == "finished"


@pytest.mark.parametrize("victims", [["worker"], ["coordinator"], ["coordinator", "worker"]])
def test_a_kill_gives_a_true_state_and_leaves_no_process(project, busy, tmp_path, victims):
    run, program, child, worker, processes = busy
    before = project.checksums()
    for pid in [{"worker": worker, "coordinator": run.coordinator}[victim] for victim in victims]:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    assert (run.wait().state, run[program].state) == ("interrupted", "interrupted")
    assert engine.list_flows(project.store, None)[0].state == "interrupted"
    assert run.record(child) is None, "it accepts a missing input, but not one that a resume brings"
    eventually(lambda: not any(map(is_alive, [worker, *processes])))
    (tmp_path / "go").touch()
    assert run.resume().wait().state == "finished"
    assert before.items() <= project.checksums().items() and not scratch_files(project)


def test_an_interrupted_flow_can_be_cancelled(project, busy):
    run, *_, processes = busy
    os.kill(run.coordinator, signal.SIGKILL)
    assert run.wait().cancel().state == "cancelled"
    assert not any(map(is_alive, processes)) and not scratch_files(project)


def test_random_kills_lose_nothing():
    assert run_benchmark("crash", "--kills", "6", "--seed", "1").startswith("6 kills")


@pytest.mark.slow
def test_a_killed_flow_that_selects_makes_the_same_choice():
    assert run_benchmark("crash", "--kills", "6", "--selecting").startswith("6 kills")


@pytest.mark.parametrize("harm", ["deleted", "garbled"])
def test_the_index_is_only_a_copy(project, busy, tmp_path, harm):
    run, _, child, *_ = busy
    failed = project.run(step := jobs.replace_with("flow", "/nowhere"), jobs.echo(step.output))
    before = run.status, failed.status, engine.list_flows(project.store, None)
    if harm == "deleted":
        shutil.rmtree(project.store.index_folder)
    else:
        Index(project.store).path.write_bytes(b"nonsense" * 1000)
    assert resolve(project.store, run.id_of(child)[:8]) == run.id_of(child)
    assert (run.status, failed.status, engine.list_flows(project.store, None)) == before
    (tmp_path / "go").touch()
    assert [job.state for job in run.wait().status.jobs.values()] == ["finished"] * 3


@pytest.mark.parametrize("harm", ["truncated", "deleted"])
@pytest.mark.slow
def test_any_one_lost_record_is_reported_and_computed_again(project, tmp_path, harm):
    step = jobs.scan([1], rounds=2)
    run = project.run(step, child := jobs.echo(step.output))
    for number, name in enumerate(project.checksums()):
        copy = Harness(shutil.copytree(project.store.root, tmp_path / f"copy{number}"))
        path = copy.store.jobs_folder / name
        content = path.read_bytes()
        path.unlink()
        untouched = copy.checksums()
        if harm == "truncated":
            path.write_bytes(content[: len(content) // 2])
        assert not verify(copy.store)["ok"], name
        resumed = Run(copy.store, run.id).resume().wait()
        assert resumed.state == "finished" and resumed.output(child) == resumed.output(step) == {
            "sum_eV": 10202
        }
        assert untouched.items() <= copy.checksums().items()
        assert verify(copy.store)["problems"] == []


def fill(path):
    with pytest.raises(OSError, match="No space"), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def test_a_full_disk_loses_only_the_jobs_in_flight(small_disk):
    project, ballast = Harness(small_disk / "project"), small_disk / "ballast"
    ballast.write_bytes(bytes(3_200_000))
    many = [jobs.noise(seed, 10_000) for seed in range(20)]
    run = project.run(*many)
    before = project.checksums()
    assert run.state == "interrupted" and 0 < len(before) < 20
    assert "No space left" in run.status.error

    fill(ballast)
    assert sum(job.state == "finished" for job in run.status.jobs.values()) == len(before)
    with pytest.raises(StoreError, match="No space left"):
        project.submit(jobs.add(1, 2))
    assert len(engine.list_flows(project.store, None)) == 1

    ballast.unlink()
    assert run.resume().wait().state == "finished"
    assert before.items() <= project.checksums().items() and verify(project.store)["ok"]
    assert run.output(many[-1])["values_A"] == jobs.noise.original(19, 10_000)["values_A"].tolist()


def test_a_stopped_coordinator_can_be_cancelled(project, busy):
    run, _, _, worker, processes = busy
    for pid in (run.coordinator, worker, *processes):
        os.kill(pid, signal.SIGSTOP)
    assert run.cancel().state == "cancelled" and not any(map(is_alive, [worker, *processes]))
