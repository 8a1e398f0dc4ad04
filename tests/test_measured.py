"""The table of measured values, and the results beside which they stand."""

import csv
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from ase.build import bulk
from pytest import approx

import atomatic_wf.workflow.measured
from atomatic_wf.errors import InputError
from atomatic_wf.results.measured import measured_unasked
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.structures.core.magnetic_orders import with_order
from atomatic_wf.structures.core.materials import CRYSTALS
from atomatic_wf.structures.core.symmetry import space_group
from atomatic_wf.tasks.cohesive_energy import CohesiveEnergy
from atomatic_wf.tasks.eos.task import Eos
from atomatic_wf.units import find_unit
from atomatic_wf.workflow.measured import measured_for_formula, measured_values
from atomatic_wf.workflow.measurements import Measurement

TABLE = Path(atomatic_wf.workflow.measured.__file__).with_name("measured_values.csv")
ROWS = list(csv.DictReader(TABLE.read_text("utf-8").splitlines()))
FORMULAS = sorted({row["formula"] for row in ROWS})


def last_result(project, task, material, **options):
    result = project.run(task, material, **options).results[-1].stored
    assert result.state == "finished", result.error
    return result


def in_its_own_cell(project, atoms):
    return last_result(project, "relax", atoms, calculator="pairs", settings={"relax.cell": False})


def beside(result):
    return {entry.key: entry.value for entry in result.measured}


class TestTheTable:
    def test_every_row_is_complete(self):
        for row in ROWS:
            assert row["source"] and row["phase"] and find_unit(row["key"]), row
            assert row["temperature_K"] or row["note"] or row["key"] == "melting_point_K", row
            tasks = {"formation_energy_eV": "vacancy", "work_function_eV": "surface"}
            assert row["task"] == tasks.get(row["key"], ""), row

    def test_a_phase_has_one_value_for_a_key_and_one_name(self):
        counts = Counter((row["formula"], row["space_group_number"], row["key"]) for row in ROWS)
        assert max(counts.values()) == 1
        groups = {(row["formula"], row["space_group_number"]) for row in ROWS}
        names = {(row["formula"], row["phase"]) for row in ROWS}
        both = {(row["formula"], row["space_group_number"], row["phase"]) for row in ROWS}
        assert len(groups) == len(names) == len(both)

    def test_it_repeats_nothing_of_ase(self):
        for row in ROWS:
            offered = Eos.measurements(row["formula"]) + CohesiveEnergy.measurements(row["formula"])
            taken = [(entry.space_group_number, entry.key) for entry in offered]
            assert (int(row["space_group_number"]), row["key"]) not in taken

    def test_lattice_constants_are_near_those_of_the_built_crystal_of_that_space_group(self):
        for row in ROWS:
            if row["key"] not in ("a_A", "c_A"):
                continue
            lengths = []
            for prototype in CRYSTALS[row["formula"]]:
                group = space_group(build(row["formula"], prototype=prototype).structure)
                if group.number == int(row["space_group_number"]):
                    lengths.append(group.lattice_A[0 if row["key"] == "a_A" else 2])
            tolerance = 0.03 if row["temperature_K"] == "0" else 0.005  # LiH at rest is 2.5 % smaller
            assert approx(float(row["value"]), rel=tolerance) in lengths, row

    def test_cubic_elastic_constants_are_stable_and_fit_the_bulk_modulus(self):
        n_compared = 0
        for formula in FORMULAS:
            cubic = [e for e in measured_for_formula(formula) if (e.space_group_number or 0) >= 195]
            values = {entry.key.removesuffix("_GPa"): entry.value for entry in cubic}
            if "C11" not in values:
                continue
            assert values["C11"] > values["C12"] and values["C44"] > 0, formula
            if "bulk_modulus" in values and formula != "Cr":  # ASE's is a third higher
                modulus = (values["C11"] + 2 * values["C12"]) / 3
                assert modulus == approx(values["bulk_modulus"], rel=0.17), formula
                n_compared += 1
        assert n_compared > 30

    def test_it_wins_over_a_task(self, monkeypatch):
        offers = [Measurement("MgO", "a_A", 9.0, "a task", str(number), number) for number in (225, 221)]
        monkeypatch.setattr(Eos, "measurements", lambda formula: offers)
        found = measured_for_formula.__wrapped__("MgO")
        assert {e.space_group_number: e.value for e in found if e.key == "a_A"} == {225: 4.188, 221: 9.0}


