"""Every path may start with ~, and one that leads nowhere is refused by name."""

import pytest
from ase.build import bulk

from atomatic_wf import InputError, Project
from atomatic_wf.agent.settings import AgentSettings
from atomatic_wf.agent.toolbox.catalogue import call_tool
from atomatic_wf.agent.toolbox.tools import Toolbox
from atomatic_wf.report import write_report

BAD_PATHS = {
    "a\0b.cif": "character",
    "loop.cif": "loop",
    "loop.cif/a.cif": "loop",
    "absent/../loop.cif": "loop",
    "x" * 300 + ".cif": "too long",
}


@pytest.fixture(scope="module")
def eos(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("paths")).run("eos", "Au", relax=False)["eos"]


@pytest.fixture
def project(eos):
    return Project(eos.flow.stored.store.root)


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    (tmp_path / "work" / "loop.cif").symlink_to("loop.cif")
    return tmp_path / "work"


def test_the_home_folder_in_every_path_of_the_api(project, eos, work, tmp_path, monkeypatch):
    eos.figure()  # Matplotlib finds its cache before the home folder moves
    home = tmp_path / "home"
    monkeypatch.setenv("HOME", str(home))
    for name in ("t.csv", "a.h5", "a.yaml", "Au.cif"):
        project.export(eos.id, f"~/{name}")
    project.plot(eos.id, "~/a.svg")
    eos.plot("~/b.svg")
    project.files(eos.id, "~/raw")
    write_report([eos.flow.results[0]], "~/a.html")
    assert Project("~/other").import_archive("~/a.h5")
    assert project.plan("~/a.yaml").n_calculations
    assert (
        project.plan({"steps": [{"task": "structure", "file": "Au.cif"}]}, folder="~").steps[0].formula
        == "Au"
    )
    written = {"t.csv", "a.h5", "a.yaml", "Au.cif", "a.svg", "b.svg", "raw", "a.html", "other"}
    assert written <= {path.name for path in home.iterdir()}
    assert [path.name for path in work.iterdir()] == ["loop.cif"]


def test_a_name_that_only_starts_with_a_tilde_is_a_name(project, eos, work):
    project.export(eos.id, "~draft-of-nobody.cif")
    assert (
        project.plan({"steps": [{"task": "structure", "file": "~draft-of-nobody.cif"}]}).steps[0].formula
        == "Au"
    )


@pytest.mark.parametrize(("path", "cause"), BAD_PATHS.items(), ids=range(len(BAD_PATHS)))
def test_a_path_that_leads_nowhere_is_refused(project, eos, work, path, cause):
    from_file = {"steps": [{"task": "structure", "file": path}]}
    for use in (
        lambda: Project(path),
        lambda: project.plan(path),
        lambda: project.plan(from_file),
        lambda: project.export(eos.id, path),
        lambda: project.files(eos.id, path),
        lambda: project.import_archive(path),
        lambda: write_report([eos], path),
    ):
        with pytest.raises(InputError, match=cause):
            use()
    toolbox = Toolbox(project, AgentSettings(), work, named_paths=frozenset([path]))
    for name, arguments in (
        ("submit", {"document": from_file}),
        ("export", {"ids": [eos.id], "path": path}),
        ("plot", {"id": eos.id, "path": path}),
    ):
        assert cause in call_tool(toolbox, name, arguments)["error"]


def test_a_looping_link_spoils_no_glob_and_a_folder_is_no_plot(project, eos, work):
    bulk("Cu").write(work / "Cu.cif")
    toolbox = Toolbox(project, AgentSettings(), work)
    assert [
        step.formula for step in toolbox.plan({"steps": [{"task": "structure", "file": "*.cif"}]}).steps
    ] == ["Cu"]
    assert "is a folder" in call_tool(toolbox, "plot", {"id": eos.flow_id, "path": "."})["error"]
