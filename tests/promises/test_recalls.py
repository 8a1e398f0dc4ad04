"""Results that an earlier release may have got wrong say so when they are read."""

from types import SimpleNamespace

import pytest
from ase.build import bulk

from atomatic_wf.results import recalls
from atomatic_wf.results.recalls import compounds, espresso, hulls
from atomatic_wf.structures.core.ase_atoms import from_atoms

FILES = {"Ni": {"file": "ni_pbe_v1.4.uspp.F.UPF"}, "O": {"file": "O.pbe-n-kjpaw_psl.0.1.UPF"}}


@pytest.fixture
def copper_is_recalled(monkeypatch):
    def doubt(result):
        return "copper was bent." if (result.task, result.formula) == ("relax", "Cu") else None

    monkeypatch.setattr(recalls, "_all_recalls", lambda: [recalls.Recall(doubt)])


def test_a_recall_reaches_later_steps_and_verify(project, copper_is_recalled, as_old_release, monkeypatch):
    old = project.run("eos", "Cu", "Ag")
    recalled = {(r.task, r.formula) for r in old.results if "Recalled: copper was bent." in str(r.warnings)}
    assert recalled == {("relax", "Cu"), ("eos", "Cu")}
    report = project.verify()
    assert report["ok"] and len(report["recalled"]) == 2

    monkeypatch.setattr("atomatic_wf.engine.control.__version__", "0.3.0")
    from_old = project.run("static", report["recalled"][0]["job_id"], relax=False)["static"]
    assert "Recalled" in from_old.warnings[0]
    assert project.run("relax", "Cu")["relax"].warnings == []


def test_a_step_from_a_hull(project, as_old_release):
    steps = [
        {"task": "structure", "formula": ["Cu", "Au"]},
        {"task": "relax", "structure": "structure"},
        {"task": "hull", "candidates": ["relax"]},
    ]
    hull = project.submit({"steps": steps}).wait()["hull"]
    assert not any("Recalled" in warning for warning in hull.warnings)
    after = SimpleNamespace(planned=SimpleNamespace(parent_job=hull.id), other_job=hull.stored.other_job)
    assert "first candidate" in hulls.started_from_a_hull(after)
    after.planned.parent_job = hull.parent_ids[0]
    assert hulls.started_from_a_hull(after) is None


def espresso_result(task="static", **method):
    usual = {"version": "pw.x 7.5", "hubbard_U_eV": {}, "pseudopotentials": FILES}
    method = usual | {"parameters": {}, "overridden": []} | method
    return SimpleNamespace(calculator="espresso", task=task, value={"method": method})


def test_a_result_whose_u_was_ignored():
    with_u = {"hubbard_U_eV": {"Ni-3d": 6}}
    assert "has no U" in espresso.ignored_hubbard_u(espresso_result(version="pw.x 6.8", **with_u))
    assert espresso.ignored_hubbard_u(espresso_result(version="pw.x 7.1", **with_u)) is None


def test_a_hybrid_on_ultrasoft_files():
    hybrid = {"parameters": {"input_dft": "PBE0"}}
    assert "this result is wrong" in espresso.hybrid_forces(espresso_result("relax", **hybrid))
    assert espresso.hybrid_forces(espresso_result("relax", parameters={"input_dft": "pbesol"})) is None
    neon = {"Ne": {"file": "Ne_ONCV_PBE-1.0.oncvpsp.upf"}}
    assert espresso.hybrid_forces(espresso_result("relax", pseudopotentials=neon, **hybrid)) is None


@pytest.mark.parametrize(
    ("task", "cubic", "is_recalled"),
    [("phonons", False, True), ("relax", True, True), ("relax", False, False)],
)
def test_a_total_moment_in_another_cell(task, cubic, is_recalled):
    result = espresso_result(task)
    result.planned = SimpleNamespace(settings={"parameters": {"tot_magnetization": 2.2}})
    result.structure = lambda: from_atoms(bulk("Fe", cubic=cubic))
    assert bool(espresso.values_for_another_cell(result)) == is_recalled


@pytest.mark.parametrize(("formula", "is_recalled"), [("NiO", True), ("MgO", False), ("NiAl", False)])
def test_an_oxide_that_had_no_u(formula, is_recalled):
    for hubbard_U_eV in ({}, {"Ni-3d": 6}):
        result = espresso_result(hubbard_U_eV=hubbard_U_eV)
        result.structure = lambda: from_atoms(bulk(formula, "rocksalt", 4.2))
        assert bool(compounds.lacks_hubbard_u(result)) == (is_recalled and not hubbard_U_eV)
