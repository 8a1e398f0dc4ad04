import jobflow
import pytest
from ase.build import bulk
from pytest import approx

from atomatic_wf import InputError


def test_submit_wait_and_read(project):
    flow = project.submit("workflows/relax_eos.yaml").wait()
    modulus = flow["eos"].output["bulk_modulus_GPa"]
    assert modulus == approx(173.8, rel=0.01)
    assert project.job(flow["relaxed"].id).atoms.get_volume() == approx(16.684, abs=0.002)
    assert [listed.id for listed in project.flows()] == [flow.id]
    with pytest.raises(KeyError, match="Did you mean 'relaxed'"):
        flow["relax"]
    with pytest.raises(InputError, match=flow["eos"].id):
        project.job(flow.id)

    pyiron = project.to_pyiron()
    assert flow["eos"].id in set(pyiron.job_table()["job"])
    assert pyiron.inspect(flow["eos"].id)["output/bulk_modulus_GPa"] == modulus


def test_atoms_keep_everything_through_a_flow(project):
    atoms = bulk("Ni", cubic=True)
    atoms.set_initial_magnetic_moments([1, 1, -1, -1])
    atoms.set_tags([4, 3, 2, 1])
    found = project.run("eos", atoms, "Cu").results[-2].atoms
    assert found.get_tags().tolist() == [4, 3, 2, 1]
    assert found.get_initial_magnetic_moments().tolist() == [1, 1, -1, -1]


def test_the_same_key_gives_one_flow(project):
    document = {"steps": [{"task": "structure", "formula": "Cu"}]}
    first, second = (
        project.submit(document, key="call-1", origin={"request": "copper"}).wait() for _ in range(2)
    )
    assert first.id == second.id
    assert len(project.flows()) == 1
    assert project.lineage(first.id)["flows"][0]["origin"] == {"request": "copper"}


def test_a_plain_jobflow_flow(project):
    first = jobflow.Job(max, (2, 3), name="first")
    second = jobflow.Job(divmod, (10, first.output), name="second")
    flow = project.submit(jobflow.Flow([first, second], name="sums")).wait()
    assert (flow.name, flow.state, list(flow["second"].output)) == ("sums", "finished", [3, 1])
    assert flow.to_dict()["results"][0]["output"] == 3


def test_later_submissions_load_nothing_anew_and_see_changed_settings(project, tmp_path, monkeypatch):
    import psutil

    from atomatic_wf.engine import detach
    from tests.engine import jobs

    started, new_launcher = [], detach._new_launcher
    monkeypatch.setattr(detach, "_new_launcher", lambda output: started.append(1) or new_launcher(output))
    monkeypatch.setenv("FROM_SETUP", "first")  # so that no earlier test's launcher serves
    children = set(psutil.Process().children())
    assert [project.submit(jobs.add(n, 1)).wait().results[0].output for n in range(3)] == [1, 2, 3]
    assert len(started) == 1 and set(psutil.Process().children()) <= children
    monkeypatch.setenv("FROM_SETUP", "changed")
    assert project.submit(jobs.occupy("x", 0)).wait().results[0].output["setup"] == "changed"


def test_a_step_is_reused_whole_only_by_the_same_code(project):
    from atomatic_wf.workflow import jobs

    first, again = (project.run("eos", "Cu")["eos"] for _ in range(2))
    assert (again.cached, again.output, again.stored.record.reused_from) == (True, first.output, first.id)
    assert len([job for job in again.lineage()["jobs"] if job["name"].startswith("volume")]) == 6
    assert len(jobs._code_version()[0]) == 64 and jobs._code_version()[0] in jobs._step_version(
        "eos", {}, {"name": "emt"}
    )
    assert jobs._step_version("eos", {}, {"name": "espresso"}) is None