@pytest.mark.parametrize(
    ("expression", "value", "unit"),
    [
        ("measured.GaN.c_A / measured.GaN.a_A", 1.626, ""),
        ("measured.AlNi.formation_energy_per_atom_eV", -0.64, "eV/atom"),
        ("measured.copper.melting_point_K", 1357.77, "K"),
        ("measured.Si.thermal_conductivity_W_m_K", 149, "W/m/K"),
        ("measured.Al.linear_expansion_per_K * 200 K -> %", 0.462, "%"),
        ("measured.diamond.bulk_modulus_GPa", 454.7, "GPa"),
        ("measured.graphite.bulk_modulus_GPa", 55.6, "GPa"),
        ("measured.rutile.c_A", 2.958, "Å"),
        ('measured.TiO2.c_A["anatase"]', 9.514, "Å"),
    ],
)
def test_an_expression_names_one_value(project, expression, value, unit):
    found = project.calculate(expression)
    assert (found["value"], found["unit"]) == (approx(value, rel=1e-3), unit)


@pytest.mark.parametrize(
    ("expression", "why"),
    [("measured.TiO2.a_A", "Several polymorphs.*anatase"), ("measured.graphite.C11_GPa", "There is no")],
)
def test_no_phase_stands_in_for_another(project, expression, why):
    with pytest.raises(InputError, match=why):
        project.calculate(expression)


def test_the_text_gives_the_temperature_where_there_is_one():
    texts = {entry.key: str(entry) for entry in measured_values("gold")}
    assert texts["C44_GPa"].startswith("C44 = 42 GPa at 298 K (fcc; CRC Handbook")
    assert "1.506 J/m² at 0 K (fcc; a polycrystal's mean, extrapolated" in texts["surface_energy_J_m2"]
    assert texts["melting_point_K"].startswith("melting point = 1337 K (fcc;")


class TestBesideAResult:
    @pytest.fixture(autouse=True)
    def pair_potential(self, isolated_settings):
        """It takes any element, and only the structures matter."""
        isolated_settings.write_text(
            '[calculators.pairs]\nfactory = "ase.calculators.morse:MorsePotential"\n'
            'arguments = {epsilon = 0.3, r0 = 2.5, rho0 = 4}\nknows = ["moments"]\n'
        )

    def test_elastic_constants_which_only_the_summary_has(self, project):
        result = last_result(project, "elastic", "Al")
        given = {
            entry["key"]: (entry["value"], entry["temperature_K"]) for entry in result.to_dict()["measured"]
        }
        assert given["C11_GPa"] == (106.75, 298) and given["bulk_modulus_GPa"][1] is None
        assert "C11_GPa" in [entry.key for entry in measured_unasked(result)]  # EMT has half of it

    @pytest.mark.slow
    def test_a_vacancy_and_no_other_task_with_its_key(self, project):
        results = {}
        for task in ("vacancy", "migration"):
            results[task] = last_result(project, task, "Cu", settings={f"{task}.supercell": [2, 2, 2]})
            assert "formation_energy_eV" in results[task].output
        assert beside(results["vacancy"]) == {"formation_energy_eV": 1.06}
        assert beside(results["migration"]) == {}

    @pytest.mark.slow
    def test_expansion_is_not_called_far_off_at_another_temperature(self, project):
        result = last_result(
            project, "qha", "Cu", settings={"qha.temperature_K": 40, "qha.supercell": [3, 3, 3]}
        )
        assert result.output["linear_expansion_per_K"] < 0.5 * beside(result)["linear_expansion_per_K"]
        assert measured_unasked(result) == []

    @pytest.mark.parametrize(("stacking", "expected"), [("AB", {"a_A", "c_A"}), ("ABAC", set())])
    def test_not_a_polytype_of_the_same_space_group(self, project, stacking, expected):
        layers = bulk("Mg", a=3.2, c=5.2).repeat((1, 1, len(stacking) // 2))
        shifts = np.array(["ABC".index(letter) for letter in stacking]) / 3
        layers.set_scaled_positions(np.column_stack([shifts, -shifts, np.arange(len(layers)) / len(layers)]))
        result = in_its_own_cell(project, layers)
        assert result.space_group.number == 194
        assert beside(result).keys() & {"a_A", "c_A"} == expected

    @pytest.mark.parametrize(("order", "expected"), [("antiferromagnetic", 4.177), ("ferromagnetic", None)])
    def test_a_crystal_that_only_its_magnetic_order_has_strained(self, project, order, expected):
        cubic = with_order(build("NiO"), order).structure
        strained = cubic.deformed(np.eye(3) + 0.003 * (1 - np.eye(3)))
        result = in_its_own_cell(project, strained.to_atoms())
        assert result.space_group.number == 166
        assert beside(result).get("a_A") == expected

    @pytest.mark.parametrize("hand", [1, -1])
    def test_either_hand_of_quartz(self, project, hand):
        quartz = build("SiO2").structure.to_atoms()
        quartz.positions *= hand
        assert beside(in_its_own_cell(project, quartz))["c_A"] == 5.4054
