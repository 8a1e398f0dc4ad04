"""A method outside its range says so, and energies that do not compare never look as if they did."""

import pytest
from ase.build import bulk
from pytest import approx

from atomatic_wf import InputError
from atomatic_wf.engine import FlowStatus, JobStatus
from atomatic_wf.present import progress
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.structures.core.bonding import loosely_bound_parts
from atomatic_wf.structures.core.materials import USUAL_PROTOTYPE
from atomatic_wf.workflow.stored_step import StoredStep

TINY = {"name": "espresso", "protocol": "fast", "kspacing_per_A": 0.7, "ecutwfc": 14, "ecutrho": 70}


def said(result, words):
    return any(words in warning for warning in result["warnings"])


def planned_warnings(project, formula, calculator):
    steps = [{"task": "structure", "formula": formula}, {"task": "relax", "structure": "structure"}]
    return " ".join(
        project.plan({"calculator": calculator, "steps": steps}).to_dict()["steps"][-1]["warnings"]
    )


def test_energy_differences_by_emt_warn(project):
    sign = "even the sign"
    phases = project.run("relax", "Cu", settings={"structure.prototype": ["fcc", "bcc"]}).results[2:]
    assert all(sign in result.warnings[0] for result in phases)
    fcc, bcc = (
        project.run("relax", "Ag", settings={"structure.prototype": p})["relax"] for p in ("fcc", "bcc")
    )
    assert fcc.warnings == []
    assert (
        sign in project.calculate(f"{bcc.id}.energy_per_atom_eV - {fcc.id}.energy_per_atom_eV")["warnings"][0]
    )


def test_moments_that_are_ignored_warn(solve):
    nickel = bulk("Ni", cubic=True)
    assert solve(nickel, relax={})["relax"]["warnings"] == []
    nickel.set_initial_magnetic_moments([1, 1, -1, -1])
    assert said(solve(nickel, relax={})["relax"], "EMT ignores magnetic moments")


def test_which_crystals_need_dispersion():
    loose = {formula for formula in USUAL_PROTOTYPE if loosely_bound_parts(build(formula).structure)}
    layers = {"MoS2", "MoSe2", "WS2", "WSe2", "Bi2Te3", "Bi2Se3", "As", "P"}
    assert {"MoS2", "Ar", "S"} <= loose <= {*layers, "S", "Se", "I", "Br", "He", "Ne", "Ar", "Kr", "Xe"}
    assert loosely_bound_parts(build("graphite").structure) == "layers"


@pytest.mark.dft
def test_warnings_known_at_planning(project, cli):
    assert "dispersion" in planned_warnings(project, "MoS2", {"name": "dft", "dispersion": "none"})
    assert planned_warnings(project, "MoS2", {"name": "dft", "vdw_corr": "dft-d3"}) == ""
    assert "made with PBE" in planned_warnings(project, "Si", {"name": "dft", "input_dft": "pbesol"})
    assert planned_warnings(project, "Si", {"name": "dft", "input_dft": "PBE"}) == ""
    assert "Warning: Mn is known to have opposite moments" in cli("run", "relax", "Mn", "--dry-run").stdout


def test_a_crystal_that_cannot_hold_the_tension(project):
    for prototype in ("fcc", "hcp"):
        settings = {"relax.pressure_GPa": -30, "structure.prototype": prototype}
        error = project.run("relax", "Cu", settings=settings)["relax"].error
        assert "cannot hold" in error and "max_steps" not in error


def test_a_search_that_stalls_says_so(project):
    error = project.run("relax", "Cu", settings={"structure.prototype": "hcp", "relax.max_stress_GPa": 1e-20})
    assert "stalled" in error["relax"].error and "Raise max_steps" not in error["relax"].error


def test_the_methods_give_the_criterion(project):
    from atomatic_wf.present.methods import methods_of

    text = methods_of(project.run("relax", "Cu").stored.results).text
    assert "at most 1e-05 eV/Å" in text and "at most 0.0001 GPa" in text


