import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from atomatic_wf.errors import InputError
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.structures.core.checks import validate
from atomatic_wf.structures.core.edit import conventional, primitive, remove, substitute, supercell
from atomatic_wf.structures.core.symmetry import space_group

CUBE = conventional(build("Ni").structure).structure


@pytest.mark.parametrize("seed", range(12))
def test_any_supercell_reduces_to_its_crystal_with_every_field(decorated, seed):
    random = np.random.default_rng(seed)
    while not (cells := abs(round(np.linalg.det(matrix := random.integers(-2, 3, (3, 3)))))):
        pass
    large = supercell(decorated, matrix)
    validate(large)
    assert large.cell == pytest.approx(matrix @ decorated.cell)
    assert large.magmoms.tolist() == decorated.magmoms.tolist() * cells
    small = primitive(large).structure
    assert small.volume == pytest.approx(decorated.volume, rel=1e-12)
    for field in ("numbers", "magmoms", "tags", "masses", "charges", "fixed"):
        assert np.array_equal(getattr(small, field), getattr(decorated, field))


@pytest.mark.parametrize(
    ("repeat", "message"),
    [
        ([2, 2], "three positive"), ([2, 0, 2], "three positive"), ([1.5, 1, 1], "whole"), ("abc", "three"),
        ([[1, 1, 0], [2, 2, 0], [0, 0, 1]], "singular"), ([9999] * 3, "limit"), ([10**30, 1, 1], "limit"),
    ],
)  # fmt: skip
def test_bad_supercells_are_refused(repeat, message):
    with pytest.raises(InputError, match=message):
        supercell(CUBE, repeat)


def test_a_slab_repeats_only_in_its_plane():
    slab = CUBE.replace(pbc=[True, True, False])
    assert len(supercell(slab, [2, 3, 1])) == 24
    with pytest.raises(InputError, match="not periodic"):
        supercell(slab, [1, 1, 2])


def test_constraints_along_lattice_vectors_follow_the_new_vectors(decorated):
    along_c = decorated.replace(fixed_along="lattice")
    swapped = supercell(along_c, [[0, 0, 1], [1, 1, 0], [-1, 1, 0]])
    assert swapped.fixed[1].tolist() == [True, False, False]
    only_a = along_c.replace(fixed=[[True, False, False]] * 4)
    with pytest.raises(InputError, match="fixed along lattice vectors"):
        supercell(only_a, [[1, 1, 0], [-1, 1, 0], [0, 0, 1]])


def test_substitution_by_site_and_by_element(decorated):
    edited = substitute(decorated, "gold", sites=[0])
    assert edited.structure.symbols == ["Au", "Cu", "Ni", "Au"]
    assert edited.structure.masses[0] == pytest.approx(196.97, abs=0.01)
    assert edited.structure.fixed[0].all()
    assert "moments" in edited.warnings[0]
    assert substitute(decorated, "Pd", replacing="Ni").structure.formula == "CuPd2Au"


def test_a_random_substitution_depends_on_the_seed_alone():
    host = supercell(CUBE, [2, 2, 2])
    first, other = (substitute(host, "Al", fraction=0.25, seed=seed).structure for seed in (0, 1))
    assert first.composition == other.composition == "Ni24Al8"
    assert first.symbols != other.symbols
    assert np.flatnonzero(first.numbers == 13).tolist() == [2, 3, 5, 7, 12, 15, 20, 25]
    assert substitute(supercell(CUBE, [3, 1, 1]), "Al", fraction=0.333).structure.formula == "Ni2Al"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fraction": 0.3, "replacing": "Ni"}, r"0.6 atoms. Use 0.5 \(1 of 2\)"),
        ({"fraction": 0.5}, "which element"),
        ({"fraction": float("nan"), "replacing": "Ni"}, "fraction"),
        ({"sites": [4]}, "sites 0 to 3"),
        ({"sites": [-1]}, "sites 0 to 3"),
        ({"sites": [1, 1]}, "distinct"),
        ({"sites": [1], "replacing": "Ni"}, "holds Cu, not Ni"),
        ({"sites": [1], "fraction": 0.5}, "not both"),
        ({"sites": [3]}, "already"),
        ({"replacing": "Fe"}, "has no Fe"),
        ({}, "Say where"),
    ],
)
def test_unclear_substitutions_are_refused(decorated, options, message):
    with pytest.raises(InputError, match=message):
        substitute(decorated, "Au", **options)


def test_removal(decorated):
    assert remove(decorated, sites=[0, 3]).structure.magmoms.tolist() == [0, -0.6]
    assert remove(decorated, element="ni").structure.symbols == ["Cu", "Au"]
    with pytest.raises(InputError, match="every atom"):
        remove(CUBE, element="Ni")


@pytest.mark.parametrize(
    "marks",
    [{"magmoms": [1, 1, -1, -1]}, {"tags": [0, 0, 1, 1]}, {"fixed": [[True] * 3] * 2 + [[False] * 3] * 2}],
)
def test_marked_atoms_are_distinct_sites(marks):
    assert len(primitive(CUBE).structure) == 1
    assert len(primitive(supercell(CUBE.replace(**marks), [2, 1, 1])).structure) == 2


@pytest.mark.parametrize(
    ("formula", "atoms"), [("GaAs", 8), ("Fe", 2), ("GaN", 4), ("Al2O3", 30), ("SiO2", 9)]
)
def test_the_conventional_cell_of_a_turned_left_handed_supercell(formula, atoms):
    crystal = build(formula).structure
    turned = supercell(crystal, [[0, 1, 0], [2, 0, 0], [1, 0, 1]]).deformed(
        Rotation.random(rng=1).as_matrix()
    )
    cell = conventional(turned).structure
    assert len(cell) == atoms
    assert space_group(cell).number == space_group(crystal).number  # quartz keeps its hand
    assert np.linalg.norm(cell.cell, axis=1) == pytest.approx(space_group(crystal).lattice_A)
    assert np.triu(cell.cell, 1) == pytest.approx(np.zeros((3, 3)), abs=1e-9)
