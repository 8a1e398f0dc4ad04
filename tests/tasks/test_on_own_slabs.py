"""Adsorption, vibrations, dynamics, barriers and random alloys on layers and on slabs that are given."""

from collections import Counter

import numpy as np
import pytest
from ase import Atoms, units
from ase.build import add_adsorbate, bulk, fcc100, fcc111
from ase.calculators.emt import EMT
from ase.constraints import FixAtoms
from ase.optimize import BFGS
from ase.thermochemistry import HarmonicThermo, IdealGasThermo
from ase.vibrations import Vibrations
from pytest import approx

from atomatic_wf.calculators.goals import Outcome
from atomatic_wf.calculators.relaxation.search import meet_goal
from atomatic_wf.errors import InputError
from atomatic_wf.physics.dynamics.analysis import Paths
from atomatic_wf.physics.dynamics.slabs import adsorbate_moves
from atomatic_wf.structures.build.layers import build_layer
from atomatic_wf.structures.core.ase_atoms import from_atoms
from atomatic_wf.structures.core.flat import is_free_standing
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.tasks.adsorption.task import Adsorption
from atomatic_wf.tasks.alloys import Sqs
from atomatic_wf.workflow.material import Material

A = 3.5898


def copper_slab(cut=fcc111, size=(2, 2, 3)):
    slab = cut("Cu", size, a=A, vacuum=8, periodic=True)
    slab.set_constraint(FixAtoms(range(size[0] * size[1])))
    return slab


def by_ase(atoms, moving, folder):
    """The relaxed energy, and the quanta of those atoms' modes."""
    atoms.calc = EMT()
    BFGS(atoms, logfile=None).run(1e-4)
    energy, modes = atoms.get_potential_energy(), Vibrations(atoms, moving, name=str(folder))
    if moving:
        modes.run()
    return energy, modes.get_energies() if moving else None


def with_all_of_ases_emt(task, structure):
    """Run a task with ASE's parameters for nitrogen, which are too crude for the product to offer."""

    def measure(geometry):
        atoms = geometry.replace(fixed=None).to_atoms()
        atoms.calc = EMT()
        return Outcome(geometry, atoms.get_potential_energy(), atoms.get_forces(), np.zeros(6))

    running, outcomes = task.run(Material(structure).using({"name": "emt"})), None
    try:
        while True:
            outcomes = [meet_goal(measure, own.structure, own.goal) for own in running.send(outcomes)]
    except StopIteration as end:
        return end.value[1]


def test_the_free_energy_on_a_given_slab_is_that_of_ase(tmp_path):
    task = Adsorption(adsorbate="N", temperature_K=500, pressure_bar=0.1)
    found = with_all_of_ases_emt(task, from_atoms(copper_slab(fcc100)))
    covered, gas = copper_slab(fcc100), Atoms("N2", [[0, 0, 0], [0, 0, 1.1]])
    add_adsorbate(covered, "N", 1.0, "hollow")
    bare = by_ase(copper_slab(fcc100), [], tmp_path)[0]
    energy, quanta = by_ase(covered, [12], tmp_path / "covered")
    of_gas, gas_quanta = by_ase(gas, [0, 1], tmp_path / "gas")
    free = HarmonicThermo(quanta.real, energy).get_helmholtz_energy(500, verbose=False)
    ideal = IdealGasThermo(gas_quanta[-1:].real, "linear", of_gas, gas, 2, 0)
    assert found["adsorption_energy_eV"] == approx(energy - bare - of_gas / 2, abs=0.002)
    expected = free - bare - ideal.get_gibbs_energy(500, 1e4, verbose=False) / 2
    assert found["adsorption_free_energy_eV"] == approx(expected, abs=0.003)
    assert (found["miller"], found["coverage"], found["n_layers"]) == (None, 0.25, 3)
    assert "top" in found["site_energies_eV"] and "top" not in found["site_free_energies_eV"]