def test_an_unknown_prototype_lists_all():
    with pytest.raises(InputError, match="spinel"):
        build("Cu", "zzzzzz")


def test_a_reference_may_be_a_file_a_step_or_a_job(project, tmp_path):
    bulk("Au", "hcp", a=2.87).write(tmp_path / "gold.cif")
    stored = project.run("relax", "Au", settings={"structure.prototype": "hcp"})["relax"].id
    steps = [
        {"task": "structure", "formula": "Cu3Au"},
        {"task": "relax", "structure": "structure"},
        *(
            {"id": f"by{n}", "task": "formation_energy", "structure": "relax", "references": {"Au": given}}
            for n, given in enumerate(["hcp", str(tmp_path / "gold.cif"), "gold", stored])
        ),
        {"id": "gold", "task": "structure", "formula": "Au", "prototype": "hcp"},
        {"id": "unused", "task": "formation_energy", "structure": "relax", "references": {"Fe": "fcc"}},
    ]
    flow = project.submit({"steps": steps}).wait()
    energies = [
        flow[step].output["formation_energy_per_atom_eV"] for step in ("by0", "by1", "by2", "by3", "unused")
    ]
    assert energies[:4] == approx([energies[0]] * 4, abs=1e-7) and abs(energies[4] - energies[0]) > 1e-6
    assert "Fe under references is not used" in flow["unused"].warnings[0]


@pytest.mark.dft
def test_under_pressure_the_enthalpy_is_shown(project, cli):
    flow = project.run("relax", "Cu", settings={"relax.pressure_GPa": [0, 12]})
    ambient, pressed = flow.results[1:]
    assert (
        next(iter(pressed.summary)) == "enthalpy_per_atom_eV"
        and "enthalpy_per_atom_eV" not in ambient.summary
    )
    assert "H = " in cli("show", flow.id, "--project", project.path).stdout


def test_advice_for_a_relaxed_cell_is_not_to_relax(project):
    steps = [{"task": "structure", "formula": "Au"}, {"task": "relax", "structure": "structure"}]
    steps += [
        {"task": "eos", "structure": "relax"},
        {"task": "elastic", "structure": "relax", "strain": 0.05},
    ]
    steps[2] |= {"volume_step": 0.1, "n_volumes": 11}
    warning = project.submit({"steps": steps}).wait()["eos"].warnings[-1]
    assert "volume_step" in warning and "relax it" not in warning.lower()


@pytest.mark.dft
@pytest.mark.long
def test_a_range_of_pressures_has_one_mesh_and_unlike_settings_show(project, cli):
    # At this spacing, silicon's mesh goes from 3 to 4 points within the range.
    rough = TINY | {"kspacing_per_A": 0.67}
    flow = project.run("relax", "Si", calculator=rough, settings={"relax.pressure_GPa": [0, 4]})
    low, high = flow.results[1:]
    assert low.output["method"]["kpoints"] == high.output["method"]["kpoints"] == [4, 4, 4]
    assert low.output["energy_per_atom_eV"] < high.output["energy_per_atom_eV"]
    assert not [column for column in flow.table() if column.startswith("calculator.")]

    alone = project.run("relax", "Si", calculator=rough)["relax"]
    assert (
        "unlike k-meshes" in project.calculate(f"{alone.id}.energy_eV - {high.id}.energy_eV")["warnings"][-1]
    )
    other = project.run("relax", "Si", calculator=rough | {"input_dft": "pbesol"})["relax"]
    table = project.table(where=["task=relax"]).set_index("job_id")
    assert table.loc[other.id, "calculator.input_dft"] == "pbesol"
    assert table.loc[[alone.id, low.id], "calculator.mesh"].tolist() == ["3×3×3", "4×4×4"]
    assert "pbesol" in cli("table", alone.id, other.id, "--project", project.path).stdout


