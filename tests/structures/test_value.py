import json

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixCartesian, FixedLine, FixedPlane, FixScaled, FixSymmetry

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.ase_atoms import from_atoms
from atomatic_wf.structures.core.checks import parse_structure


@pytest.mark.parametrize("along", ["cartesian", "lattice"])
def test_nothing_is_lost_through_json_or_ase(decorated, along):
    stored = decorated.replace(fixed_along=along, pbc=[True, True, False]).to_dict()
    structure = parse_structure(json.loads(json.dumps(stored)))
    assert from_atoms(structure.to_atoms()).to_dict() == stored
    assert stored["fixed_along"] == along


def test_the_stored_form_is_fixed():
    stored = {
        "numbers": [29],
        "positions_A": [[0, 0, 0]],
        "cell_A": [[2.5, 0, 0], [0, 2.5, 0], [0, 0, 2.5]],
        "pbc": [True, True, True],
    }
    by_hand = {"symbols": ["cu"], "positions_A": np.zeros((1, 3)), "cell_A": 2.5 * np.eye(3)}
    assert parse_structure(by_hand).to_dict() == stored


def test_zero_moments_are_not_absent_moments(decorated):
    assert from_atoms(decorated.replace(magmoms=None).to_atoms()).magmoms is None
    assert from_atoms(decorated.replace(magmoms=[0] * 4).to_atoms()).magmoms.tolist() == [0] * 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"positions_A": [[0, 0, 0]]}, "positions_A must be 4×3"),
        ({"positions_A": [[0, 0, 0]] * 4}, "overlap"),
        ({"cell_A": [[1, 2], [3]]}, "cell_A must be 3×3"),
        ({"cell_A": None}, "cell_A must be 3×3"),
        ({"magmoms_muB": [float("nan")] * 4}, "finite"),
        ({"numbers": [28.5, 29, 28, 79]}, "whole numbers"),
        ({"numbers": [0, 29, 28, 79]}, "no chemical element"),
        ({"numbers": []}, "no atoms"),
        ({"pbc": ["no", "no", "no"]}, "true or false"),
        ({"fixed_along": "z"}, "cartesian"),
        ({"positions": []}, "Did you mean 'positions_A'"),
    ],
)
def test_a_bad_stored_form_is_refused(decorated, change, message):
    with pytest.raises(InputError, match=message):
        parse_structure(decorated.to_dict() | change)


def test_arrays_are_read_only_copies(decorated):
    positions = decorated.positions.copy()
    structure = decorated.replace(positions=positions)
    positions += 1
    assert np.array_equal(structure.positions, decorated.positions)
    with pytest.raises(ValueError, match="read-only"):
        structure.positions[0] = 1


def test_take_and_deformed_carry_every_field(decorated):
    taken = decorated.take([2, 0, 0])
    assert (taken.magmoms.tolist(), taken.tags.tolist()) == ([-0.6, 0.6, 0.6], [2, 1, 1])
    assert taken.fixed.all(axis=1).tolist() == [False, True, True]
    gradient = np.array([[1.1, 0.2, 0], [0, 1, 0], [0, 0, 1]])
    sheared = decorated.deformed(gradient)
    assert sheared.cell[1] == pytest.approx(gradient @ decorated.cell[1])
    assert sheared.scaled_positions == pytest.approx(decorated.scaled_positions)
    assert sheared.scaled_positions[3, 2] == pytest.approx(1.5)


def test_a_symmetry_constraint_and_an_old_energy_are_not_kept():
    atoms = bulk("Cu")
    atoms.set_constraint(FixSymmetry(atoms))
    atoms.calc = SinglePointCalculator(atoms, energy=-1)
    warnings = []
    back = from_atoms(atoms, warnings.append).to_atoms()
    assert (back.constraints, back.calc) == ([], None)
    assert "FixSymmetry" in warnings[0]


def test_lines_and_planes_along_axes_become_fixed_axes():
    atoms = bulk("Cu", cubic=True)
    atoms.set_constraint([FixedLine(0, [0, 0, 2]), FixedPlane(1, [1, 0, 0]), FixedLine(2, [1, 1, 0])])
    warnings = []
    fixed = from_atoms(atoms, warnings.append).fixed
    assert fixed.astype(int).tolist() == [[1, 1, 0], [1, 0, 0], [0, 0, 0], [0, 0, 0]]
    assert len(warnings) == 1


def test_two_kinds_of_fixed_axes_are_refused_in_a_skewed_cell():
    atoms = bulk("Si")
    atoms.set_constraint([FixCartesian(0, [1, 0, 0]), FixScaled(1, [1, 0, 0])])
    with pytest.raises(InputError, match="both Cartesian"):
        from_atoms(atoms)


def test_moment_vectors_must_share_an_axis():
    atoms = Atoms("Fe2", [[0, 0, 0], [2, 0, 0]], magmoms=[[0, 3, 4], [0, -3, -4]])
    assert from_atoms(atoms).magmoms == pytest.approx([5, -5])
    atoms.arrays["initial_magmoms"][1] = [5, 0, 0]
    with pytest.raises(InputError, match="non-collinear"):
        from_atoms(atoms)


def test_disorder_hidden_in_ase_is_refused():
    atoms = bulk("Cu")
    atoms.info["occupancy"] = {"0": {"Cu": 1.0}}
    assert from_atoms(atoms).formula == "Cu"
    atoms.info["occupancy"] = {"0": {"Cu": 0.75, "Au": 0.25}}
    with pytest.raises(InputError, match="partial occupancy"):
        from_atoms(atoms)
