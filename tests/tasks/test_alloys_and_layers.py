from itertools import combinations

import numpy as np
import pytest
from ase.build import bulk, fcc111, graphene, make_supercell
from ase.neighborlist import neighbor_list
from pytest import approx

from atomatic_wf import InputError
from atomatic_wf.structures.build import alloys
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.structures.core.neighbours import reduced_vectors

HALF_GOLD = {"element": "Au", "fraction": 0.5}


def alloy(project, task="sqs", start="Cu", **parameters):
    settings = {f"{task}.{key}": value for key, value in parameters.items()}
    return project.run(task, start, settings=settings).results[-1].atoms


@pytest.mark.slow
def test_a_quasirandom_cell_has_a_random_alloys_neighbours_and_is_always_the_same(project):
    atoms = alloy(project, **HALF_GOLD)
    first, second = neighbor_list("ij", atoms, 3.2)
    assert atoms.get_chemical_formula() == "Au16Cu16"
    assert np.mean(atoms.numbers[first] != atoms.numbers[second]) == approx(0.5, abs=0.011)
    alloys._searched.cache_clear()
    assert alloy(project, **HALF_GOLD) == atoms


@pytest.mark.slow
def test_five_elements_get_a_cell_that_holds_them_at_random(project):
    atoms = alloy(project, start="Ni", fractions=dict.fromkeys(["Co", "Cr", "Fe", "Mn"], 0.2))
    assert atoms.get_chemical_formula() == "Co16Cr16Fe16Mn16Ni16"
    first, second = neighbor_list("ij", atoms, 3.0)
    for one, other in combinations(set(atoms.numbers), 2):
        count = np.sum((atoms.numbers[first] == one) & (atoms.numbers[second] == other))
        assert count == approx(80 * 12 * 0.2**2, rel=0.07)


@pytest.mark.parametrize("host", ["Cu", "W", "Ti"])
@pytest.mark.parametrize("fractions", [[0.2], [0.3], [0.15, 0.35], [1 / 7] * 6, [0.07]])
def test_a_compact_cell_is_found_for_any_fractions(host, fractions):
    cell = alloys.sqs_cell(build(host).structure, None, fractions)
    assert np.rint(np.multiply(fractions, len(cell))) / len(cell) == approx(fractions, abs=5e-4)
    assert len(cell) <= 128
    assert np.linalg.norm(reduced_vectors(cell.cell), axis=1).min() > 0.7 * cell.volume ** (1 / 3)


@pytest.mark.parametrize("task", ["sqs", "substitute"])
def test_fractions_of_zero_and_one_give_the_ends(project, task):
    ends = [alloy(project, task, element="Au", fraction=fraction) for fraction in (0, 1)]
    assert [set(atoms.symbols) for atoms in ends] == [{"Cu"}, {"Au"}]


def test_an_alloys_numbers_are_its_parent_lattices(project):
    steps = [
        {"task": "structure", "formula": "Ag"},
        {"task": "sqs", "structure": "structure", "element": "Au", "fraction": [0, 0.5]},
        {"task": "relax", "structure": "sqs"},
        {"task": "elastic", "structure": "relax"},
    ]
    *_, pure, mixed, pure_elastic, elastic = project.submit({"steps": steps}).wait().results
    for relaxed in (pure, mixed):
        a = (4 * relaxed.output["volume_per_atom_A3"]) ** (1 / 3)
        assert relaxed.summary["parent_lattice_A"] == approx([a] * 3)
    assert pure_elastic.output["parent_constants_GPa"] == approx(pure_elastic.output["constants_GPa"])
    averaged = elastic.output["parent_constants_GPa"]
    assert list(averaged) == ["C11", "C12", "C44"] and elastic.summary["C44_GPa"] == averaged["C44"]
    trace = np.array(elastic.output["elastic_tensor_GPa"])[:3, :3].sum()
    assert 3 * averaged["C11"] + 6 * averaged["C12"] == approx(trace)


def test_the_average_does_not_depend_on_the_cells_frame(solve):
    cell = make_supercell(bulk("Ag"), [[2, 0, 0], [0, 2, 0], [1, 0, 2]])
    turned = cell.copy()
    turned.rotate(37, (1, 2, 3), rotate_cell=True)
    one, other = (solve(start, substitute=HALF_GOLD, relax={}, elastic={}) for start in (cell, turned))
    assert one["elastic"]["parent_constants_GPa"] == approx(
        other["elastic"]["parent_constants_GPa"], rel=3e-3
    )
    assert one["relax"]["parent_lattice_A"] == approx(other["relax"]["parent_lattice_A"], rel=1e-4)


