"""Projects as each format version wrote them. Add an archive for a new version; never remake an old one."""

import json
import tarfile
from pathlib import Path

import pytest
from pytest import approx

from atomatic_wf import Project


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*.tar.gz")), ids=lambda path: path.name)
def stored(request, tmp_path):
    """The project's folder, and its flows as `show --json` gave them at the time, newest first."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / request.param.name.removesuffix(".tar.gz")
    return folder, json.loads(folder.with_suffix(".json").read_text(encoding="utf-8"))


def holds(found, expected):
    """Later releases may add keys, and must keep the old ones."""
    if isinstance(expected, dict):
        return all(key in found and holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


def test_it_opens_whole(stored, cli):
    folder, flows = stored
    project = Project(folder)
    assert holds([flow.to_dict() for flow in project.flows()], flows)
    assert project.verify()["ok"]
    assert project.job(flows[1]["results"][2]["job_id"]).atoms.get_initial_magnetic_moments().tolist() == [
        0.6
    ]
    assert project.flow(flows[0]["flow_id"])["eos"].plot().exists()
    assert "Equation of state of gold" in cli("threads", "gold", "--project", folder).stdout


def test_its_archive_imports(stored, project):
    folder, flows = stored
    imported = project.import_archive(f"{folder}-archive.h5")
    assert holds([flow.to_dict() for flow in imported], flows[1:])


def test_its_work_goes_on(stored):
    folder, flows = stored
    relaxed, elastic = flows[1]["results"][2], flows[1]["results"][4]
    (folder / "jobs" / f"{elastic['job_id']}.h5").unlink()
    project = Project(folder)
    project.flow(flows[1]["flow_id"]).resume().wait()
    assert project.job(elastic["job_id"]).output["constants_GPa"] == approx(
        elastic["output"]["constants_GPa"]
    )
    eos = project.submit({"steps": [{"task": "eos", "structure": relaxed["job_id"]}]}).wait()["eos"]
    assert eos.output["volume_per_atom_A3"] == approx(relaxed["output"]["volume_per_atom_A3"], rel=1e-3)
