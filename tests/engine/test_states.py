import signal
import subprocess
import sys

import pytest

from atomatic_wf import engine
from atomatic_wf.errors import InputError
from atomatic_wf.states.lookup import flow_of, resolve
from atomatic_wf.store import Store, new_flow_id
from tests.engine import jobs
from tests.engine.harness import lines


def test_a_step_rolls_up_all_that_replaced_it(project):
    step = jobs.scan([1, 2, 3], rounds=2)
    run = project.run(step)
    status = run[step]
    assert list(run.status.jobs) == [status.id]
    assert (status.state, status.done, status.total, status.cached) == ("finished", 6, 6, False)
    assert len(status.members) == 10
    inner = engine.status(project.store, run.id, status.members[:1]).jobs
    assert [(job.name, job.total) for job in inner.values()] == [("square", 1)]
    assert run.output(step) == {"sum_eV": 14 + 101**2 + 102**2 + 103**2}


def test_a_failure_stops_its_descendants_only_and_says_why(project, tmp_path):
    step = jobs.replace_with("flow", str(tmp_path / "fixed"))
    child, other = jobs.echo(step.output), jobs.add(1, 1)
    grandchild = jobs.echo(child.output)
    run = project.run(step, child, grandchild, other)

    states = [job.state for job in run.status.jobs.values()]
    assert (run.state, states) == ("failed", ["failed", "skipped", "skipped", "finished"])
    assert "'fail_unless'" in run[step].error and run[step].error.endswith(": not converged")
    assert run.id_of(step) in run[child].error
    assert "iteration 2 diverged" in run.log(step) and "Traceback" in run.log()
    for job in (child, step):
        assert resolve(project.store, run.id_of(job)[:8]) == run.id_of(job)
        assert flow_of(project.store, run.id_of(job)) == run.id

    before = project.checksums()
    (tmp_path / "fixed").touch()
    assert run.resume().wait().state == "finished"
    assert run.output(grandchild) == 4
    assert before.items() <= project.checksums().items()


def test_another_exception_is_named_by_its_type(project):
    run = project.run(one := jobs.divide(1, 0))
    assert run[one].error == "ZeroDivisionError: division by zero"


def test_a_key_in_an_error_is_not_stored(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    run = project.run(one := jobs.leak_key())
    assert "$OPENAI_API_KEY" in run[one].error
    assert not any(b"sk-not" in path.read_bytes() for path in project.store.root.rglob("*") if path.is_file())


def test_a_replayed_submission_gives_one_flow(project, tmp_path):
    flow_id, diary = new_flow_id("call 1"), tmp_path / "diary"
    for _ in range(2):
        project.run(jobs.occupy("ran", 0, str(diary)), flow_id=new_flow_id("call 1"))
    assert [flow.id for flow in engine.list_flows(project.store, None)] == [flow_id]
    assert lines(diary) == ["ran"]


def test_a_replayed_submission_starts_a_flow_that_never_started(project, monkeypatch):
    flow_id = new_flow_id()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("atomatic_wf.engine.control._launch", lambda *_: signal.raise_signal(signal.SIGINT))
        project.submit(first := jobs.add(1, 2), flow_id=flow_id)
    assert engine.status(project.store, flow_id).state == "interrupted"
    assert project.run(jobs.add(1, 2), flow_id=flow_id).output(first) == 3


def test_wait_returns_at_its_timeout_and_reports_progress(project, tmp_path):
    go = tmp_path / "go"
    run = project.submit(jobs.external(str(tmp_path / "pids"), str(go)))
    assert engine.wait(project.store, run.id, timeout=0.05).state == "running"
    seen = []
    engine.wait(project.store, run.id, 180, lambda status: (seen.append(status.state), go.touch()))
    assert (seen[0], seen[-1]) == ("running", "finished")


def test_flows_list_newest_first_and_a_damaged_one_is_reported(project):
    names = ["'; DROP TABLE flows; --", "second", "third \udcff"]
    runs = [project.run(jobs.add(1, 2), name=name) for name in names]
    assert [flow.id for flow in engine.list_flows(project.store, 2)] == [runs[2].id, runs[1].id]
    path = project.store.flow_path(runs[1].id)
    path.chmod(0o644)
    path.write_bytes(path.read_bytes()[:1000])
    listed = {flow.id: flow for flow in engine.list_flows(project.store, None)}
    assert listed[runs[0].id].name == names[0]
    assert [listed[run.id].state for run in runs] == ["finished", "failed", "finished"]
    assert "damaged" in listed[runs[1].id].error


def test_reading_creates_nothing(tmp_path):
    store = Store(tmp_path / "absent")
    assert engine.list_flows(store, None) == []
    for text in ("faaaaaaaaaaa", "jaaaaaaaaaaa", "jaaaaa", "../../etc", "j%____"):
        with pytest.raises(InputError, match="no flow or job"):
            resolve(store, text)
    for call in (engine.status, engine.wait, engine.cancel, engine.resume, engine.read_log):
        with pytest.raises(InputError, match="no flow or job"):
            call(store, "faaaaaaaaaaa")
    assert not store.root.exists()


def test_a_prefix_must_be_long_enough_and_unique(project):
    for flow_id in ("fabcdeaaaaaa", "fabcdebbbbbb"):
        project.run(jobs.add(1, 2), flow_id=flow_id)
    assert resolve(project.store, "FABCDEB") == "fabcdebbbbbb"
    with pytest.raises(InputError, match="several IDs"):
        resolve(project.store, "fabcde")
    with pytest.raises(InputError, match="too short"):
        resolve(project.store, "fabcd")


def test_reading_loads_no_heavy_library(project):
    run = project.run(step := jobs.scan([1]))
    script = f"""
import sys
from atomatic_wf import engine
from atomatic_wf.store import Store
from atomatic_wf.states import lineage
store = Store({str(project.store.root)!r})
engine.list_flows(store, None), engine.wait(store, "{run.id}")
print(sorted({{"numpy", "h5py"}} & set(sys.modules)))
store.job("{run.id_of(step)}").output, engine.read_log(store, "{run.id}"), lineage.lineage(store, "{run.id}")
print(sorted({{"jobflow", "pydantic", "pyiron_base", "pandas", "monty"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["[]", "[]"]
