import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, fcc111, molecule, nanotube
from ase.neighborlist import neighbor_list

from atomatic_wf.errors import InputError
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.structures.core.ase_atoms import from_atoms
from atomatic_wf.structures.core.checks import validate
from atomatic_wf.structures.core.edit import remove, supercell
from atomatic_wf.structures.core.neighbours import nearest_pairs
from atomatic_wf.structures.core.shapes import periodic_dimensions, require_bulk

SKEW = [[1, 0, 0], [7, 1, 0], [-5, 9, 1]]


def periodic(atoms):
    return from_atoms(atoms).replace(pbc=[True] * 3)


@pytest.mark.parametrize("seed", range(6))
def test_neighbours_agree_with_ase_in_any_cell(seed):
    random = np.random.default_rng(seed)
    cell = 3 * np.eye(3) + random.normal(0, 0.7, (3, 3))
    atoms = Atoms("Cu5", random.normal(0, 8, (5, 3)), cell=cell, pbc=[True, seed % 3 > 0, seed % 2 > 0])
    found = nearest_pairs(from_atoms(atoms), 5, 100).distance
    assert np.sort(found) == pytest.approx(np.sort(neighbor_list("d", atoms, 5)))


@pytest.mark.parametrize("repeat", [[1, 1, 1], SKEW, [4, 4, 10]])
@pytest.mark.parametrize(
    ("atoms", "shape"),
    [
        (fcc111("Cu", (2, 2, 3), vacuum=2.5), "a slab"),
        (nanotube(3, 3, vacuum=4), "a wire"),
        (molecule("C6H6", vacuum=3), "a cluster"),
    ],
)
def test_vacuum_is_found_however_the_cell_is_cut(atoms, shape, repeat):
    with pytest.raises(InputError, match=f"An equation of state needs a bulk crystal.*{shape}.*vacuum"):
        require_bulk(supercell(periodic(atoms), repeat), "an equation of state")


def test_an_open_direction_is_vacuum():
    with pytest.raises(InputError, match=r"not periodic along c.*vacuum"):
        require_bulk(build("Cu").structure.replace(pbc=[True, True, False]), "this")


@pytest.mark.parametrize(
    "structure",
    [
        build("graphite", a=2.47, c=8.8).structure,  # as loosely bound as PBE has it
        build("MoS2", a=3.19, c=14.9).structure,
        build("He", "hcp", 3.6).structure,
        build("Cu", a=4.5).structure,
        supercell(build("Cs").structure, SKEW),
        supercell(build("graphite").structure, [10, 10, 4]),
        remove(periodic(bulk("Cu", cubic=True) * 3), sites=list(range(8))).structure,
        # A framework of rods round pores 12 Å wide, like a zeolite.
        periodic(
            Atoms("C22", [[0, 0, 0], *(1.5 * n * e for n in range(1, 8) for e in np.eye(3))], cell=[12] * 3)
        ),
    ],
    ids=repr,
)
def test_loose_and_porous_crystals_are_bulk(structure):
    assert periodic_dimensions(structure) == 3


@pytest.mark.parametrize(
    ("atoms", "message"),
    [
        (Atoms("Cu2", [[0.1, 0, 0], [15.8, 4, 0]], cell=[4, 4, 4]), "atom 0 .* atom 1 .* 0.30 Å"),
        (Atoms("Cu", cell=[[4, 0, 0], [40.9, 0.1, 0], [0, 0, 4]]), "own image"),
        (Atoms("Cu", cell=[[4, 0, 0], [0, 4, 0], [4, 4, 0]]), "degenerate"),
        (Atoms("Cu"), "degenerate"),
        (Atoms("Cu", cell=[1e30, 4, 4]), "units"),
        (Atoms(numbers=[29] * 50_000, cell=[99] * 3), "overlap"),
    ],
)
def test_impossible_geometry_is_refused(atoms, message):
    with pytest.raises(InputError, match=message):
        validate(periodic(atoms))


def test_short_real_bonds_pass_and_one_overlap_among_thousands_does_not():
    for name in ("H2", "N2", "CO"):
        validate(from_atoms(molecule(name)))
    atoms = bulk("Cu") * 12
    atoms.positions[5] = atoms.positions[900] + 0.5
    with pytest.raises(InputError, match=r"atom 5 .* atom 900"):
        validate(periodic(atoms))