def variants_of(layer):
    """With other vacuum, along another axis, askew, repeated, and cut by the cell's face."""
    wider, on_its_side, askew, cut = (layer.copy() for _ in range(4))
    wider.center(vacuum=16, axis=2)
    wider.pbc = on_its_side.pbc = cut.pbc = True
    on_its_side.set_cell(on_its_side.cell[[2, 0, 1]][:, [2, 0, 1]])
    on_its_side.positions = on_its_side.positions[:, [2, 0, 1]]
    askew.rotate(50, (1, 1, 0.3), rotate_cell=True)
    cut.positions[:, 2] -= cut.positions[:, 2].mean()
    cut.wrap()
    return [wider, on_its_side, askew.repeat((2, 1, 1)), cut]


def test_a_layers_results_depend_on_neither_vacuum_nor_axis(solve):
    layer = fcc111("Cu", (1, 1, 2), vacuum=7)
    tasks = {"relax": {"cell": "plane"}, "elastic_2d": {}, "phonons": {"supercell": 4}}
    plain, *others = (solve(start, **tasks) for start in [layer, *variants_of(layer)])
    assert plain["elastic_2d"]["stable"] and plain["phonons"]["stable"]
    for found in others:
        assert found["relax"]["lattice_A"] == approx(plain["relax"]["lattice_A"], rel=1e-4)
        assert found["elastic_2d"]["constants_N_m"] == approx(plain["elastic_2d"]["constants_N_m"], rel=2e-3)
        for key in ("highest_frequency_THz", "heat_capacity_J_K_mol"):
            assert found["phonons"][key] == approx(plain["phonons"][key], rel=1e-3)


def test_a_layers_stiffness_is_its_energys_curvature(project):
    from ase.calculators.emt import EMT

    *_, relaxed, found = project.run("elastic_2d", fcc111("Cu", (1, 1, 1), vacuum=7)).results
    energies = []
    for strain in (-0.002, 0, 0.002):
        atoms = relaxed.atoms
        atoms.set_cell(atoms.cell * [1 + strain, 1, 1], scale_atoms=True)
        energies.append(EMT().get_potential_energy(atoms))
    curvature = np.diff(energies, 2)[0] / 0.002**2 / relaxed.atoms.cell.area(2) * 16.0218
    assert found.output["constants_N_m"]["C11"] == approx(curvature, rel=2e-3)


@pytest.mark.mlip
def test_graphene(project):
    for start in ("graphene", variants_of(graphene(vacuum=6))[1]):
        *_, relaxed, found = project.run("elastic_2d", start, calculator="mlip").results
        constants = found.output["constants_N_m"]
        assert relaxed.output["lattice_A"][0] == approx(2.468, abs=0.001) and not found.warnings
        assert (constants["C11"], constants["C12"]) == approx((346.2, 77.5), rel=0.005)


@pytest.mark.mlip
def test_dispersion_holds_graphite_together(project):
    calculator = {"name": "mlip", "dispersion": ["d3", "d3bj"]}
    flow = project.run("relax", "graphite", calculator=calculator)
    assert [r.output["lattice_A"][2] / 2 for r in flow.results[1:]] == approx([3.49, 3.37], abs=0.05)
    assert not any(result.warnings for result in flow.results)


@pytest.mark.dft
@pytest.mark.mlip
def test_pw_x_adds_the_dispersion_that_the_reference_library_gives(project):
    from dftd3.ase import DFTD3

    calculator = {"name": "dft", "protocol": "fast", "kspacing_per_A": 1.5, "ecutwfc": 12, "ecutrho": 48}
    plain, *corrected = (
        project.run("static", "Si", calculator=calculator | more).results[-1]
        for more in ({"dispersion": "none"}, {"dispersion": "d3"}, {"dispersion": "d3bj"})
    )
    for result, damping in zip(corrected, ("d3zero", "d3bj"), strict=True):
        expected = DFTD3(method="pbe", damping=damping).get_potential_energy(plain.atoms)
        assert result.output["energy_eV"] - plain.output["energy_eV"] == approx(expected, rel=0.005)


def test_a_bulk_crystal_is_no_layer_and_emt_has_no_dispersion(project):
    with pytest.raises(InputError, match="is a bulk crystal"):
        project.run("elastic_2d", "Cu")
    with pytest.raises(InputError, match="dispersion"):
        project.run("relax", "Cu", calculator={"name": "emt", "dispersion": "d3"})
