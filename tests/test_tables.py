"""No column hides another, and tests on columns allow for rounding and spelling."""

import csv

import jobflow
import pytest
from pytest import approx

from atomatic_wf import InputError, Project
from atomatic_wf.agent.toolbox.result_reports import result_row
from atomatic_wf.present.trends import trend_figure
from atomatic_wf.results.conditions import find_column
from atomatic_wf.results.tables import select_rows, table_rows


@pytest.fixture(scope="module")
def flow(tmp_path_factory):
    steps = [
        {"id": "start", "task": "structure", "formula": "Au", "a_A": [3.8, 4.3]},
        {"task": "static", "structure": "start"},
        {"task": "relax", "structure": "start"},
        {"id": "after", "task": "static", "structure": "relax"},
        {"id": "Mg", "task": "structure", "formula": "Mg"},
        {"id": "Cu", "task": "structure", "formula": "Cu"},
        {"id": "pressed", "task": "relax", "structure": "Cu", "pressure_GPa": 10},
        {"id": "ranged", "task": "relax", "structure": "Cu", "pressure_GPa": [5, 20]},
        {"task": "md", "structure": "Cu", "temperature_K": [200, 300], "time_ps": 0.8, "supercell": 2},
    ]
    return Project(tmp_path_factory.mktemp("tables")).submit({"steps": steps}).wait()


def of_step(flow, step):
    return [result for result in flow.results if result.step == step]


def test_every_single_output_and_ranged_value_is_in_its_row(flow):
    assert flow.state == "finished"
    for result, row in zip(flow.results, table_rows(flow.stored.results), strict=True):
        assert row["state"] == "finished"
        for key, value in result.output.items():
            if isinstance(value, str | int | float):
                assert row["output_state" if key == "state" else key] == value
        for key, value in result.variant.items():
            assert row.get(f"given_{key}", row[key]) == value


def test_a_starting_value_never_passes_for_a_result(flow, tmp_path, cli):
    project = Project(flow.stored.store.root)
    for table in (flow.table(), project.table()):
        relaxed = table[table.step == "relax"]
        assert list(relaxed.given_a_A) == [3.8, 4.3]
        assert list(relaxed.a_A) == approx([4.056] * 2, abs=1e-3)
        assert list(table[table.step == "static"].a_A) == [3.8, 4.3]
        assert table[table.step == "after"].a_A.isna().all()
    relaxed = of_step(flow, "relax")
    project.export([result.id for result in relaxed], tmp_path / "t.csv")
    first = next(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert (float(first["given_a_A"]), float(first["a_A"])) == (3.8, approx(4.056, abs=1e-3))
    project.export([result.id for result in relaxed], tmp_path / "t.md")
    assert "| given a (Å) | a (Å) |" in (tmp_path / "t.md").read_text()
    assert "| 3.800 | 4.056 |" in (tmp_path / "t.md").read_text()
    assert "3.800 4.056" in " ".join(cli("table", relaxed[0].id, "--project", project.path).stdout.split())
    assert result_row(relaxed[0].stored)["variant"] == {"given_a_A": 3.8}
    assert trend_figure([r.stored for r in relaxed]).axes[0].get_xlabel() == "given a (Å)"
    html = flow._repr_html_()
    assert "given_a_A = 3.8" in html and "output state" in html


def test_a_given_value_that_its_plain_column_repeats_is_left_out(flow):
    rows = table_rows(r.stored for r in of_step(flow, "static"))
    assert "given_a_A" not in rows[0]
    assert [row["a_A"] for row in select_rows(rows, ["given_a_A>4"])] == [4.3]


@pytest.mark.parametrize(
    ("where", "steps"),
    [
        ("pressure_GPa=10", ["pressed"]),
        ("pressure_GPa=10.1", []),
        ("task=relax pressure_GPa>=10", ["pressed", "ranged"]),
        ("task=relax pressure_GPa>10", ["ranged"]),
        ("formula=Cu task=relax pressure_GPa<=10", ["pressed", "ranged"]),
        ("formula=Cu task=relax pressure_GPa<10", ["ranged"]),
        ("formula=Cu task=relax pressure_GPa!=10", ["ranged", "ranged"]),
        ("task=relax pressure_GPa=0", ["relax", "relax"]),
        ("task=relax pressure_GPa<0", []),
        ("task=relax pressure_GPa>0", ["pressed", "ranged", "ranged"]),
        ("pressure_GPa=20", ["ranged"]),
        ("a_A=4.056", ["relax", "relax"]),
        ("a_A=4", []),
        ("a_A=3.8", ["start", "static"]),
        ("given_a_A=3.8", ["start", "static", "relax", "after"]),
        ("temperature_K=300", ["md"]),
        ("task=relax space_group=fm-3m formula=Au", ["relax", "relax"]),
        ("space_group=P6₃/MMC", ["Mg"]),
        ("space_group=p63/mmc", ["Mg"]),
        ("space_group=194", ["Mg"]),
        ("task=structure space_group!=FM3̄M", ["Mg"]),
        ("task=md state=finished", ["md", "md"]),
        ("state=Crystal", ["md", "md"]),
    ],
)
def test_conditions_find_the_same_in_a_flow_and_in_the_project(flow, where, steps):
    assert [row["step"] for row in select_rows(table_rows(flow.stored.results), where.split())] == steps
    assert list(Project(flow.stored.store.root).table(where.split()).step) == steps


@pytest.mark.parametrize(
    ("row", "test", "holds"),
    [
        ({"pressure_GPa": 9.97, "residual_stress_GPa": 0.04}, "pressure_GPa=10", True),
        ({"pressure_GPa": 9.97, "residual_stress_GPa": 0.001}, "pressure_GPa=10", False),
        ({"B_GPa": 150.03}, "B_GPa>150", True),
        ({"B_GPa": 173.78}, "B_GPa>=173.8", True),
        ({"B_GPa": 173.78}, "B_GPa=174", False),
        ({"x": 0.1 + 0.2}, "x>0.3", False),
        ({"moment_muB": -2e-5}, "moment_muB=0", True),
        ({"diffusion_cm2_s": 3e-12}, "diffusion_cm2_s=0", False),
        ({"max_force_eV_A": 2e-6}, "max_force_eV_A<1e-6", False),
        ({"energy_eV": -9000.01}, "energy_eV<-9000", True),
        ({"adsorbate": "Co"}, "adsorbate=CO", False),
    ],
)
def test_rounding_is_allowed_for_and_no_more(row, test, holds):
    assert bool(select_rows([row], [test])) == holds


def test_columns_that_differ_in_case_are_told_apart():
    columns = ["Co_energy_eV", "CO_energy_eV"]
    assert find_column("CO_energy_eV", columns) == "CO_energy_eV"
    with pytest.raises(InputError, match="Co_energy_eV or CO_energy_eV"):
        find_column("co_energy_ev", columns)


def clashing():
    return {"state": "liquid", "date": "Tuesday", "error": 0.5, "output_error": 7, "given_x": 1}


def test_the_outputs_of_a_users_own_job_hide_nothing(project):
    [row] = table_rows(project.submit(jobflow.Job(clashing)).wait().stored.results)
    assert (row["state"], row["error"], row["output_state"]) == ("finished", None, "liquid")
    assert all(value in row.values() for value in clashing().values())
