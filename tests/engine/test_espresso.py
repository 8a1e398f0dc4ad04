"""The engine with a real pw.x and its MPI ranks."""

import shutil
import subprocess

import psutil
import pytest

from atomatic_wf import Project
from atomatic_wf.store import Store
from tests.engine.harness import eventually, is_alive

pytestmark = pytest.mark.dft


def relaxing_silicon(protocol):
    steps = [
        {"id": "start", "task": "structure", "formula": "Si"},
        {"id": "relaxed", "task": "relax", "structure": "start"},
    ]
    return {"name": "silicon", "calculator": {"name": "espresso", "protocol": protocol}, "steps": steps}


def programs_in(folder):
    found = psutil.process_iter(["name", "cwd"])
    return {p.pid: p.info["name"] for p in found if (p.info["cwd"] or "").startswith(str(folder))}


def test_cancel_ends_pw_and_its_ranks(tmp_path, monkeypatch):
    monkeypatch.setenv("ATOMATIC_CORES", "2")
    project = Project(tmp_path / "project")
    flow = project.submit(relaxing_silicon("stringent"))
    try:
        eventually(lambda: list(programs_in(project.path).values()).count("pw.x") == 2)
        eventually(lambda: "output so far" in project.log(flow.id))
        running = programs_in(project.path)
    finally:
        flow.cancel()
    assert flow.state == "cancelled"
    assert not any(map(is_alive, running)) and not programs_in(project.path)
    assert not list(project.path.rglob("scratch-*"))


@pytest.mark.slurm
def test_pw_runs_through_slurm_and_answers_a_local_flow(tmp_path, isolated_settings):
    if not shutil.which("scontrol") or subprocess.run(["scontrol", "ping"], capture_output=True).returncode:
        pytest.skip("no Slurm is running; .ci/start-slurm starts one")
    isolated_settings.write_text("[executors.test]\ncores = 2\npoll_seconds = 1\n")
    project = Project(tmp_path / "project")
    flow = project.submit(relaxing_silicon("fast"), executor="test").wait(900)
    assert flow.cancel().state == "finished", project.log(flow.id)
    assert flow["relaxed"].output["lattice_A"] == pytest.approx([5.47] * 3, abs=0.03)
    assert "slurm_job" in project.log(flow["relaxed"].id)
    store = Store(project.path)
    records = [store.read_job(path) for path in store.jobs_folder.iterdir()]
    assert {record.header["cores"] for record in records if record.files} == {2}
    assert project.submit(relaxing_silicon("fast")).wait(900)["relaxed"].cached
