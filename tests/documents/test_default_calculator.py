"""Where no calculator is named, the cheapest is taken that was measured to be right."""

from importlib.util import find_spec

import pytest
from ase import Atoms
from ase.build import bulk
from pytest import approx

from atomatic_wf.calculators.potential_errors import QUANTITIES, misses_for
from atomatic_wf.errors import InputError
from atomatic_wf.workflow.documents.shortcut import shortcut_document
from atomatic_wf.workflow.registry import all_tasks

pytestmark = pytest.mark.usefixtures("real_defaults")


@pytest.fixture
def plan(project):
    def planned(task, *materials, calculator=None, **settings):
        settings = {key.replace("__", "."): value for key, value in settings.items()}
        return project.plan(shortcut_document(task, list(materials), calculator, settings))

    return planned


def calculators(plan):
    return {step.calculator for step in plan.steps} - {None}


@pytest.mark.parametrize(
    ("task", "material"),
    [
        ("eos", "Al"),
        ("formation_energy", "NiAl"),
        ("stacking_fault", "Al"),
        ("stacking_fault", "Cu"),
        ("surface", "Pt"),
        ("surface", "Au"),
        ("phonons", "Pt"),
        ("elastic", "Ni"),
        ("relax", "NiAl"),
        ("relax", "Si"),
        ("bands", "Cu"),
        ("converge", "Cu"),
        ("vibrations", Atoms("Cu2", [[0, 0, 0], [0, 0, 2.2]])),
    ],
)
def test_what_emt_gets_wrong_or_was_not_measured_for_goes_to_dft(plan, task, material):
    planned = plan(task, material)
    assert calculators(planned) == {"espresso"}
    assert sum(note.startswith("DFT was chosen") for note in planned.steps[-1].notes) == 1


def test_gold_stays_with_emt_and_says_why(project):
    result = project.run("eos", "Au")["eos"]
    assert result.calculator == "emt" and result.output["bulk_modulus_GPa"] == approx(173.8, abs=0.5)
    assert result.warnings == [] and len(result.notes) <= 3
    assert "EMT was chosen, as it was measured to be within" in result.notes[-1]


def test_each_material_has_its_own_unless_they_share_an_element(plan):
    by_formula = {step.formula: step.calculator for step in plan("eos", "Au", "Al").steps}
    assert by_formula == {"Au": "emt", "Al": "espresso"}
    assert calculators(plan("relax", "Ni", "NiAl")) == {"espresso"}


@pytest.mark.parametrize(
    "settings",
    [
        {"structure__prototype": ["fcc", "bcc"]},
        {"relax__pressure_GPa": [0, 200]},
        {"relax__pressure_GPa": -5},
    ],
)
def test_one_branch_beyond_what_was_measured_takes_all_to_dft(plan, settings):
    assert calculators(plan("relax", "Cu")) == {"emt"}
    assert calculators(plan("relax", "Cu", **settings)) == {"espresso"}


def test_a_supercell_with_a_defect_counts_as_its_crystal_and_a_slab_does_not(plan):
    holed = bulk("Cu", cubic=True).repeat(2)[1:]
    assert calculators(plan("relax", holed)) == {"emt"}
    holed.center(vacuum=8, axis=2)
    assert calculators(plan("relax", holed, relax__cell=False)) == {"espresso"}


def test_moments_that_a_potential_would_ignore_take_it_to_dft(plan):
    nickel = bulk("Ni", cubic=True)
    nickel.set_initial_magnetic_moments([1, 1, -1, -1])
    assert calculators(plan("relax", nickel)) == {"espresso"}


def test_a_named_calculator_is_obeyed_and_its_error_is_told(plan):
    planned = plan("eos", "Al", calculator="emt")
    assert calculators(planned) == {"emt"} and planned.cost_notice("") is None
    assert "49 % off for the bulk modulus of Al" in planned.steps[-1].all_warnings[-1]


def test_a_stored_default_is_chosen_again_and_a_named_one_is_kept(project):
    def after(job, task):
        return project.plan({"steps": [{"task": task, "structure": job.id}]}).steps[-1]

    by_default, named = (project.run("relax", "Al", calculator=name)["relax"] for name in (None, "emt"))
    assert by_default.calculator == "emt"
    assert after(by_default, "eos").calculator == "espresso"
    assert not any("EMT was chosen" in note for note in after(by_default, "eos").notes)
    assert after(named, "eos").calculator == "emt"