def test_a_free_energy_has_an_error_bar(project):
    settings = {"adsorbate": "Ag", "size": 1, "layers": 4, "miller": "100", "temperature_K": 300}
    result = project.run("adsorption", "Cu", settings={f"adsorption.{k}": v for k, v in settings.items()})
    errors = result.results[-1].uncertainties
    assert 0 < errors["adsorption_free_energy_eV"]["numerical"] < 0.02
    free, cold = (errors[f"adsorption_{key}_eV"]["numerical"] for key in ("free_energy", "energy"))
    assert free == approx(cold, rel=0.2)


def test_how_wide_a_given_layer_is_made():
    def setup(structure, **parameters):
        return Adsorption(adsorbate="H", **parameters)._setup(structure)

    graphene = build_layer("C").structure
    assert [site.name for site in setup(graphene).substrate.sites] == ["top", "bridge", "hollow"]
    assert setup(graphene).coverage == approx(1 / 18) and len(setup(graphene, size=2).slab) == 8
    assert len(setup(from_atoms(copper_slab(size=(1, 1, 3)))).slab) == 12
    assert len(setup(from_atoms(copper_slab(size=(3, 3, 3)))).slab) == 27
    with pytest.raises(InputError, match="a slab or layer already"):
        setup(graphene, miller="111")


def test_vibrations_of_an_adsorbate_are_those_of_ase(solve, tmp_path):
    covered = copper_slab()
    add_adsorbate(covered, "Au", 2.0, "fcc")
    found = solve(covered, vibrations={"sites": "adsorbate", "temperature_K": 400})["vibrations"]
    energy, quanta = by_ase(covered, [12], tmp_path)
    assert found["sites"] == [12] and found["frequencies_per_cm"] == approx(
        quanta.real / units.invcm, rel=0.01
    )
    expected = HarmonicThermo(quanta.real, energy).get_helmholtz_energy(400, verbose=False)
    assert found["gibbs_energy_eV"] == approx(expected, abs=1e-3)


def test_which_atoms_vibrate(solve):
    assert solve(copper_slab(size=(1, 1, 3)), vibrations={})["vibrations"]["sites"] == [1, 2]
    floating = solve(fcc111("Cu", (1, 1, 2), a=A, vacuum=8), vibrations={})["vibrations"]
    assert len(floating["frequencies_per_cm"]) == 3 and min(floating["frequencies_per_cm"]) > 30
    with pytest.raises(InputError, match="Use the task phonons"):
        solve(bulk("Cu"), vibrations={})
    with pytest.raises(InputError, match="are fixed"):
        solve(copper_slab(), vibrations={"sites": "all"})


@pytest.mark.parametrize(
    "calculator",
    ["emt", pytest.param({"name": "lammps", "potential": "Cu_mishin1.eam.alloy"}, marks=pytest.mark.lammps)],
)
def test_dynamics_of_a_slab_keeps_its_fixed_atoms(solve, calculator):
    slab = copper_slab(size=(3, 3, 3))
    found = solve(slab, calculator, md={"time_ps": 1.2})["md"]
    last = Structure.from_dict(found["structure"])
    ways = last.scaled_positions - slab.get_scaled_positions()
    moves = np.linalg.norm((ways - np.rint(ways)) @ last.cell, axis=1)
    assert moves[:9].max() < 1e-8 and 0.03 < moves[9:].mean() < 0.5
    assert (found["ensemble"], found["state"], found["n_atoms"]) == ("nvt", "crystal", 27)
    assert found["temperature_K"] == approx(300, rel=0.2)
    assert found["pressure_GPa"] is None and found["volume_per_atom_A3"] is None
    with pytest.raises(InputError, match="ensemble: nvt"):
        solve(slab, md={"ensemble": "npt"})


