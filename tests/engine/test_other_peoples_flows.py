"""Outputs in the shapes that atomate2 0.1.5 and quacc 1.8 give. The last test runs those, where installed."""

from pathlib import Path

import pytest
from ase.build import bulk
from ase.io import read
from ase.io.jsonio import encode
from jobflow import Flow, job
from pytest import approx

from atomatic_wf import Project
from atomatic_wf.report import write_report


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


def pymatgen_dict(a):
    site = {"species": [{"element": "Cu", "occu": 1}], "abc": [0, 0, 0], "xyz": [0, 0, 0], "properties": {}}
    return {"lattice": {"matrix": bulk("Cu", a=a).cell.tolist()}, "sites": [site]}


@job
def like_atomate2():
    output = {"mol_or_struct": pymatgen_dict(3.6), "energy": -0.007}
    return {"input": {"structure": pymatgen_dict(3.9)}, "output": output, "ase_calculator_name": "EMT"}


@job
def like_quacc():
    atoms = {"atoms_json": encode(bulk("Au", a=4.1, cubic=True))}
    return {"atoms": atoms, "converged": False, "results": {"energy": 0.4}}


@job
def writes(text):
    Path("INCAR").write_text(text)
    return str(Path.cwd())


def test_their_formula_numbers_and_structure_are_ours_to_use(project, tmp_path):
    flow = project.submit(Flow([like_atomate2(), like_quacc()])).wait()
    copper, gold = flow.results
    assert (copper.formula, copper.calculator, copper.summary["volume_per_atom_A3"]) == (
        "Cu",
        "EMT",
        approx(11.664),
    )
    assert project.table(where="formula=Au").energy_per_atom_eV.tolist() == [approx(0.1)]
    eos = project.run("eos", gold.id)["eos"]
    assert eos.output["bulk_modulus_GPa"] == approx(173.8, abs=0.5) and "converged = False" in eos.warnings[0]
    project.export(eos.id, tmp_path / "again.yaml")
    assert Project(tmp_path / "other").submit(tmp_path / "again.yaml").wait().state == "finished"
    project.export(flow.id, tmp_path / "both.xyz")
    assert [len(atoms) for atoms in read(tmp_path / "both.xyz", ":")] == [1, 4]
    assert "11.664" in write_report(flow, tmp_path / "report.html").read_text()


def test_a_folder_for_each_job(project, tmp_path):
    flow = project.submit(Flow([writes("one"), writes("two")]), create_folders=True).wait()
    assert [(Path(result.output) / "INCAR").read_text() for result in flow.results] == ["one", "two"]
    kept = [path.read_text() for path in project.files(flow.id, tmp_path / "raw") if path.name == "INCAR"]
    assert sorted(kept) == ["one", "two"]


def test_atomate2_and_quacc_themselves(project, monkeypatch):
    monkeypatch.setenv("QUACC_WORKFLOW_ENGINE", "jobflow")
    makers, recipes = pytest.importorskip("atomate2.ase.jobs"), pytest.importorskip("quacc.recipes.emt.core")
    from pymatgen.io.ase import AseAtomsAdaptor

    theirs = [
        makers.EmtRelaxMaker().make(AseAtomsAdaptor.get_structure(bulk("Cu", a=3.7))),
        recipes.relax_job(bulk("Au", a=4.2), relax_cell=True),
    ]
    results = project.submit(Flow(theirs), create_folders=True).wait().results
    assert [result.formula for result in results] == ["Cu", "Au"]
    assert results[0].summary["energy_eV"] == results[0].output.output.energy
    assert project.run("eos", results[1].id)["eos"].output["bulk_modulus_GPa"] == approx(173.8, abs=0.5)
