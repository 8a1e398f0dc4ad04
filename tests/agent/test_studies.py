"""How the parser reads requests for point defects, electrons, magnetic orders and a check by DFT."""

import csv
from pathlib import Path

import pytest

from atomatic_wf.agent.planners.english.reading import read_request


def read(text):
    return read_request(text, Path.cwd(), lambda word: False)


@pytest.mark.parametrize(
    ("text", "task", "host", "parameters"),
    [
        ("H interstitial in Pd", "defect", "Pd", {"interstitial": "H"}),
        ("Self interstitial formation energy of Cu", "defect", "Cu", {"interstitial": "self"}),
        (
            "Binding energy of an Au solute to a vacancy in Cu",
            "defect",
            "Cu",
            {"solute": "Au", "bind": "vacancy"},
        ),
        ("Formation energy of the +2 O vacancy in ZnO", "vacancy", "ZnO", {"charge_e": "+2", "element": "O"}),
        ("Formation energy of the -1 vacancy in Si", "vacancy", "Si", {"charge_e": "-1"}),
        ("O vacancy formation energy in MgO", "vacancy", "MgO", {"element": "O"}),
        ("Transition levels of the O vacancy in MgO", "vacancy", "MgO", {"element": "O", "charge_e": "all"}),
        ("Effective masses of GaAs", "bands", "GaAs", {"masses": "true"}),
        ("Voltage of LiFePO4. The MLIP is fine.", "reaction", "LiFePO4", {"per": "ion"}),
        ("Plot the bands of GaAs", "bands", "GaAs", {}),
        ("Voltage of LiCoO2 vs Li/Li+", "reaction", "LiCoO2", {"per": "ion"}),
        ("Voltage of NaCoO2 against sodium metal", "reaction", "NaCoO2", {"per": "ion"}),
        ("Migration barrier of H in Ni", "migration", "Ni", {"interstitial": "H"}),
        ("Magnetic ground state of FeRh", "phases", "FeRh", {"relax_each": False}),
    ],
)
def test_every_word_is_read(text, task, host, parameters):
    reading = read(text)
    assert not reading.unread and not reading.obstacles
    assert reading.properties == [(task,)] and reading.parameters_of(task) == parameters
    assert [*map(str, reading.materials)] == [host]


def test_a_crystals_own_atom_is_no_interstitial():
    assert "interstitial" not in read("Migration barrier of Li in LiCoO2").parameters_of("migration")


def test_a_check_by_dft_leaves_the_study_with_its_potential():
    reading = read("Compare the energies of fcc, bcc and hcp Cu with EMT and check it by DFT")
    assert not reading.unread and ("check",) in reading.properties
    assert reading.calculators == ["emt"]


@pytest.mark.parametrize(
    ("text", "last_step"),
    [
        ("Work function of Al(111)", ("surface", "espresso")),
        ("Work function of graphene", ("work_function", "espresso")),
        ("Lattice constant of GaAs with PBEsol", ("relax", "gpaw")),
        ("Charge density of Si, save it to si.cube", ("charges", "gpaw")),
        ("Average Li intercalation voltage of LiCoO2 with DFT", ("reaction", "espresso")),
    ],
)
def test_what_is_submitted(ask, accepted, real_defaults, text, last_step):
    ask(text, "--yes")
    step = accepted[0].steps[-1]
    assert (step.task, step.calculator) == last_step
    assert (step.settings.get("xc") == "pbesol") == ("PBEsol" in text)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("Surface energy of graphene", "needs a bulk crystal"),
        ("Band gap of Si with PBEsol", "never by PBEsol"),
        ("Band gap of rocksalt BaSe, don't relax it", "only estimated"),
    ],
)
def test_what_is_not_submitted(ask, accepted, real_defaults, text, why):
    assert why in ask(text, "--yes").answer and not accepted


@pytest.mark.parametrize(
    ("text", "potential"),
    [
        ("Melting point of copper with the Mishin EAM potential", "{}_mishin1.eam.alloy"),
        ("Phonons of Si by Stillinger-Weber", "{}.sw"),
        ("Phonons of Si with the Tersoff potential mine.tersoff", "mine.tersoff"),
    ],
)
def test_a_potential_by_its_name(text, potential):
    reading = read(text)
    assert not reading.unread and not reading.obstacles
    assert (reading.potential, reading.calculators) == (potential, ["lammps"])


@pytest.mark.lammps
def test_a_named_potential_is_the_materials_own(ask):
    assert "Cu_mishin1.eam.alloy" in ask("Lattice constant of copper with Mishin's potential").answer


def test_stability_against_decomposing_is_a_hull(ask):
    reply = ask("Is Cu3Au stable against decomposing into Cu and CuAu? EMT.")
    assert "Cu3Au" in reply.flows[0]["results"][-1]["output"]["stable_phases"]


def test_numbers_are_plotted_against_pressure(ask):
    reply = ask("Plot the lattice constant of Cu vs pressure, 0 to 20 GPa, with EMT")
    [plot] = reply.files
    assert "against-pressure" in plot and "From the highest" not in reply.answer


def test_a_report_and_a_summary_hold_the_property(ask):
    first = ask("Elastic constants of Cu with EMT, save it as report.html")
    assert "C44" in Path(*first.files).read_text(encoding="utf-8")
    second = ask("Save it as table.csv, compared with experiment", after=first)
    with Path(*second.files).open(encoding="utf-8", newline="") as file:
        rows = {row["quantity"]: row for row in csv.DictReader(file)}
    assert float(rows["C44"]["value"]) == pytest.approx(89.9, abs=0.3) and rows["C44"]["unit"] == "GPa"
    assert float(rows["C44"]["measured"]) == 75.7 and 0 < float(rows["C44"]["uncertainty"]) < 0.1
    assert float(rows["a"]["value"]) == pytest.approx(3.59, abs=0.01)
