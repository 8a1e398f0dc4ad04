"""Formation energies and hulls whose elements are brought onto the scale of their compounds."""

import numpy as np
import pytest
from ase import Atoms
from ase.spacegroup import crystal
from pytest import approx

from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.anions import anion_shifts
from atomatic_wf.calculators.espresso.calculator import Espresso
from atomatic_wf.calculators.espresso.corrections import METAL_SHIFTS, MOLECULE_SHIFTS, USUAL_U_EV
from atomatic_wf.calculators.goals import Gap, Goal, Outcome
from atomatic_wf.errors import InputError
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.structures.core.ase_atoms import from_atoms
from atomatic_wf.structures.core.magnetic_orders import with_order
from atomatic_wf.tasks.formation_energy import FormationEnergy
from atomatic_wf.tasks.hull.task import Hull

ENERGIES = {"Ni": -5.0, "Al": -4.0, "O2": -5.0, "NiO": -6.0, "NiAl": -5.0}  # eV/atom
U_COSTS = 0.5  # eV/atom, in any phase that a U acts on


def boxed(symbols, *heights):
    return Atoms(symbols, [(0, 0, z) for z in heights], cell=[5, 5, 12], pbc=True)


@pytest.mark.parametrize(
    ("atoms", "shares"),
    [
        (build("LiFePO4").structure.to_atoms(), {"O": 1}),
        (build("GaN").structure.to_atoms(), {"N": 1}),
        (build("SiO2").structure.to_atoms(), {"O": 1}),
        (build("NaH").structure.to_atoms(), {"H": 1}),
        (boxed("LiOH", 0, 1.9, 2.87), {"O": 1}),
        (boxed("NaONO", 0, 2.3, 3.55, 4.8), {"O": 1}),
        (boxed("LiOOLi", 0, 1.9, 3.45, 5.35), {"O": 0.5}),
        (boxed("KOO", 0, 2.7, 4.04), {"O": 0.25}),
        (boxed("OCO", 0, 1.17, 2.34), {}),
        (
            crystal("LaOF", [(0, 0, 0), (0.25,) * 3, (0.75,) * 3], spacegroup=216, cellpar=5.75),
            {"O": 1, "F": 1},
        ),
    ],
    ids=lambda value: value.get_chemical_formula() if isinstance(value, Atoms) else "",
)
def test_only_anions_are_shifted(atoms, shares):
    assert anion_shifts(from_atoms(atoms), dict.fromkeys(MOLECULE_SHIFTS, 1.0)) == shares


def test_the_fitted_shifts_hold_only_for_the_settings_of_the_fit():
    def shifts(**settings):
        return load_calculator({"name": "espresso", **settings}).reference_shifts(build("NiO").structure)

    usual_U = {"Ni-3d": USUAL_U_EV["Ni"]}
    assert shifts(hubbard_U_eV=usual_U).keys() == {"Ni", "O"}
    assert shifts(hubbard_U_eV={"Ni-3d": 3}).keys() == shifts().keys() == {"O"}
    assert shifts(hubbard_U_eV=usual_U, input_dft="pbesol") == {}


@pytest.fixture
def known_energies(monkeypatch):
    """In place of pw.x, so that the bookkeeping can be checked to the last digit."""

    def compute(structure, method, goal):
        per_atom = ENERGIES[structure.formula] + (U_COSTS if method["hubbard_U_eV"] else 0)
        gap = Gap(3.0) if "O" in structure.elements else Gap(is_metal=True)
        return Outcome(structure, per_atom * len(structure), 0 * structure.positions, np.zeros(6), gap)

    monkeypatch.setattr(Espresso, "compute", staticmethod(compute))
    monkeypatch.setattr(Espresso, "has_pulay_stress", lambda self, structure: False)


NIO_CORRECTED = -6.0 + U_COSTS + 5.0 - (METAL_SHIFTS["Ni"] + MOLECULE_SHIFTS["O"]) / 2


@pytest.mark.dft
def test_an_oxide_with_a_u_is_set_against_its_plain_metal(solve, known_energies):
    found = solve({"formula": "NiO"}, "dft", relax={}, formation_energy={})["formation_energy"]
    assert found["formation_energy_per_atom_eV"] == approx(NIO_CORRECTED) and not found["warnings"]
    assert found["method"]["hubbard_U_eV"] and not found["references"]["Ni"]["method"]["hubbard_U_eV"]
    assert f"O by {MOLECULE_SHIFTS['O']:+g} eV" in FormationEnergy.methods_text([found])
    assert "ortho-atomic" in Espresso.methods_text([found["method"]])

    plain = solve({"formula": "NiO"}, "dft", relax={}, formation_energy={"corrections": False})
    assert plain["formation_energy"]["formation_energy_per_atom_eV"] == approx(-1 + U_COSTS / 2)
    assert "same Hubbard U" in plain["formation_energy"]["warnings"][0]