@pytest.mark.dft
@pytest.mark.long
def test_relax_finds_the_energys_minimum_in_spite_of_pulay_stress(solve):
    found = solve({"formula": "Al"}, TINY | {"kspacing_per_A": 0.25, "ecutwfc": 10}, relax={}, eos={})
    assert abs(found["relax"]["pulay_stress_GPa"]) > 0.004 * found["eos"]["bulk_modulus_GPa"]
    assert found["relax"]["volume_per_atom_A3"] == approx(found["eos"]["volume_per_atom_A3"], rel=2e-3)


@pytest.mark.mlip
class TestSevenNet:
    @pytest.mark.parametrize(("formula", "group"), [("FeS2", "Pa-3"), ("Fe2O3", "R-3c")])
    def test_it_keeps_the_centre_of_inversion(self, solve, formula, group):
        assert solve({"formula": formula}, "sevennet", relax={})["relax"]["space_group"] == group

    @pytest.mark.parametrize(("formula", "measured"), [("NiO", -1.24), ("Fe2O3", -1.71)])
    def test_oxides_that_it_learned_with_a_hubbard_u(self, solve, formula, measured):
        found = solve({"formula": formula}, "sevennet", relax={}, formation_energy={})["formation_energy"]
        assert found["formation_energy_per_atom_eV"] == approx(measured, abs=0.3)
        assert "Wang" in found["references"]["O"]["shifted_by"] and not found["warnings"]

    def test_compression(self, solve):
        for pressure, is_beyond in ((0.5, False), (100, True)):
            relaxed = solve({"formula": "Na"}, "sevennet", relax={"pressure_GPa": pressure})["relax"]
            assert said(relaxed, "compressed to less than") == is_beyond

    def test_graphite(self, solve):
        plain = {"name": "sevennet", "dispersion": "none"}
        elastic = solve({"formula": "graphite"}, plain, relax={}, elastic={})["elastic"]
        assert said(elastic, "dispersion") and said(elastic, "bounds that lie far apart")

    @pytest.mark.parametrize("formula", ["Cu", "Fe", "Mg", "Si", "MgO", "GaN", "NaCl"])
    def test_textbook_crystals_have_no_warning(self, solve, formula):
        assert solve({"formula": formula}, "sevennet", relax={}, elastic={})["elastic"]["warnings"] == []

    def test_interpolated_imaginary_modes_decide_nothing(self, solve):
        found = solve({"formula": "GaN"}, "sevennet", relax={}, phonons={"supercell": [3, 3, 2]})["phonons"]
        assert found["stable"] is None and found["heat_capacity_J_K_mol"] > 30
        assert said(found, "undecided") and said(found, "supercell: [")


@pytest.mark.dft
def test_the_estimate_of_a_cost(project):
    """On one core of an AMD EPYC this takes 250 s; `benchmarks/relaxation_cost.py dft` measures it."""
    steps = [{"task": "structure", "formula": "AlN"}, {"task": "relax", "structure": "structure"}]
    steps += [{"task": task, "structure": "relax"} for task in ("eos", "elastic")]
    plan = project.plan({"calculator": {"name": "dft", "protocol": "fast"}, "steps": steps})
    assert 250 / 3 < 3600 * plan.core_hours < 250 * 3


def test_the_time_left_follows_what_was_spent(monkeypatch):
    monkeypatch.setenv("ATOMATIC_CORES", "2")
    steps = {name: StoredStep(name, name, name, n_calculations=4, core_seconds=1200) for name in "ab"}

    def line(state, done, spent):
        first = JobStatus("a", "a", state, None, False, done, done, spent, [])
        second = JobStatus("b", "b", "waiting", None, False, 0, 0, 0, [])
        return progress._describe(FlowStatus("f", "", "running", None, {"a": first, "b": second}), steps)

    assert line("running", 0, 0).endswith("about 20 min left")
    assert line("running", 3, 6).endswith("about 19 min left")  # the cheap ones came first
    assert line("finished", 4, 1200).endswith("about 10 min left")
    assert line("finished", 4, 3600).endswith("about 27 min left")
