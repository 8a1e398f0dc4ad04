"""Plots of one column against another: names, the joining of branches, series and fits."""

import json
import math

import numpy as np
import pytest

from atomatic_wf import Project
from atomatic_wf.cli.main import main
from atomatic_wf.errors import InputError
from atomatic_wf.present.columns.fits import FittedValue

pytestmark = pytest.mark.slow
PRESSURES = [10, 0, 5]  # out of order, as nothing may go by position


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Silicon fails, as EMT does not know it."""
    project = Project(tmp_path_factory.mktemp("columns"))
    steps = [
        {"id": "start", "task": "structure", "formula": ["Cu", "Si", "Ag"]},
        {"id": "relaxed", "task": "relax", "structure": "start", "pressure_GPa": PRESSURES},
        {"task": "eos", "structure": "relaxed"},
        {"task": "elastic", "structure": "relaxed"},
    ]
    return project, project.submit({"calculator": "emt", "steps": steps}).wait()


@pytest.fixture(scope="module")
def metals(study):
    steps = [
        {"task": "structure", "formula": ["Ag", "Ni", "Cu"]},
        {"task": "relax", "structure": "structure"},
        {"task": "phonons", "structure": "relax", "supercell": 2, "temperature_K": [200, 300, 450]},
        {"task": "surface", "structure": "relax", "miller": ["111", "100"], "thickness_A": 8},
    ]
    return study[0].submit({"calculator": "emt", "steps": steps}).wait()


@pytest.fixture
def plot(study, tmp_path):
    project, flow = study
    return lambda x, y, fit=None, ids=flow.id: project.plot(ids, tmp_path / "plot.svg", x=x, y=y, fit=fit)


def outputs(flow, step, formula, key):
    found = [r for r in flow.results if (r.step, r.formula) == (step, formula)]
    found.sort(key=lambda result: json.dumps(list(result.variant.values())).zfill(20))
    return [(result.summary | result.output)[key] for result in found]


def test_the_command_writes_one_figure_and_says_what_it_left_out(study, tmp_path, capsys):
    project, flow = study
    target = tmp_path / "figures" / "cij.svg"
    options = [
        "--x",
        "pressure_GPa",
        "--y",
        "C11_GPa,C44_GPa,pugh_ratio",
        "--fit",
        "linear",
        "-o",
        str(target),
    ]
    assert main(["plot", flow.id, *options, "--project", str(project.path), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["files"] == [str(target)] and list(target.parent.iterdir()) == [target]
    assert printed["warnings"][0].startswith("Left out") and printed["warnings"][0].count("Si ") == 3
    assert [series["label"] for series in printed["series"]] == ["Cu", "Ag"] * 3

    c11 = outputs(flow, "elastic", "Cu", "C11_GPa")
    assert printed["series"][0]["y"] == c11 and printed["series"][0]["x"] == pytest.approx(
        [0, 5, 10], abs=0.01
    )
    line, covariance = np.polyfit(printed["series"][0]["x"], c11, 1, cov=True)
    fit = printed["fits"][0]
    assert [fit[name]["value"] for name in ("slope", "intercept")] == pytest.approx(line)
    assert [fit[name]["error"] for name in ("slope", "intercept")] == pytest.approx(
        np.diag(covariance) ** 0.5
    )
    assert [printed["fits"][n]["slope"]["unit"] for n in (0, 4)] == ["", "1/GPa"]
    picture = target.read_text()
    assert picture.count('<g id="axes_') == 2
    for text in ("pressure (GPa)", "C11, C44 (GPa)", "Pugh ratio", fit["text"].rpartition(", ")[2]):
        assert text in picture


def test_two_steps_are_joined_by_their_branch(study, plot):
    flow = study[1]
    for x, step in (("relaxed.volume_per_atom_A3", "relaxed"), ("eos.bulk_modulus_GPa", "eos")):
        for series in plot(x, "C44_GPa").series:
            xs = outputs(flow, step, series["label"], x.partition(".")[2])
            expected = zip(xs, outputs(flow, "elastic", series["label"], "C44_GPa"), strict=True)
            assert list(zip(series["x"], series["y"], strict=True)) == sorted(expected)


def test_single_jobs_find_their_x_in_a_parent(study, plot):
    jobs = [r for r in study[1].results if (r.step, r.formula) == ("elastic", "Ag")]
    [series] = plot("relaxed.a_A", "C44_GPa", ids=[job.id for job in jobs]).series
    assert series["x"] == sorted(study[0].job(job.parent_ids[0]).output["lattice_A"][0] for job in jobs)


def test_unrelated_flows_are_joined_by_material_and_pressure(study, metals, plot):
    files = plot("C44_GPa", 'surface_energy_J_m2["111"]', ids=[study[1].id, metals.id])
    [series] = files.series
    assert series["x"] == [outputs(study[1], "elastic", name, "C44_GPa")[0] for name in ("Ag", "Cu")]
    assert series["y"] == [
        outputs(metals, "surface", n, "surface_energy_J_m2")[0]["111"] for n in ("Ag", "Cu")
    ]
    assert files.warnings[0].startswith("Left out (no C44_GPa on its branch): Ni")


def test_materials_are_one_series_along_an_output_and_categories_along_text(metals, plot):
    files = plot("relax.a_A", "111_surface_energy_J_m2", "linear", ids=metals.id)
    assert [fit["n_points"] for fit in files.fits] == [3] and files.fits[0]["slope"]["unit"] == "J/m²/Å"
    assert all(f"<!-- {name} -->" in files[0].read_text() for name in ("Ag", "Ni", "Cu"))
    faces = plot("formula", "surface_energy_J_m2", ids=metals.id).series
    assert [series["x"] for series in faces] == [["Ag", "Ni", "Cu"]] * 2


def test_an_arrhenius_fit_gives_the_slope_of_the_logarithm(metals, plot):
    fit = plot("temperature_K", "entropy_J_K_mol", "arrhenius", ids=metals.id).fits[0]
    entropies = outputs(metals, "phonons", "Ag", "entropy_J_K_mol")
    slope, intercept = np.polyfit(1 / np.array([200, 300, 450]), np.log(entropies), 1)
    assert fit["activation_energy"]["value"] == pytest.approx(-slope * 8.617333e-5, rel=1e-5)
    assert fit["prefactor"]["value"] == pytest.approx(math.exp(intercept))
    assert (fit["series"], fit["activation_energy"]["unit"], fit["prefactor"]["unit"]) == (
        "Ag",
        "eV",
        "J/K/mol",
    )


def test_a_curve_within_one_result(metals, plot):
    job = next(result for result in metals.results if result.task == "phonons")
    thermal = job.output["thermal"]
    for x in ("temperatures_K", "temperature_K", "thermal.temperatures_K"):
        [series] = plot(x, "heat_capacity_J_K_mol", ids=job.id).series
        assert series["x"] == list(thermal["temperatures_K"])
        assert series["y"] == list(thermal["heat_capacity_J_K_mol"])


@pytest.mark.parametrize(
    ("x", "y", "fit", "message"),
    [
        ("pressure_GPa", "bulk_modulus_GPa", None, "Name one of: .*eos.bulk_modulus_GPa"),
        ("pressure_GPa", "C11", None, "Did you mean C11_GPa.*There are: "),
        ("pressure_GPa", "eos.C11_GPa", None, "no column 'C11_GPa'"),
        ("pressure_GPa", "formula", None, "no number"),
        ("pressure_GPa", "residuals_eV,C11_GPa", None, "is a list"),
        ("pressure_GPa", None, None, "both x and y"),
        ("pressure_GPa", "C11_GPa", "cubic", "linear, arrhenius"),
        ("pressure_GPa", "C11_GPa", "arrhenius", "needs a temperature"),
        ("formula", "C11_GPa", "linear", "no number"),
    ],
)
def test_what_cannot_be_drawn_is_refused_and_writes_nothing(plot, tmp_path, x, y, fit, message):
    with pytest.raises(InputError, match=message):
        plot(x, y, fit)
    assert not (tmp_path / "plot.svg").exists()


def test_a_fit_needs_three_points_and_an_arrhenius_fit_positive_values(study, metals, plot):
    jobs = [r.id for r in study[1].results if r.step == "elastic" and r.state == "finished"]
    with pytest.raises(InputError, match="2 points"):
        plot("pressure_GPa", "C11_GPa", "linear", ids=jobs[:2])
    files = plot("pressure_GPa", "C11_GPa", "linear", ids=jobs[:5])
    assert [fit["series"] for fit in files.fits] == ["Cu"] and "No fit for C11_GPa of Ag" in files.warnings[0]
    with pytest.raises(InputError, match="positive"):
        plot("temperature_K", "free_energy_kJ_mol", "arrhenius", ids=metals.id)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (173.8123, 0.456, "173.81 ± 0.46 eV"),
        (2.345e-5, 1.2e-6, "2.35e-5 ± 0.12e-5 eV"),
        (0.5, 1e-17, "0.500000 ± 0.000000 eV"),
        (0.0, 0.0, "0.00000 ± 0.00000 eV"),
    ],
)
def test_a_fitted_value_has_the_digits_of_its_error(value, error, text):
    assert str(FittedValue(value * (1 + 1e-9), error, "eV")) == text
