"""Reactions balance themselves, and give what the same arithmetic by hand gives."""

from pathlib import Path

import pytest
import yaml
from ase import Atoms
from ase.build import add_adsorbate, bulk, fcc111, molecule
from ase.calculators.emt import EMT
from ase.spacegroup import crystal
from pytest import approx

from atomatic_wf import InputError
from atomatic_wf.calculators.emt import Emt
from atomatic_wf.calculators.materials_project import shifts_of_anions, shifts_of_metals
from atomatic_wf.calculators.references import ShiftsReferences
from atomatic_wf.structures.core.ase_atoms import from_atoms
from atomatic_wf.structures.core.formula import count_atoms
from atomatic_wf.tasks.reaction.balancing import Reagent, balance
from atomatic_wf.tasks.reaction.basis import may_move_ions
from atomatic_wf.tasks.reaction.corrections import shifts_of_members

WORKFLOWS = Path(__file__).parents[2] / "workflows"


def balanced(equation, per=None):
    left, right = (side.split() for side in equation.split(">"))
    species = [
        Reagent(name, count_atoms(name), sign) for sign, side in ((-1, left), (1, right)) for name in side
    ]
    found = balance(species, per)
    scale = found.cells[len(left)]
    return [amount / scale for amount in found.cells], {k: n / scale for k, n in found.added.items()}


@pytest.mark.parametrize(
    "equation, per, cells, added",
    [
        ("Fe4P4O16 > Li4Fe4P4O16", None, [-1, 1], {"Li": -4}),
        ("Li1Co2O4 > LiCoO2", None, [-0.5, 1], {"Li": -0.5}),
        ("Cu > Cu31Ag", None, [-31, 1], {"Ag": -1}),
        ("Cu32 > Cu31", None, [-31 / 32, 1], {}),
        ("Cu31 Cu31Ag > Cu30Ag Cu32", None, [-1, -1, 1, 1], {}),
        ("Cu CuO > Cu2O", None, [-1, -1, 1], {}),
        ("Pt16 H2 > Pt16H", None, [-1, -0.5, 1], {}),
        ("Mg32O32 > Mg32O31", None, [-1, 1], {"O": 1}),
        ("MgO > Mg32O31", "O", [-32, 1], {"O": 1}),
        ("MgO > Mg32O31", "Mg", [-31, 1], {"Mg": -1}),
    ],
)
def test_balances(equation, per, cells, added):
    assert balanced(equation, per) == (approx(cells), approx(added))


@pytest.mark.parametrize(
    "equation, cause",
    [
        ("Cu > Ag", "no element in common.*1 Ag among the products"),
        ("Fe2O3 > Fe3O4", "either of Fe and O"),
        ("Cu Cu3Au Au > CuAu", "several ways"),
        ("Li2Mn3Ni4O5 > LiMnNiO", "leaves over 1 Li among the reactants"),
    ],
)
def test_what_does_not_balance_in_one_way_is_refused(equation, cause):
    with pytest.raises(InputError, match=cause):
        balanced(equation)


def results(project, steps, **more):
    flow = project.submit({"calculator": "emt", "steps": steps, **more}).wait()
    assert flow.state == "finished", [result.error for result in flow.results]
    return flow


def test_solutes_and_their_binding_to_a_vacancy(project):
    steps = """
- {id: copper, task: structure, formula: Cu}
- {id: pure, task: structure, formula: [Ag, Au]}
- {id: metal, task: relax, structure: pure}
- {id: relaxed, task: relax, structure: copper}
- {id: cube, task: conventional, structure: relaxed}
- {id: host, task: supercell, structure: cube, repeat: [2, 2, 2]}
- {id: put, task: substitute, structure: host, element: [Ag, Au], sites: [0]}
- {id: doped, task: relax, structure: put, cell: false}
- {id: empty, task: remove, structure: host, sites: [1]}
- {id: pair, task: remove, structure: put, sites: [1]}
- {id: added, task: reaction, reactants: relaxed, products: doped, per: atom}
- {id: named, task: reaction, reactants: [metal, host], products: doped}
- {id: binding, task: reaction, reactants: [empty, doped], products: [pair, host]}
- {id: best, task: select, among: named, lowest: energy_eV}
"""
    found = {}
    for result in results(project, yaml.safe_load(steps)).results:
        found.setdefault(result.step, []).append(result)
    copper = found["relaxed"][0].output["energy_per_atom_eV"]
    for metal, doped, added, named in zip(
        *(found[s] for s in ("metal", "doped", "added", "named")), strict=True
    ):
        by_hand = doped.output["energy_eV"] - 31 * copper - metal.output["energy_per_atom_eV"]
        assert (32 * added.output["energy_eV"], named.output["energy_eV"]) == approx(
            (by_hand, by_hand), abs=1e-5
        )
        assert named.output["coefficients"] == approx({"metal": -1, "host": -31 / 32, "doped": 1})
        assert added.formula == doped.formula and not named.warnings
    assert [list(r.output["coefficients"].values()) for r in found["binding"]] == [[-1, -1, 1, 1]] * 2
    assert found["best"][0].output["chosen"] == ["Cu31Au"]


