"""The engine with a real pw.x and its MPI ranks."""

import shutil
import subprocess

import psutil
import pytest

from atomatic_wf import Project
from atomatic_wf.calculators.espresso.installation import find_program, install, run_environment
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


TINY = {"name": "espresso", "protocol": "fast", "kpoints": [3, 3, 3], "ecutwfc": 12, "ecutrho": 60}
ON_LOOPBACK = [
    "export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo",
    "export PMIX_MCA_psec=native PMIX_MCA_gds=hash",
]


@pytest.fixture
def two_nodes(tmp_path, isolated_settings):
    """Runs a task on silicon under a profile with these further lines."""
    if (
        not shutil.which("sinfo")
        or subprocess.run(["sinfo", "--clusters=other"], capture_output=True).returncode
    ):
        pytest.skip("the Slurm of .ci/start-slurm is not running")

    def run(*lines, task="static"):
        profile = ["[executors.test]", 'partition = "both"', "cores = 2", "nodes = 2", "poll_seconds = 0.5"]
        isolated_settings.write_text("\n".join([*profile, f"setup = {ON_LOOPBACK}", *lines]))
        project = Project(tmp_path / "project")
        result = project.run(task, "Si", calculator=TINY, executor="test", relax=False)[task]
        project.files(result.flow_id, tmp_path / "raw") if result.state == "finished" else None
        return result, "".join(path.read_text() for path in (tmp_path / "raw").rglob("p[wh]?.out"))

    return run


@pytest.mark.slurm
def test_srun_spans_two_nodes_and_nothing_starts_on_the_login_node(two_nodes, tmp_path):
    wrapper = tmp_path / "container"
    wrapper.write_text(
        f'#!/bin/sh\necho "job$SLURM_JOB_ID" >> {tmp_path}/started\nshift\nPATH={install()}/bin exec "$@"'
    )
    wrapper.chmod(0o755)
    result, output = two_nodes(f'pw_command = "srun --mpi=pmix {wrapper} exec pw.x"')
    assert result.output["method"]["version"] == "pw.x 7.5", result.error
    assert "distributed on     2 nodes" in output
    assert "job" not in (tmp_path / "started").read_text().split()


@pytest.mark.slurm
def test_ph_is_started_as_pw_is(two_nodes, tmp_path):
    command = f'pw_command = "srun --mpi=pmix {install()}/bin/pw.x"'
    result, output = two_nodes(command, 'pw_version = "7.5"', task="dielectric")
    here = Project(tmp_path / "here").run("dielectric", "Si", calculator=TINY, relax=False)["dielectric"]
    key = "electronic_dielectric_constant"
    assert result.output[key] == pytest.approx(here.output[key], rel=1e-3)
    assert "distributed on     2 nodes" in output.partition("Program PHONON")[2][:2000]


def test_on_several_nodes_the_cached_pw_may_use_the_network(monkeypatch):
    """Its mpirun refuses to span nodes over loopback, so only its settings are checked."""
    assert run_environment(find_program())["OMPI_MCA_btl"] == "self,sm"
    monkeypatch.setenv("SLURM_JOB_NUM_NODES", "2")
    assert [name for name in run_environment(find_program()) if "_MCA_" in name] == []


@pytest.mark.slurm
def test_ranks_that_do_not_find_each_other_give_no_result(two_nodes):
    result, _ = two_nodes(
        f'pw_command = "srun env -i HOME=/tmp PATH=/bin {install()}/bin/pw.x"', 'pw_version = "7.5"'
    )
    assert result.state == "failed" and "separate copies" in result.error


@pytest.mark.slow
def test_a_full_disk_under_pw_is_named_and_resumed(small_disk):
    project, ballast = Project(small_disk / "project"), small_disk / "ballast"
    ballast.write_bytes(bytes(3_700_000))
    flow = project.run("static", "Si", calculator=TINY | {"ecutrho": 200})
    assert (
        flow.state == "interrupted" and "disk" in flow["static"].error and "is full" in flow["static"].error
    )
    ballast.unlink()
    assert flow.resume().wait().state == "finished"


@pytest.mark.slurm
def test_a_step_that_is_planned_late_runs_through_slurm(tmp_path, isolated_settings):
    if not shutil.which("scontrol") or subprocess.run(["scontrol", "ping"], capture_output=True).returncode:
        pytest.skip("no Slurm is running; .ci/start-slurm starts one")
    isolated_settings.write_text("[executors.test]\ncores = 1\npoll_seconds = 1\n")
    steps = [
        {"task": "structure", "formula": "Si", "a_A": [5.4, 5.5]},
        {"task": "select", "among": "structure", "lowest": "a_A"},
        {"task": "static", "structure": "select", "calculator": TINY},
    ]
    project = Project(tmp_path / "project")
    flow = project.submit({"steps": steps}, executor="test").wait(900)
    assert flow.cancel().state == "finished", project.log(flow.id)
    assert flow["static"].variant == {"a_A": 5.4} and "slurm_job" in project.log(flow["static"].id)
