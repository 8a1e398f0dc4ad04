"""Removal and reuse exclude each other, and every way to name a job counts as needing it."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from atomatic_wf import InputError, Project
from atomatic_wf.states import removal
from atomatic_wf.store.links import no_new_removal
from atomatic_wf.store.records import flow_content
from tests.engine import jobs
from tests.engine.harness import Harness, eventually, lines, run_benchmark

STOP_AFTER_ONE_DELETION = """
import os, signal, sys
from atomatic_wf.cli.main import main

deletions = []

def stop(event, arguments):
    if event == "os.remove" and str(arguments[0]).endswith(".h5"):
        deletions.append(1)
        if len(deletions) == 2:
            os.kill(os.getpid(), signal.SIGSTOP)

sys.addaudithook(stop)
main(["remove", "--yes", "--project", *sys.argv[1:]])
"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "atomatic-project")


def test_remove_refuses_what_is_needed_and_frees_the_rest(project, cli):
    first, kept = project.run("relax", "Cu"), project.run("relax", "Au")
    child, reuser = (
        project.run("supercell", first["relax"].id, settings={"supercell.repeat": [2, 1, 1]}),
        project.run("eos", "Cu"),
    )
    refusal = cli("remove", first.id, "--yes", status=2).stderr
    assert child.id in refusal and reuser.id in refusal
    assert "Add --yes" in cli("remove", child.id, status=2).stderr
    assert "is a job" in cli("remove", first["relax"].id, "--yes", status=2).stderr
    assert len(project.table()) == 9
    assert cli("remove", first.id[:8], child.id, reuser.id, "--yes", "--json").value["bytes"] > 100_000
    assert [flow.id for flow in project.flows()] == [kept.id] and set(project.table().flow_id) == {kept.id}
    report = project.verify()
    assert (report["problems"], report["flows"], report["jobs"]) == ([], 1, 3)
    assert len(list((project.path / "index" / "reuse").iterdir())) == 3
    again = project.run("relax", "Cu")["relax"]
    assert (again.state, again.cached) == ("finished", False)


def test_a_running_flow_is_not_removed(project, tmp_path):
    flow = project.submit(jobs.external(str(tmp_path / "pids"), str(tmp_path / "go")))
    eventually(lambda: lines(tmp_path / "pids"))
    with pytest.raises(InputError, match="Cancel it first"):
        project.remove(flow.id)
    project.remove(flow.cancel().id)
    assert not list((project.path / "flows").iterdir())


def test_a_flow_that_is_half_removed_says_so_and_nothing_comes_to_need_it(project, cli, tmp_path):
    old = project.run("relax", "Cu")
    document, steps = old.document, [result.id for result in old.results]
    planned_before = [project.plan({"steps": [{"task": "static", "structure": job}]}) for job in steps]
    project.export(old.id, tmp_path / "old.h5")
    assert len(project.table()) == 2
    remover = subprocess.Popen([sys.executable, "-c", STOP_AFTER_ONE_DELETION, project.path, old.id])
    try:
        assert os.WIFSTOPPED(os.waitpid(remover.pid, os.WUNTRACED)[1])
        new = project.submit(document).wait()
        assert new.state == "finished" and not any(result.cached for result in new.results)
        with pytest.raises(InputError, match="being removed by another process"):
            project.remove(old.id)
        assert old.state == "failed"
    finally:
        remover.send_signal(signal.SIGKILL)
        remover.wait()

    assert "half-removed" in old.to_dict()["error"] and "half-removed" in cli("verify").stdout
    assert set(project.table().flow_id) == {new.id}
    for use in (
        old.resume,
        old.cancel,
        lambda: project.export(old.id, tmp_path / "half.h5"),
        lambda: project.import_archive(tmp_path / "old.h5"),
    ):
        with pytest.raises(InputError, match=f"atomatic remove {old.id}"):
            use()
    for plan in planned_before:
        with pytest.raises(InputError, match=r"half-removed|has no record"):
            project.submit(plan)
    project.remove(old.id)
    report = project.verify()
    assert (report["ok"], report["flows"], report["half_removed"]) == (True, 1, [])


