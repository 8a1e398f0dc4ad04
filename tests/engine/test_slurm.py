"""Against a real Slurm, such as the one that .ci/start-slurm starts."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from atomatic_wf.store.events import read_events
from tests.engine import jobs
from tests.engine.harness import Harness, Run, eventually, is_alive, lines

pytestmark = pytest.mark.slurm


@pytest.fixture
def project(tmp_path, monkeypatch, configure):
    if not shutil.which("sinfo") or subprocess.run(["scontrol", "ping"], capture_output=True).returncode:
        pytest.skip("no Slurm is running; .ci/start-slurm starts one")
    monkeypatch.setenv("ATOMATIC_CORES", "2")
    configure()
    harness = Harness(tmp_path / "my project's $(folder) | here")
    yield harness
    for flow_id in harness.store.flow_ids():
        Run(harness.store, flow_id).cancel()


@pytest.fixture
def configure(isolated_settings):
    def write(*settings):
        isolated_settings.write_text("\n".join(["[executors.test]", "poll_seconds = 0.5", *settings]))

    return write


@pytest.fixture
def blocked(tmp_path):
    """An expensive job that runs a program with ranks until the file `go` appears."""
    return expensive(jobs.external(str(tmp_path / "pids"), str(tmp_path / "go")))


def expensive(job, **options):
    return jobs.with_options(job, expensive=True, **options)


def events(run, *kinds):
    return [event for event in read_events(run.store, run.id) if event["event"] in kinds]


def numbers(run):
    return [str(event["slurm_job"]) for event in events(run, "queued")]


def in_queue(run):
    everything = subprocess.check_output(["squeue", "--noheader", "--format=%A"], text=True).split()
    return [number for number in numbers(run) if number in everything]


def test_expensive_jobs_go_to_slurm_within_the_cap_and_are_reused(project, configure, monkeypatch):
    configure("cores = 2", "max_queued = 1", "setup = [\"export FROM_SETUP='{{ yes }}'\"]")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")

    def flow():
        return [expensive(jobs.occupy(label, 0), version="1", max_cores=8) for label in "aba"]

    run = project.run(*(costly := flow()), cheap := jobs.occupy("cheap", 0), executor="test")
    assert run.state == "finished", run.log()
    seen = run.output(costly[0])
    assert [seen[key] for key in ("on_cluster", "cores", "setup", "has_key")] == [True, 2, "{{ yes }}", False]
    assert not run.output(cheap)["on_cluster"]
    first, second = events(run, "queued")
    assert project.store.job(first["job"]).header["completed_at"] < second["time"]
    again = project.run(*flow(), executor="test")
    assert all(job.cached for job in again.status.jobs.values()) and not numbers(again)


def test_a_job_that_fails_on_its_node_says_why(project, configure):
    run = project.run(one := expensive(jobs.fail_unless("/nowhere")), executor="test")
    assert (run[one].state, run[one].error) == ("failed", "not converged")
    assert "iteration 2 diverged" in run.log(one)
    configure('setup = ["no-such-module load qe"]')
    assert run.resume().wait().state == "failed" and "no-such-module: command not found" in run[one].error


def test_a_refused_sbatch_fails_the_job_until_the_profile_is_mended(project, configure):
    configure('partition = "nowhere"')
    run = project.run(one := expensive(jobs.add(1, 2)), cheap := jobs.add(3, 4), executor="test")
    assert (run[one].state, run[cheap].state) == ("failed", "finished")
    assert "invalid partition" in run[one].error.lower()
    configure()
    assert run.resume().wait().output(one) == 3


@pytest.mark.parametrize(
    ("command", "state", "reason"),
    [
        ("scancel {}", "cancelled", "as by scancel"),
        ("scontrol update job={} EndTime=now+1", "failed", "time limit"),
    ],
)
def test_a_job_that_slurm_ends_has_a_true_state(project, blocked, tmp_path, command, state, reason):
    run = project.submit(blocked, child := jobs.echo(blocked.output), executor="test")
    processes = list(map(int, eventually(lambda: lines(tmp_path / "pids"))))
    eventually(lambda: run[blocked].state == "running")
    assert "iteration 1" in run.log(blocked)
    subprocess.run(command.format(*numbers(run)).split(), check=True)
    assert (run.wait().state, run[blocked].state, run[child].state) == (state, state, "skipped")
    assert reason in run[blocked].error and not list(project.store.root.rglob("wavefunction"))
    eventually(lambda: not any(map(is_alive, processes)))
    (tmp_path / "go").touch()
    assert run.resume().wait().state == "finished"


def test_a_failing_squeue_ends_no_job(project, blocked, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "squeue").write_text("#!/bin/sh\necho 'Socket timed out' >&2\nexit 1\n")
    (tmp_path / "bin" / "squeue").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    run = project.submit(blocked, executor="test")
    eventually(
        lambda: lines(tmp_path / "pids") and events(run, "warning") and run[blocked].state == "running"
    )
    (tmp_path / "go").touch()
    assert run.wait().state == "finished" and len(numbers(run)) == 1
    assert "Socket timed out" in run.log()


def test_a_resumed_coordinator_adopts_what_is_queued_and_sends_again_what_is_lost(
    project, configure, blocked, tmp_path
):
    configure("cores = 2", 'options = ["--exclusive"]')
    pending, lost = expensive(jobs.add(1, 2)), expensive(jobs.add(3, 4))
    run = project.submit(blocked, pending, lost, executor="test")
    eventually(lambda: lines(tmp_path / "pids") and len(numbers(run)) == 3)
    os.kill(run.coordinator, signal.SIGKILL)
    subprocess.run(["scancel", numbers(run)[2]], check=True)
    assert (run.wait().state, run[blocked].state, run[pending].state) == ("interrupted", "running", "waiting")
    run.resume()
    eventually(lambda: len(events(run, "adopted")) == 2)
    (tmp_path / "go").touch()
    assert run.wait().state == "finished"
    assert [event["job"] for event in events(run, "queued")] == list(
        map(run.id_of, [blocked, pending, lost, lost])
    )


def test_a_job_that_ends_while_its_coordinator_is_dead_is_kept(project, blocked, tmp_path):
    run = project.submit(blocked, jobs.echo(blocked.output), executor="test")
    eventually(lambda: lines(tmp_path / "pids"))
    os.kill(run.coordinator, signal.SIGKILL)
    assert run.wait().state == "interrupted"
    (tmp_path / "go").touch()
    eventually(lambda: run[blocked].state == "finished")
    assert run.resume().wait().state == "finished" and len(numbers(run)) == 1


@pytest.mark.parametrize("coordinator", ["alive", "dead"])
def test_cancel_empties_the_queue(project, blocked, tmp_path, coordinator):
    run = project.submit(blocked, executor="test")
    processes = list(map(int, eventually(lambda: lines(tmp_path / "pids"))))
    if coordinator == "dead":
        os.kill(run.coordinator, signal.SIGKILL)
    assert (run.cancel().state, run[blocked].state, in_queue(run)) == ("cancelled", "cancelled", [])
    eventually(lambda: not any(map(is_alive, processes)))


def described(number, *options):
    text = subprocess.check_output(["scontrol", *options, "show", "job", number], text=True)
    return dict(word.split("=", 1) for word in text.split() if "=" in word)


@pytest.fixture
def our_slurm(project):
    if subprocess.run(["sinfo", "--clusters=other"], capture_output=True).returncode:
        pytest.skip("this Slurm is not the one of .ci/start-slurm")


def test_the_profile_wins_over_exported_variables(project, configure, our_slurm, monkeypatch):
    configure('account = "chemistry"', 'time = "7"', 'options = ["--job-name=mine"]')
    exported = {"ACCOUNT": "materials", "TIMELIMIT": "99", "JOB_NAME": "x", "ARRAY_INX": "1-3", "WAIT": "1"}
    for name, value in (exported | {"OUTPUT": "/dev/null", "PARTITION": "both"}).items():
        monkeypatch.setenv(f"SBATCH_{name}", value)
    run = project.run(one := expensive(jobs.add(1, 2)), executor="test")
    job = described(*numbers(run))
    assert (job["Account"], job["TimeLimit"], job["JobName"]) == ("chemistry", "00:07:00", run.id_of(one))
    assert run.output(one) == 3 and "ArrayJobId" not in job
    assert job["Partition"] == "both", "what the profile leaves open is the site's to set"


def test_a_job_on_another_cluster_is_followed_adopted_and_cancelled(
    project, configure, our_slurm, blocked, tmp_path
):
    configure('options = ["--clusters=other"]')
    run = project.submit(blocked, executor="test")
    processes = list(map(int, eventually(lambda: lines(tmp_path / "pids"))))
    time.sleep(2)  # several rounds of squeue
    assert (run.state, run[blocked].state) == ("running", "running")
    assert described(*numbers(run), "--clusters=other")["JobName"] == run.id_of(blocked)
    os.kill(run.coordinator, signal.SIGKILL)
    configure()
    assert run.wait()[blocked].state == "running"
    run.resume()
    eventually(lambda: events(run, "adopted"))
    assert run.cancel().state == "cancelled" and len(numbers(run)) == 1
    eventually(lambda: not any(map(is_alive, processes)))


def test_at_a_submit_limit_jobs_wait(project, configure, our_slurm):
    configure('options = ["--qos=one"]')
    run = project.run(*[expensive(jobs.add(n, 1)) for n in range(3)], executor="test")
    assert run.state == "finished" and len(numbers(run)) == 3
    assert [event["error"].count("QOSMaxSubmitJobPerUserLimit") for event in events(run, "warning")] == [1]


def test_a_job_whose_sbatch_timed_out_is_not_sent_twice(project, tmp_path, monkeypatch):
    (tmp_path / "sbatch").write_text(
        f'#!/bin/sh\n{shutil.which("sbatch")} "$@" >> {tmp_path}/sent\necho "Socket timed out" >&2\nexit 1\n'
    )
    (tmp_path / "sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    run = project.run(one := expensive(jobs.add(1, 2)), executor="test")
    assert run.output(one) == 3 and len(lines(tmp_path / "sent")) == 1


def test_a_record_that_shows_late_is_waited_for(project, blocked, tmp_path):
    """As on NFS. The record is hidden from the coordinator until well after the job has left the queue."""
    run = project.submit(blocked, executor="test")
    eventually(lambda: lines(tmp_path / "pids") and numbers(run))
    os.kill(run.coordinator, signal.SIGSTOP)
    (tmp_path / "go").touch()
    eventually(lambda: not in_queue(run))
    record = project.store.job_path(run.id_of(blocked))
    hidden = record.rename(tmp_path / "hidden")
    os.kill(run.coordinator, signal.SIGCONT)
    time.sleep(4)
    hidden.rename(record)
    assert run.wait().state == "finished"
