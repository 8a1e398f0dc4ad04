"""Settings that cannot hold, and flows that could answer nothing, are refused before anything is stored."""

import pytest
from ase.build import bulk, molecule
from pytest import approx

from atomatic_wf.calculators.espresso.hybrids import is_hybrid
from atomatic_wf.calculators.methods import survey_method
from atomatic_wf.errors import InputError
from atomatic_wf.workflow.documents.shortcut import shortcut_document


@pytest.fixture
def plan(project):
    def planned(task, *materials, calculator="dft", settings=None, **pw_parameters):
        chosen = {"name": calculator, **pw_parameters}
        return project.plan(shortcut_document(task, list(materials), chosen, settings))

    return planned


@pytest.mark.parametrize("name", ["PBE0", "hse", "B3LYP", "gaupbe", "hf", "vdw-df-cx0p", "vdw-df2-ahbr"])
def test_hybrids_are_known_by_name(name):
    assert is_hybrid({"input_dft": name})


@pytest.mark.parametrize("name", ["pbe", "pbesol", "blyp", "vdw-df-c09", "vdw-df2-b86r", "rvv10", "scan"])
def test_other_functionals_are_no_hybrids(name):
    assert not is_hybrid({"input_dft": name})


@pytest.mark.parametrize(("task", "material"), [("relax", "CO"), ("phonons", "Si"), ("eos", "MgO")])
def test_forces_of_a_hybrid_on_ultrasoft_files(plan, task, material):
    with pytest.raises(InputError, match="no forces or stress for a hybrid"):
        plan(task, material, input_dft="pbe0")


def test_an_adsorbate_can_take_a_hybrids_forces_away(plan):
    assert plan("relax", "Pd", input_dft="hse").steps[-1].error is None  # its file is norm-conserving
    with pytest.raises(InputError, match="PAW file of O"):
        plan("adsorption", "Pd", input_dft="hse", settings={"adsorption.adsorbate": "O"})


@pytest.mark.dft
@pytest.mark.long
@pytest.mark.slow
def test_a_hybrid_gives_an_energy_and_no_forces(project):
    hybrid = {"name": "dft", "input_dft": "hse", "kpoints": [1, 1, 1], "ecutwfc": 15}
    result = project.run("static", "Si", calculator=hybrid)["static"]
    assert result.output["energy_eV"] < 0
    assert result.output["forces_eV_A"] is result.output["pressure_GPa"] is None
    assert "forces" not in result.atoms.calc.results


@pytest.mark.dft
def test_a_hybrid_that_has_not_converged_gives_no_energy(project):
    hybrid = {"name": "dft", "input_dft": "hse", "kpoints": [1, 1, 1], "ecutwfc": 15, "exx_maxstep": 2}
    result = project.run("static", "Ne", calculator=hybrid | {"conv_thr": 1e-12})["static"]
    assert "exact exchange did not converge" in result.error


def test_the_survey_of_a_hybrid_has_no_exact_exchange(plan):
    step = plan("static", "Si", input_dft="hse").steps[-1]
    assert not is_hybrid(survey_method(step.last_calculator, step.atoms)["parameters"])


@pytest.mark.dft
def test_a_functional_that_pw_x_lacks_fails_with_its_reason(project):
    result = project.run("static", "Si", calculator={"name": "dft", "input_dft": "scan"})["static"]
    assert "libxc needed for this functional" in result.error


@pytest.mark.parametrize("task", ["phonons", "vacancy", "surface", "md"])
@pytest.mark.parametrize("value", [{"tot_magnetization": 2.2}, {"tot_charge": 1}, {"nbnd": 20}, {"nr1": 30}])
def test_a_value_for_one_cell_in_supercells(plan, task, value):
    with pytest.raises(InputError, match=f"{next(iter(value))} is a value for the primitive cell"):
        plan(task, "Fe", **value)


def test_a_total_moment_that_could_be_for_either_cell(plan):
    with pytest.raises(InputError, match="these 2 atoms, or for the primitive cell of 1"):
        plan("relax", bulk("Fe", cubic=True), tot_magnetization=4.4)
    assert plan("relax", "Fe", tot_magnetization=2.2).steps[-1].error is None


@pytest.mark.parametrize(
    ("costly", "factor"), [({"input_dft": "hse"}, 100), ({"nbnd": 400}, 30), ({"nr1": 200, "nr2": 200}, 5)]
)
def test_the_estimate_counts_hybrids_bands_and_grids(plan, costly, factor):
    assert plan("static", "Si", **costly).core_hours > factor * plan("static", "Si").core_hours


def test_an_adsorbate_that_no_branch_can_describe(plan):
    with pytest.raises(InputError, match="EMT cannot describe S"):
        plan("adsorption", "Cu", "Pt", calculator="emt", settings={"adsorption.adsorbate": "S"})


def test_unknown_formulas_are_refused_unless_another_goes_ahead(plan):
    with pytest.raises(InputError, match=r"(?s)'Xx' is not a known.*'Qq' is not a known"):
        plan("eos", "Xx", "Qq", calculator="emt")
    assert plan("eos", "Xx", "Au", calculator="emt").steps[-1].atoms is not None


def test_a_comparison_names_why_it_lacks_a_candidate(plan):
    orders = {"structure.magnetic_order": ["ferromagnetic", "antiferromagnetic"]}
    with pytest.raises(InputError, match=r"^step 'structure': .*antiferromagnetic order"):
        plan("phases", "FeCo", settings=orders)


def test_a_molecule_in_a_box_keeps_its_box(solve):
    dimer = molecule("H2", cell=[12, 12, 12], pbc=True)
    dimer.symbols, dimer.positions = "Cu2", [[0, 0, 0], [0, 0, 2.4]]
    relaxed = solve(dimer, relax={})["relax"]
    assert relaxed["residual_stress_GPa"] is None
    assert relaxed["nearest_neighbour_A"] == approx(2.17, abs=0.01)
