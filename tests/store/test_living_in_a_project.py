"""Noticing lost records, and sharing a folder."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

from atomatic_wf import Project
from atomatic_wf.errors import StoreError
from atomatic_wf.states import replay
from atomatic_wf.states.index import Index


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "atomatic-project")


def lose_each_record(project, flow_id, tmp_path):
    """In a copy with no index. Then all at once."""
    names = [job["job_id"] for job in project.lineage(flow_id)["jobs"] if job["flow_id"] == flow_id]
    paths = [path for name in names for path in project._store.job_paths(name)]
    assert len(paths) > 3
    for number, lost in enumerate([*([path] for path in paths), paths]):
        copy = Project(shutil.copytree(project.path, tmp_path / f"copy{number}"))
        shutil.rmtree(copy.path / "index", ignore_errors=True)
        for path in lost:
            (copy.path / "jobs" / path.name).unlink()
        assert any(flow_id in problem and "lost" in problem for problem in copy.verify()["problems"]), lost
        with pytest.raises(StoreError, match="lost records"):
            copy.export(flow_id, tmp_path / "gap.h5")
    assert not (tmp_path / "gap.h5").exists()
    return copy


def test_that_a_flow_finished_outlives_the_index(project, tmp_path):
    flow = project.run("elastic", "Cu")
    copy = lose_each_record(project, flow.id, tmp_path)
    assert copy.flow(flow.id).resume().wait().state == "finished" and copy.verify()["ok"]


@pytest.mark.slow
def test_so_it_does_for_a_flow_of_the_first_release(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "promises" / "format-1-study.tar.gz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    project = Project(next((tmp_path / "old").rglob("flows")).parent)
    assert project.verify()["ok"], "its interrupted flow has lost nothing"
    flow = next(
        f for f in reversed(project.flows()) if f.state == "finished" and f.results[-1].calculator == "emt"
    )
    lose_each_record(project, flow.id, tmp_path)


def test_an_archive_is_refused_when_what_was_reused_is_gone(project, tmp_path):
    first, second = project.run("relax", "Cu"), project.run("relax", "Cu")
    project._store.job_path(first["relax"].id).unlink()
    with pytest.raises(StoreError, match=r"missing|lost"):
        project.export(second.id, tmp_path / "gap.h5")


def test_with_no_index_to_write_a_flow_is_replayed_a_few_times_only(project, monkeypatch):
    steps = [
        {"task": "structure", "formula": ["Cu", "Ag", "Au", "Si"]},
        {"task": "relax", "structure": "structure"},
    ]
    steps += [{"task": task, "structure": "relax"} for task in ("eos", "elastic")]
    flow_id = project.submit({"calculator": "emt", "steps": steps}).wait().id
    shutil.rmtree(project.path / "index")
    (project.path / "index").write_text("in the way")
    replays, real = [], replay.replay
    monkeypatch.setattr(replay, "replay", lambda *given: replays.append(1) or real(*given))
    assert project.flow(flow_id).to_dict()["state"] == "failed" and len(replays) == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to be a second user")
def test_a_second_user_works_in_a_groups_folder():
    as_nobody = """
import os, sys
from atomatic_wf.cli.main import main
import atomatic_wf.engine.attempt
with open(os.devnull, "w") as sys.stdout:
    for words in (["run", "eos", "Cu"], ["run", "elastic", "Cu"], ["table"]):
        main(words + ["--project", sys.argv[1] + "-warm"])
os.setgroups([]), os.setgid(4242), os.setuid(4243)
sys.stdout = sys.__stdout__
os.environ["ATOMATIC_PROJECT"] = sys.argv[1]
sys.exit(main(["run", "eos", "Cu", "Ag"]) or main(["table"]))
"""
    with tempfile.TemporaryDirectory() as name:
        os.chown(name, 0, 4242)
        Path(name).chmod(0o2775)
        project = Project(Path(name) / "project")
        project.run("relax", "Cu")
        config = Path(name) / "config.toml"
        config.touch()
        ran = subprocess.run(
            [sys.executable, "-c", as_nobody, str(project.path)],
            cwd=name,
            env=os.environ
            | {"ATOMATIC_CONFIG": str(config), "OPENBLAS_NUM_THREADS": "1"},  # so that it forks
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        assert [row.state for row in Index(project._store).flows().values()] == ["finished"] * 2
        theirs = project.flows()[0]
        assert theirs.stored.record.path.stat().st_uid == 4243 and theirs.results[2].cached
