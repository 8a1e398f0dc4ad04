import pytest
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.filters import FrechetCellFilter
from ase.optimize import BFGS
from ase.units import GPa

from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.references import for_reference
from atomatic_wf.errors import InputError
from atomatic_wf.physics.elements import find_references
from atomatic_wf.structures.build.crystals import build


def enthalpy_by_ase(formula, pressure):
    atoms = build(formula).structure.to_atoms()
    atoms.calc = EMT()
    BFGS(FrechetCellFilter(atoms, scalar_pressure=pressure * GPa), logfile=None).run(fmax=1e-4)
    return (atoms.get_potential_energy() + pressure * GPa * atoms.get_volume()) / len(atoms)


@pytest.mark.parametrize("pressure", [0, 20])
def test_against_plain_ase(solve, pressure):
    alloy, copper, gold = (enthalpy_by_ase(formula, pressure) for formula in ("Cu3Au", "Cu", "Au"))
    output = solve({"formula": "Cu3Au"}, relax={"pressure_GPa": pressure}, formation_energy={})[
        "formation_energy"
    ]
    assert output["formation_energy_per_atom_eV"] == pytest.approx(
        alloy - 0.75 * copper - 0.25 * gold, abs=1e-5
    )
    assert {element: found["phase"] for element, found in output["references"].items()} == {
        "Au": "fcc",
        "Cu": "fcc",
    }


def test_an_element_against_itself_and_other_phases(solve):
    def energy(references):
        values = solve(bulk("Cu", cubic=True), relax={}, formation_energy={"references": references})
        return values["formation_energy"]["formation_energy_per_atom_eV"]

    assert energy({}) == pytest.approx(0, abs=1e-7)
    assert energy({"Cu": "bcc"}) == pytest.approx(energy({"Cu": bulk("Cu", "bcc", a=2.9)}), abs=1e-6)
    assert energy({"Cu": "bcc"}) < -0.01


def test_references_take_the_compounds_cutoffs_and_oxygen_keeps_its_spin():
    calculator, oxide = load_calculator({"name": "espresso", "magnetic": False}), build("MgO").structure
    cutoff = calculator.describe(oxide)["ecutwfc_Ry"]
    magnesium, oxygen = (reference.structure for reference in find_references(["Mg", "O"], {}))
    assert calculator.describe(magnesium)["ecutwfc_Ry"] < cutoff
    assert for_reference(calculator, oxide, magnesium).describe(magnesium)["ecutwfc_Ry"] == cutoff
    assert for_reference(calculator, oxide, oxygen).describe(oxygen)["magnetic"]


@pytest.mark.parametrize(
    "formula, settings, message",
    [
        ("MgO", {"relax.pressure_GPa": 10}, "O2 molecule is no reference"),
        ("SiC", {"calculator.kpoints": [4, 4, 4]}, "kpoints suits one cell"),
        ("CuAu", {"formation_energy.references": {"gold": "fcc"}}, "no element"),
    ],
)
def test_refusals(project, formula, settings, message):
    with pytest.raises(InputError, match=message):
        project.run("formation_energy", formula, settings=settings)


@pytest.mark.dft
@pytest.mark.long
def test_a_hydride_runs_through_pw_x(project):
    calculator = {
        "name": "espresso",
        "protocol": "fast",
        "ecutwfc": 25,
        "ecutrho": 150,
        "kspacing_per_A": 0.5,
    }
    result = project.run("formation_energy", "LiH", calculator=calculator)["formation_energy"]
    assert result.output["formation_energy_per_atom_eV"] == pytest.approx(-0.47, abs=0.1)
    assert result.output["references"]["H"]["method"]["kpoints"] == [1, 1, 1]
    assert result.output["references"]["H"]["shift_eV"] > 0
    assert any("too much to correct" in warning for warning in result.warnings)


def test_an_element_with_no_phase_needs_a_reference():
    with pytest.raises(InputError, match="No reference phase is built in for Pu"):
        find_references(["Pu"], {})
