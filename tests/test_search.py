import os
import shutil
import sqlite3
from datetime import UTC, datetime

import pytest

from atomatic_wf import InputError, Project
from atomatic_wf.results import search
from atomatic_wf.results.tables import select_rows, table_rows
from atomatic_wf.states.database import Database

TODAY = datetime.now(UTC).date().isoformat()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("study"))
    project.run("elastic", "Cu", "Au", "Cu3Au", "absent.cif", calculator="emt")
    project.run("structure", "GaAs", "benzene", "Cu")
    return project


@pytest.fixture
def copy(study, tmp_path):
    return Project(shutil.copytree(study.path, tmp_path / "copy"))


@pytest.mark.parametrize(
    ("where", "formulas"),
    [
        (["task=elastic", "bulk_modulus_GPa>140"], ["Au", "Cu3Au"]),
        (["element=copper", "TASK=Elastic"], ["Cu", "Cu3Au"]),
        (["element=C"], ["C6H6"]),
        (["element=Cu", "element!=Au", "calculator=EMT"], ["Cu", "Cu"]),
        (["formula=gallium arsenide"], ["GaAs"]),
        (["formula=AuCu3", "stable=yes"], ["Cu3Au"]),
        (["formula=benzene", f"date={TODAY}"], ["C6H6"]),
        (["C44_GPa<=50", "date>=2020-01-01"], ["Au"]),
        (["space_group_number==216"], ["GaAs"]),
        (["date<2020-01-01"], []),
        (["calculator=dft"], []),
        (["state=failed"], [None]),
    ],
)
def test_a_search_finds_what_the_table_of_all_flows_holds(study, where, formulas):
    found = [entry.row for entry in search.search(study._store, where)]
    assert [row["formula"] for row in found] == formulas
    everything = table_rows(result for flow in study.flows() for result in flow.stored.results)
    assert [row["job_id"] for row in found] == [row["job_id"] for row in select_rows(everything, where)]


def test_the_command_and_the_listing(study, cli):
    rows = cli(
        "table",
        "--where",
        "task=elastic",
        "--sort",
        "C11_GPa",
        "--descending",
        "--json",
        "--project",
        study.path,
    ).value
    assert [row["formula"] for row in rows] == ["Au", "Cu3Au", "Cu", None]
    assert "B = 173.8 GPa" in cli("table", "--where", "formula=Au", "--project", study.path).stdout
    listed = cli("list", "--json", "--project", study.path).value
    assert (listed[1]["materials"], listed[1]["calculators"]) == (["Cu", "Au", "Cu3Au"], ["emt"])
    assert "GaAs, C6H6, Cu" in cli("list", "--project", study.path).stdout


def test_mistakes_are_refused_and_an_empty_answer_is_none(study, tmp_path):
    for test, message in {
        "bulk_modulos_GPa>1": "Did you mean",
        "date>June": "no date",
        "C11_GPa>big": "holds numbers",
        "element=Xx": "not an element",
    }.items():
        with pytest.raises(InputError, match=message):
            study.table([test])
    assert list(study.table("formation_energy_per_atom_eV<0").job_id) == []
    assert len(Project(tmp_path / "never").table()) == 0 and not (tmp_path / "never").exists()


def test_it_reads_no_record_twice_and_sees_every_change(copy, monkeypatch):
    os.utime(copy.path / "flows", (1, 1))
    assert len(copy.table("task=relax")) == 4
    with monkeypatch.context() as patch:
        patch.setattr(search, "_read_flow", None)
        patch.setattr(type(copy._store), "flow_folders", None)
        assert len(copy.table("task=relax")) == 4
    flow = copy.submit("workflows/relax_eos.yaml")
    assert len(copy.table("task=relax")) == 5
    flow.wait()
    assert list(copy.table("task=eos").state) == ["finished"]
    shutil.rmtree(copy.path / "flows" / flow.id)
    assert len(copy.table("task=eos")) == 0


def test_it_needs_no_index(copy, monkeypatch):
    expected = copy.table("element=Au")
    search.SearchIndex(copy._store).path.write_bytes(b"nonsense" * 1000)
    assert copy.table("element=Au").equals(expected)
    monkeypatch.setattr(Database, "write", lambda *_: False)  # as in another user's project
    copy.run("relax", "Ag")
    assert len(copy.table("element=Ag")) == 2
    shutil.rmtree(copy.path / "index")
    assert copy.table("element=Au").equals(expected)


def test_an_index_of_another_release_is_left_alone(copy):
    with sqlite3.connect(other := copy.path / "index" / "states.sqlite") as database:
        database.execute("CREATE TABLE flows (different)")
    before = other.read_bytes()
    assert len(copy.flows()) == 2 and copy.verify()["ok"] and other.read_bytes() == before