def test_an_area_counts_both_faces_and_a_voltage_the_ions_charge(project):
    slab, crystal = fcc111("Cu", (1, 2, 4), a=3.6, vacuum=8, periodic=True), bulk("Cu", a=3.6)
    steps = [
        {"id": "cut", "task": "structure", "atoms": slab},
        {"id": "whole", "task": "structure", "atoms": crystal},
        {"id": "slab", "task": "static", "structure": "cut"},
        {"id": "bulk", "task": "static", "structure": "whole"},
        {"id": "face", "task": "reaction", "reactants": "bulk", "products": "slab", "per": "area"},
        {"id": "alloy", "task": "structure", "formula": "Ni3Al"},
        {"id": "in", "task": "reaction", "reactants": "nickel", "products": "alloy", "per": "Al"},
        {"id": "out", "task": "reaction", "reactants": "alloy", "products": "nickel", "per": "al"},
        {"id": "nickel", "task": "structure", "formula": "Ni"},
    ]
    flow = results(project, steps)
    slab.calc, crystal.calc = EMT(), EMT()
    excess = slab.get_potential_energy() - 8 * crystal.get_potential_energy()
    assert flow["face"].output["energy_J_m2"] == approx(16.02177 * excess / 2 / slab.cell.area(2), rel=1e-5)
    inward, outward = flow["in"].output, flow["out"].output
    assert inward["energy_eV"] == approx(-outward["energy_eV"]) and inward["equation"] == "3 Ni + Al → Ni3Al"
    assert inward["voltage_V"] == approx(outward["voltage_V"]) == approx(-inward["energy_eV"] / 3)


@pytest.mark.parametrize(
    "second, cause",
    [
        ({"pressure_GPa": 5}, "at 0 and 5 GPa"),
        ({"calculator": {"name": "dft", "protocol": "fast"}}, "unlike methods"),
    ],
)
def test_unlike_cells_are_not_subtracted(project, second, cause):
    steps = [
        {"id": "a", "task": "structure", "formula": "Cu"},
        {"id": "b", "task": "structure", "formula": "Cu3Au"},
        {"id": "metal", "task": "relax", "structure": "a", "calculator": "emt"},
        {"id": "alloy", "task": "relax", "structure": "b", "calculator": "emt"} | second,
        {"task": "reaction", "reactants": "metal", "products": "alloy"},
    ]
    with pytest.raises(InputError, match=cause):
        project.plan({"steps": steps})


@pytest.mark.mlip
def test_the_voltage_of_a_battery(project):
    voltage = project.submit(WORKFLOWS / "battery_voltage.yaml").wait()["voltage"]
    assert voltage.output["voltage_V"] == approx(3.41, abs=0.03) and "voltage_V" in voltage.summary


@pytest.mark.dft
@pytest.mark.long
def test_with_dft_a_defect_and_its_host_share_one_mesh(project):
    steps = """
- {task: structure, formula: Al}
- {id: crystal, task: static, structure: structure}
- {id: cube, task: conventional, structure: structure}
- {id: host, task: supercell, structure: cube, repeat: [2, 2, 1]}
- {id: empty, task: remove, structure: host, sites: [0]}
- {id: defect, task: static, structure: empty}
- {task: reaction, reactants: crystal, products: defect}
"""
    calculator = {"name": "dft", "protocol": "fast", "kspacing_per_A": 0.45, "ecutwfc": 15, "ecutrho": 60}
    reaction = results(project, yaml.safe_load(steps), calculator=calculator)["reaction"]
    names = [job["name"] for job in reaction.lineage()["jobs"]]
    assert "crystal: in the cell of the defect" in names
    assert reaction.output["energy_eV"] == approx(0.7, abs=0.25) and not reaction.warnings


@pytest.mark.slow
def test_the_example_of_solutes(project):
    flow = project.submit(WORKFLOWS / "solute_energy.yaml").wait()
    found = {r.variant["element"]: r.output for r in flow.results if r.step == "solution"}
    assert found["Ag"]["equation"] == "107/108 Cu108 + Ag → Cu107Ag"
    assert found["Ag"]["energy_eV"] > max(found["Au"]["energy_eV"], 0)  # copper takes gold, and not silver


class Shifting(Emt, ShiftsReferences):
    """It has the corrections of SevenNet, and needs no extra."""

    def reference_shifts(self, compound):
        return shifts_of_anions(compound) | shifts_of_metals(compound)


def shifts_of(*members):
    return shifts_of_members(Shifting(name="emt"), [from_atoms(own) for own in members], corrections=True)


@pytest.mark.parametrize("metal, adsorbate", [("Cu", molecule("CO")), ("Ni", "O")])
def test_what_is_adsorbed_takes_no_correction(metal, adsorbate):
    slab = fcc111(metal, (2, 2, 3), vacuum=8)
    add_adsorbate(slab, adsorbate, 2.6 if metal == "Cu" else 1.2, "fcc")
    assert shifts_of(slab) == [{}]


def test_a_molecule_that_is_taken_up_gains_no_correction():
    sites = [(0, 0, 0), (1 / 3, 2 / 3, 0.22), (1 / 3, 2 / 3, 0.42)]
    brucite = crystal("MgOH", sites, spacegroup=164, cellpar=[3.15, 3.15, 4.77, 90, 90, 120])
    oxide, water, oxygen = bulk("MgO", "rocksalt", 4.2), molecule("H2O"), molecule("O2")
    assert shifts_of(oxide, water, brucite) == [{"O": 0.687}] * 3
    assert shifts_of(oxide, water, oxygen) == [{"O": 0.687}, {}, {}]


def test_a_metal_with_dissolved_oxygen_is_no_oxide():
    iron = bulk("Fe", cubic=True).repeat(3)
    assert "Fe" not in shifts_of(iron + Atoms("O", [[1.43, 1.43, 0]]))[0]


def test_compounds_that_only_combine_have_no_voltage():
    hydration = [(-1, ["Ca", "O"]), (-1, ["H", "H", "O"]), (1, ["Ca", "H", "H", "O", "O"])]
    full_cell = [(-1, ["Li", "C"]), (-1, ["Co", "O", "O"]), (1, ["C"]), (1, ["Li", "Co", "O", "O"])]
    assert not may_move_ions(hydration) and may_move_ions(full_cell)