def test_a_removal_waits_for_a_reuse_that_is_under_way_and_then_refuses(tmp_path, monkeypatch):
    harness, has_looked = Harness(tmp_path / "project"), []
    old = harness.run(jobs.square(2))
    lock = removal.no_new_links
    monkeypatch.setattr(removal, "no_new_links", lambda store: has_looked.append(1) or lock(store))
    with ThreadPoolExecutor() as pool, no_new_removal(harness.store):
        removed = pool.submit(removal.remove_flows, harness.store, [old.id], False)
        eventually(lambda: has_looked)
        new = harness.run(jobs.square(2))
        assert not removed.done()
    assert f"needed by {new.id}" in str(removed.exception())
    assert not harness.store.is_half_removed(old.id)


@pytest.mark.slow
def test_removals_that_are_stopped_and_killed_at_random_lose_nothing():
    assert run_benchmark("removal", "--rounds", "4", "--seed", "1").startswith("4 removals stopped")


def test_a_full_disk_does_not_keep_a_flow_from_being_removed(small_disk):
    harness = Harness(small_disk / "project")
    run = harness.run(jobs.add(1, 2))
    with pytest.raises(OSError, match="No space"):
        (small_disk / "ballast").write_bytes(bytes(5_000_000))
    removal.remove_flows(harness.store, [run.id], dry_run=False)
    assert not harness.store.flow_ids() and not list(harness.store.jobs_folder.iterdir())


def naming(references):
    return {
        "calculator": "emt",
        "steps": [
            {"task": "structure", "formula": "Cu"},
            {"task": "relax", "structure": "structure"},
            {"task": "formation_energy", "structure": "relax", **references},
        ],
    }


def submit_as_release_0_2_did(project, document):
    """It left no trace of a job under `references` but its name in the document."""
    plan = project.plan(document)
    plan.document = {}
    for step in plan.steps:
        step.named_jobs = ()
    flow = project.submit(plan).wait()
    record = flow.stored.record
    content = flow_content(record.header, record.info | {"document": document}, record.files, record.plan())
    record.path.unlink()
    record.path.write_bytes(content)
    shutil.rmtree(project.path / "index")
    return flow


@pytest.mark.parametrize("is_old", [False, True])
def test_a_job_that_is_named_under_references_is_needed(project, tmp_path, is_old):
    source = project.submit({"steps": [{"task": "structure", "formula": "Cu", "a_A": 3.7}]}).wait()
    named = source["structure"].id
    document = naming({"references": {"Cu": named[:7]}})
    user = submit_as_release_0_2_did(project, document) if is_old else project.submit(document).wait()
    result = user["formation_energy"].id
    assert (named in project._store.job(result).parents) != is_old

    with pytest.raises(InputError, match=f"needed by {user.id}"):
        project.remove(source.id)
    project.export(user.id, tmp_path / "user.h5")
    elsewhere = Project(tmp_path / "elsewhere")
    elsewhere.import_archive(tmp_path / "user.h5")
    for place in (project, elsewhere):
        assert named in [job["job_id"] for job in place.lineage(result)["jobs"]]
        assert named not in [job["job_id"] for job in place.lineage(user["relax"].id)["jobs"]]
    project.remove([source.id, user.id])
    assert project.verify()["ok"] and not project.flows()


def test_each_result_needs_the_job_that_it_names_and_that_must_still_be_there(project):
    source = project.submit({"steps": [{"task": "structure", "formula": "Cu", "a_A": [3.5, 3.7]}]}).wait()
    named = [result.id for result in source.results]
    plan = project.plan(naming({"each": [{"references": {"Cu": job}} for job in named]}))
    parents = [job.metadata["atomatic"].get("parents") for job in plan.to_jobflow().jobs]
    assert parents == [None, None, named[:1], named[1:]]
    project.remove(source.id)
    with pytest.raises(InputError, match="has no record"):
        project.submit(plan)
