"""A potential that the user names is obeyed, and one true thing is said of its error."""

import pytest
from ase.build import bulk

from atomatic_wf.calculators import potential_errors
from atomatic_wf.workflow.documents.shortcut import shortcut_document


@pytest.fixture
def remarks(project):
    """Gives the note and the warning on the calculator, for each step that calculates."""

    def planned(task, material, calculator="emt", **settings):
        settings = {key.replace("__", "."): value for key, value in settings.items()}
        plan = project.plan(shortcut_document(task, [material], calculator, settings))
        assert not any(step.error for step in plan.steps)
        return [(step.calculator_note, step.calculator_warning) for step in plan.steps if step.calculator]

    return planned


def with_solute(host, solute):
    atoms = bulk(host, cubic=True).repeat(2)
    atoms.symbols[0] = solute
    return atoms


def test_a_measured_error_is_the_only_remark_and_stays_with_its_step(project):
    steps = [{"task": "structure", "formula": "Al"}, {"task": "relax", "structure": "structure"}]
    steps += [{"task": "eos", "structure": "relax"}, {"task": "cohesive_energy", "structure": "eos"}]
    flow = project.submit({"calculator": "emt", "steps": steps}).wait()
    modulus = flow["eos"].output["bulk_modulus_GPa"]
    (warning,) = flow["eos"].warnings
    assert f"49 % off for the bulk modulus of Al: it gives {modulus:.1f} GPa, where 77.1 is" in warning
    assert not any("EMT" in note for step in ("relax", "eos") for note in flow[step].notes)
    assert flow["relax"].warnings == flow["cohesive_energy"].warnings == []
    assert "for the cohesive energy of Al" in flow["cohesive_energy"].notes[-1]


def test_a_new_table_changes_no_key(project, monkeypatch):
    def after_relaxing():
        relaxed = project.run("relax", "NiAl", calculator="emt")["relax"]
        flow = project.submit({"steps": [{"task": "static", "structure": relaxed.id}]}).wait()
        return relaxed, flow["static"]

    relaxed, static = after_relaxing()
    assert "off for the lattice constant of NiAl" in relaxed.warnings[0] and not static.cached
    monkeypatch.setitem(potential_errors.QUANTITIES, "lattice", potential_errors.Quantity("lattice", 0.5))
    relaxed, static = after_relaxing()
    assert relaxed.warnings == [] and relaxed.cached and static.cached


@pytest.mark.parametrize(
    ("task", "material", "words"),
    [
        ("stacking_fault", "Cu", "it gives -5.39 mJ/m², where"),
        ("formation_energy", "NiAl", "it gives 0.348 eV/atom, where"),
        ("phonons", "Pt", "THz (L transverse), where 2.9 is measured"),
        ("surface", "Au", "where PBE gives"),
    ],
)
def test_what_is_wrong_comes_with_its_reference(remarks, task, material, words):
    relaxing, (note, warning) = remarks(task, material)
    assert words in warning and note is None and relaxing[0] is None


def test_another_crystal_gets_the_typical_error_of_that_quantity(remarks):
    ((note, warning),) = remarks("relax", "Cu", structure__prototype="bcc")
    assert note.startswith("For the lattice constant of") and "at worst 5 %" in note and warning is None
    note, warning = remarks("vacancy", "Cu3Au")[-1]
    assert "vacancy energy of 7 fcc metals, EMT was typically" in note and warning is None


def test_no_error_is_quoted_beside_a_number_that_it_does_not_bear_on(remarks):
    for planned in (
        remarks("static", "Al"),
        remarks("md", "Al"),
        remarks("relax", "NiAl", relax__cell=False),
    ):
        note, warning = planned[-1]
        assert "%" not in note and warning is None


def test_under_pressure_the_volume_is_what_counts(remarks, project):
    assert "off for the volume at 50 GPa of Al" in remarks("relax", "Al", relax__pressure_GPa=10)[0][1]
    assert (
        project.run("relax", "Au", calculator="emt", settings={"relax.pressure_GPa": 50})["relax"].warnings
        == []
    )


def test_a_solute_is_not_taken_for_a_phase(project):
    solute, host = (
        project.run("relax", atoms, calculator="emt")["relax"] for atoms in (with_solute("Cu", "Ag"), "Cu")
    )
    difference = project.calculate(f"{solute.id}.energy_per_atom_eV - {host.id}.energy_per_atom_eV")
    assert not any("even the sign" in warning for warning in difference["warnings"])


@pytest.mark.usefixtures("real_defaults")
def test_a_default_has_only_its_reason(remarks):
    for note, warning in remarks("qha", "Pt", calculator="quick"):
        assert "EMT was chosen" in note and warning is None


@pytest.mark.mlip
class TestSevenNet:
    def test_adsorption_warns_of_the_ranking(self, remarks):
        def warning(metal, adsorbate, calculator="sevennet"):
            relaxing, (note, warning) = remarks(
                "adsorption", metal, calculator, adsorption__adsorbate=adsorbate
            )
            assert "ranking of metals" in warning and note is None and relaxing == (None, None)
            return warning

        assert "for H on (111) of Pt it gives" in warning("Pt", "H")
        assert "cases it was typically" in warning("Ag", "O")
        assert "half an eV" in warning("Pt", "H", {"name": "sevennet", "model": "7net-0"})

    def test_atoms_beyond_its_reach_are_a_warning(self, project):
        for formula, is_beyond in (("Cs", True), ("K", False)):
            plan = project.plan(shortcut_document("relax", [formula], "sevennet", {}))
            assert any("beyond SevenNet's reach" in text for text in plan.steps[-1].warnings) == is_beyond

    def test_a_molecule_hears_nothing_of_crystals(self, remarks):
        for note, warning in remarks("vibrations", "H2O", "sevennet"):
            assert "%" not in (note or "") and warning is None