@pytest.mark.lammps
def test_quick_takes_a_potential_file_where_that_is_nearer(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Al_mm.eam.fs").write_text("A file of the user's own, which nobody measured.")
    result = project.run("eos", "Al", calculator="quick")["eos"]
    assert result.calculator == "lammps" and result.output["bulk_modulus_GPa"] == approx(77, rel=0.1)
    project.export(result.flow_id, "again.yaml")
    assert project.submit("again.yaml").wait()["eos"].cached


def test_quick_takes_the_best_cheap_one(plan):
    assert calculators(plan("eos", "Pt", calculator="Quick")) == {"emt"}
    assert plan("eos", "MgO", calculator="quick").steps[-1].settings["protocol"] == "fast"
    with pytest.raises(InputError, match="quick stands alone"):
        plan("eos", "Si", calculator="quick", calculator__protocol="fast")


def test_a_preferred_calculator_is_taken_wherever_it_can_do_the_task(plan, isolated_settings):
    isolated_settings.write_text('preferred_calculator = "emt"')
    assert calculators(plan("surface", "Pt")) == {"emt"}
    assert calculators(plan("bands", "Pt")) == calculators(plan("eos", "Si")) == {"espresso"}


@pytest.mark.lammps
def test_dynamics_takes_the_best_potential_and_its_relaxation_too(plan):
    planned = plan("md", "Al")
    assert calculators(planned) == {"lammps"}
    assert "Al_mm.eam.fs was chosen, as the best that was measured" in planned.steps[-1].notes[-1]


def test_a_costly_default_says_so_with_the_cheap_way(plan):
    notice = plan("surface", "Pt").cost_notice("ask for a quick one")
    assert "off for the surface energies of Pt" in notice and "quick one" in notice
    assert "core-minutes" in notice
    assert plan("eos", "Au").cost_notice("") is None


@pytest.mark.parametrize(
    ("request_", "calculator", "protocol"),
    [
        ("What is the bulk modulus of aluminium?", "espresso", "balanced"),
        ("Can you quickly get the bulk modulus of aluminium?", "espresso", "balanced"),
        ("Give me a quick estimate of the thermal expansion of Pt", "emt", None),
        ("rough phonons of Pt", "emt", None),
        ("quick DFT lattice constant of Cu", "espresso", "fast"),
    ],
)
@pytest.mark.skipif(bool(find_spec("sevenn")), reason="the command would see SevenNet")
@pytest.mark.slow
def test_requests_in_words_get_the_same(cli, request_, calculator, protocol):
    step = cli("ask", request_, "--dry-run", "--json").value["plans"][0]["steps"][-1]
    assert (step["calculator"], step["settings"].get("protocol")) == (calculator, protocol)


def test_every_task_of_ours_says_what_its_default_rests_on():
    for name, task in all_tasks().items():
        if task.calculates and task.__module__.startswith("atomatic_wf"):
            assert task.measured_as or not task.trusts_emt, name
            assert set(task.measured_as) <= set(QUANTITIES)


def test_the_table_holds_what_the_tasks_give(project):
    modulus = project.run("eos", "Al", calculator="emt")["eos"].output["bulk_modulus_GPa"]
    miss = next(m for m in misses_for("Al") if (m.potential, m.quantity) == ("emt", "bulk_modulus"))
    assert miss.error == approx(1 - modulus / 77, abs=0.01)


def test_an_exported_document_names_what_was_chosen(project, tmp_path, monkeypatch):
    flow = project.run("eos", "Au")
    project.export(flow.id, tmp_path / "again.yaml")
    monkeypatch.setenv("ATOMATIC_CALCULATOR", "dft")
    assert calculators(project.plan(flow.document)) == {"espresso"}
    assert calculators(project.plan(tmp_path / "again.yaml")) == {"emt"}


@pytest.mark.parametrize(("task", "material"), [("bands", "NiO"), ("relax", "MoS2"), ("eos", "Al2O3")])
def test_a_textbook_case_has_one_note_on_its_crystal_and_one_on_its_method(plan, task, material):
    step = plan(task, material).steps[-1]
    assert [note.split()[0] for note in step.notes] == ["Built", "DFT"] and not step.all_warnings