@pytest.mark.dft
def test_a_hull_agrees_with_the_formation_energies(project, known_energies):
    from jobflow import run_locally

    steps = [
        {"task": "structure", "formula": ["NiAl", "NiO"]},
        {"task": "relax", "structure": "structure"},
        {"task": "hull", "candidates": "relax"},
    ]
    flow = project.plan({"calculator": "dft", "steps": steps}).to_jobflow()
    responses = run_locally(flow, log=False, raise_immediately=True)[flow.jobs[-1].uuid]
    hull = responses[max(responses)].output
    entries = {entry["formula"]: entry for entry in hull["entries"]}
    assert entries["NiO"]["formation_energy_per_atom_eV"] == approx(NIO_CORRECTED)
    assert entries["NiAl"]["formation_energy_per_atom_eV"] == approx(-0.5)
    assert [formula for formula, entry in entries.items() if entry["method"]["hubbard_U_eV"]] == ["NiO"]
    assert hull["shifts_eV"].keys() == {"Ni", "O"} and not hull["warnings"]
    assert "Ni by +" in Hull.methods_text([hull])


@pytest.mark.dft
def test_a_shell_that_the_file_lacks_is_refused_in_the_plan(project):
    Espresso(name="espresso").prepare({"Ni", "O"})
    with pytest.raises(InputError, match=r"no orbital for Ni-4d\. It has 3s, 3p, 3d"):
        project.run("relax", "NiO", calculator={"name": "dft", "hubbard_U_eV": {"Ni-4d": 5}})


@pytest.mark.dft
@pytest.mark.long
def test_a_u_on_the_4f_shell_of_cerium_runs():
    coarse = {"kpoints": [2, 2, 2], "ecutwfc": 35}
    calculator = load_calculator({"name": "espresso", "hubbard_U_eV": {"Ce-4f": 5}, **coarse})
    oxide = build("CeO2").structure
    found = Espresso.compute(oxide, calculator.method(oxide, Gap(2.0)), Goal())
    assert 2.0 < found.gap.eV < 3.2 and not found.warnings  # from O 2p to Ce 4f; about 3 eV is measured


@pytest.mark.dft
@pytest.mark.long
def test_nickel_oxide_is_an_antiferromagnetic_insulator_by_default(project):
    found = project.run("bands", "NiO")["bands"]
    moments = sorted(found.output["site_moments_muB"])
    assert found.output["gap_eV"] > 2.5 and not found.warnings
    assert -moments[0] == approx(moments[-1], abs=0.01) and moments[-1] > 1.5


@pytest.mark.long
@pytest.mark.parametrize(
    "calculator", [pytest.param("dft", marks=pytest.mark.dft), pytest.param("mlip", marks=pytest.mark.mlip)]
)
def test_graphite_has_its_measured_spacing_by_default(project, calculator):
    relaxed = project.run("relax", "graphite", calculator=calculator)["relax"]
    assert relaxed.output["lattice_A"][2] / 2 == approx(3.355, abs=0.1) and not relaxed.warnings


@pytest.mark.dft
@pytest.mark.long
def test_cobalt_oxide_leaves_the_metallic_state_that_pw_x_first_finds():
    settings = {"kpoints": [2, 2, 2], "ecutwfc": 30, "conv_thr": 1e-5, "hubbard_U_eV": {"Co-3d": 6.7}}
    oxide = with_order(build("CoO"), "antiferromagnetic").structure
    found = Espresso.compute(
        oxide, load_calculator({"name": "espresso", **settings}).method(oxide, Gap(2.0)), Goal()
    )
    assert found.attempts[0]["remedy"] == "whole occupations"
    assert found.gap.eV > 1.5 and not found.warnings


@pytest.mark.dft
def test_a_metal_with_no_fitted_shift_keeps_its_u_and_says_so(solve, known_energies, monkeypatch):
    monkeypatch.delitem(METAL_SHIFTS, "Ni")
    found = solve({"formula": "NiO"}, "dft", relax={}, formation_energy={})["formation_energy"]
    assert found["references"]["Ni"]["method"]["hubbard_U_eV"] and "shift_eV" not in found["references"]["Ni"]
    assert "no fitted correction" in found["warnings"][0]