def test_diffusion_on_a_slab_is_that_in_its_plane():
    cell = from_atoms(fcc111("Cu", (10, 10, 1), vacuum=8))
    steps = np.random.default_rng(0).normal(0, 0.5, (200, 100, 3))  # D = 0.5² / 2 Å²/ps along each axis
    paths = Paths.of(cell, steps.cumsum(axis=0) @ np.linalg.inv(cell.cell), 1.0)
    assert paths.diffusion(paths.mean_squares()).cm2_s == approx(0.125e-4, rel=0.1)


def test_a_hop_between_two_added_sites(project):
    steps = [
        {"task": "structure", "formula": "Cu", "a_A": A},
        {
            "task": "slab",
            "structure": "structure",
            "miller": "100",
            "size": 3,
            "layers": 2,
            "fixed_layers": 1,
        },
        {"id": "here", "task": "add", "structure": "slab", "species": "Cu", "site": "hollow"},
        {"id": "there", "task": "add", "structure": "slab", "species": "Cu", "site": "hollow"}
        | {"neighbour": 1, "vacuum_A": 20},
        {"id": "between", "task": "add", "structure": "slab", "species": "Cu", "site": "bridge"},
        {"task": "neb", "structure": "here", "final": "there", "images": 1},
        {"id": "low", "task": "relax", "structure": "here"},
        {"id": "high", "task": "relax", "structure": "between"},
    ]
    flow = project.submit({"calculator": "emt", "steps": steps}).wait()
    on_bridge = flow["high"].output["energy_eV"] - flow["low"].output["energy_eV"]
    assert flow["neb"].output["barrier_eV"] == approx(on_bridge, abs=0.005)


def test_a_random_layer_keeps_its_lattice():
    layer = build_layer("MoS2").structure
    alloy = Sqs(element="W", fraction=0.5, replacing="Mo").preview(layer).structure
    assert Counter(alloy.symbols) == {"Mo": 18, "W": 18, "S": 72}
    assert alloy.cell == approx(layer.cell * [[6], [6], [1]])
    slab = from_atoms(copper_slab(size=(4, 4, 2)))
    mixed = Sqs(element="Au", fraction=0.25).preview(slab).structure
    assert mixed.formula == "Cu3Au" and np.array_equal(mixed.positions, slab.positions)


def test_a_slab_that_was_cut_keeps_its_lattice_also_in_a_later_flow(project):
    steps = [
        {"task": "structure", "formula": "Cu"},
        {"task": "slab", "structure": "structure", "layers": 3, "size": [2, 2]},
        {"task": "substitute", "structure": "slab", "element": "Pd", "sites": "first middle layer"},
        {"task": "relax", "structure": "substitute"},
    ]
    flow = project.submit({"steps": steps}).wait()
    later = project.submit({"steps": [{"task": "relax", "structure": flow["substitute"].id}]}).wait()
    given = flow["substitute"].stored.structure()
    assert sorted(given.positions[:, 2])[4] == approx(given.positions[given.symbols.index("Pd"), 2])
    for result in flow["relax"], later["relax"]:
        assert result.stored.structure().cell == approx(given.cell) and not result.warnings


def test_a_covered_metal_is_no_sheet_with_a_lattice_of_its_own():
    slab = fcc111("Cu", (1, 1, 2), vacuum=8)
    add_adsorbate(slab, "O", 1.2, "fcc")
    assert not is_free_standing(from_atoms(slab))
    assert is_free_standing(from_atoms(slab[1:])) and is_free_standing(build_layer("MoS2").structure)


def test_a_hop_of_an_adatom_is_told_from_the_drift_of_its_slab():
    slab = copper_slab(size=(3, 3, 3))
    add_adsorbate(slab, "Ag", 2.2, "fcc")
    later = slab.copy()
    later.positions += [0.4, 0.1, 0]
    later.positions[-1] += [-1.5, 0, 0.3]
    later.wrap()
    assert adsorbate_moves(from_atoms(slab), from_atoms(later)) == approx({"Ag": 1.5})
