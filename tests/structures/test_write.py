import ase.io
import numpy as np
import pytest
from ase.build import molecule

from atomatic_wf.errors import InputError
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.structures.core.ase_atoms import from_atoms
from atomatic_wf.structures.core.edit import supercell
from atomatic_wf.structures.core.symmetry import space_group
from atomatic_wf.structures.io.read import read_structure
from atomatic_wf.structures.io.write import is_structure_path, write_structure, write_structures


def read_back(path, **choices):
    return read_structure(path.read_bytes(), path.name, **choices).structure


@pytest.mark.parametrize("name", ["a.xyz", "a.extxyz.gz", "a.traj"])
@pytest.mark.parametrize("along", ["cartesian", "lattice"])
def test_lossless_formats(decorated, tmp_path, name, along):
    structure = decorated.replace(pbc=[True, False, True], fixed_along=along)
    warnings = write_structure(structure, tmp_path / name)
    assert read_back(tmp_path / name).to_dict() == structure.to_dict()
    assert bool(warnings) == (along == "lattice" and "xyz" in name)


@pytest.mark.parametrize(
    ("name", "kept", "lost"), [("a.cif", "magmoms", "constraints"), ("POSCAR", "fixed", "magnetic moments")]
)
def test_other_formats_keep_what_they_can_and_name_the_rest(decorated, tmp_path, name, kept, lost):
    (warning,) = write_structure(decorated, tmp_path / name)
    back = read_back(tmp_path / name)
    assert back.positions == pytest.approx(decorated.positions)
    assert back.symbols == decorated.symbols
    assert np.array_equal(getattr(back, kept), getattr(decorated, kept))
    assert lost in warning and "tags" in warning


@pytest.mark.parametrize("name", ["a.cif", "a.vasp", "a.xyz", "a.traj"])
def test_ase_reads_what_we_write(decorated, tmp_path, name):
    structure = decorated.replace(fixed=[[True] * 3] + [[False] * 3] * 3)
    write_structure(structure, tmp_path / name)
    theirs = from_atoms(ase.io.read(tmp_path / name))
    assert theirs.symbols == structure.symbols
    assert theirs.scaled_positions % 1 == pytest.approx(structure.scaled_positions % 1, abs=1e-9)
    assert name == "a.cif" or np.array_equal(theirs.fixed, structure.fixed)


def test_a_constraint_that_poscar_cannot_hold_is_not_turned_into_another(decorated, tmp_path):
    along_x = decorated.replace(fixed=[[True, False, False]] + [[True] * 3] * 3)
    assert "1 atoms that were fixed" in write_structure(along_x, tmp_path / "POSCAR")[1]
    assert read_back(tmp_path / "POSCAR").fixed.sum(axis=1).tolist() == [0, 3, 3, 3]


def test_a_left_handed_cell_does_not_mirror_a_chiral_crystal_in_cif(tmp_path):
    write_structure(
        supercell(build("quartz").structure, [[0, 1, 0], [1, 0, 0], [0, 0, 1]]), tmp_path / "q.cif"
    )
    assert space_group(read_back(tmp_path / "q.cif")).number == 154


@pytest.mark.parametrize("name", ["a.cif", "CONTCAR"])
def test_a_molecule_gets_a_box_in_a_periodic_format(tmp_path, name):
    atoms = molecule("C6H6")
    assert "vacuum" in write_structure(from_atoms(atoms), tmp_path / name)[0]
    assert read_back(tmp_path / name).to_atoms().get_all_distances(mic=True) == pytest.approx(
        atoms.get_all_distances()
    )


def test_a_poscar_of_many_alternating_atoms_is_grouped(decorated, tmp_path):
    warnings = write_structure(supercell(decorated, [2, 2, 2]), tmp_path / "POSCAR")
    back = read_back(tmp_path / "POSCAR")
    assert back.symbols == ["Ni"] * 16 + ["Cu"] * 8 + ["Au"] * 8
    assert back.fixed.sum(axis=1).tolist() == [3, 0] * 8 + [1] * 8 + [0] * 8
    assert "grouped by element" in warnings[1]


def test_several_structures(tmp_path):
    structures = [build("Cu", a=a).structure for a in (3.5, 3.6)]
    for name, choice in ("a.cif", {"block": "Cu_1"}), ("a.xyz", {"frame": 1}), ("a.traj", {"frame": 1}):
        assert write_structures(structures, tmp_path / name) == []
        assert read_back(tmp_path / name, **choice).volume == pytest.approx(3.6**3 / 4)
    with pytest.raises(InputError, match="holds one structure"):
        write_structures(structures, tmp_path / "POSCAR")


def test_names_and_places_that_cannot_be_written(decorated, tmp_path):
    assert all(map(is_structure_path, ["A.CIF", "POSCAR_2", "x/contcar.relaxed", "a.poscar"]))
    assert not any(map(is_structure_path, ["a.csv", "poscars.csv", "POSCAR/a.json", "a"]))
    (tmp_path / "taken.xyz").mkdir()
    for name, message in {"a.pdb": "no structure format", "taken.xyz": "cannot be written"}.items():
        with pytest.raises(InputError, match=message):
            write_structure(decorated, tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["taken.xyz"]
