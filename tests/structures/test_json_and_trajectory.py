import json
import pickle

import ase.io
import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixBondLength

from atomatic_wf.errors import InputError
from atomatic_wf.structures.io.read import read_structure


def test_pymatgen_keeps_its_hand_moments_and_constraints(read, sample):
    structure = read(sample("nial.json").replace("pymatgen.core.structure", "never.imported")).structure
    assert (structure.formula, np.linalg.det(structure.cell)) == ("NiAl", pytest.approx(-(2.887**3)))
    assert (structure.magmoms.tolist(), structure.fixed[0].tolist()) == ([0.3, 0], [True, False, False])


def test_structures_inside_a_document(read, sample, decorated):
    entry = json.loads(sample("nial.json"))
    assert read(json.dumps({"data": [{"structure": entry}]})).structure.formula == "NiAl"
    both = json.dumps([entry, decorated.to_dict()])
    with pytest.raises(InputError, match=r"2 structures.*`frame`"):
        read(both)
    assert read(both, frame=1).structure.to_dict() == decorated.to_dict()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Ni", "occu": 1', '"Ni", "occu": 0.5', "partial occupancy"),
        ('"Ni"', '"X"', "no element"),
        ("0.5, 0.5, 0.5", "NaN, 0.5, 0.5", "finite"),
        ('"sites"', '"places"', "holds no structure"),
        ("}]}", "", "not valid JSON"),
        ('"Structure"', "[" * 100_000 + "]" * 100_000, "nested"),
        ('"abc"', '"cba"', "damaged"),
    ],
    ids=range(7),
)
def test_faults_in_json_are_named(read, sample, old, new, message):
    with pytest.raises(InputError, match=message):
        read(sample("nial.json").replace(old, new))


def test_a_trajectory_written_by_ase(tmp_path):
    frames = [bulk("Si", a=a) for a in (5.4, 5.5)]
    for atoms in frames:
        atoms.set_constraint(FixBondLength(0, 1))
        atoms.calc = SinglePointCalculator(atoms, energy=-1, magmoms=[1, -1])
    ase.io.write(tmp_path / "run.traj", frames)
    data = (tmp_path / "run.traj").read_bytes()
    last = read_structure(data, "run")
    assert (last.structure.volume, last.structure.magmoms.tolist()) == (pytest.approx(5.5**3 / 4), [1, -1])
    assert ["2 frames" in last.warnings[0], "FixBondLength" in last.warnings[1]] == [True, True]
    assert read_structure(data, "run", frame=0).structure.volume == pytest.approx(5.4**3 / 4)
    with pytest.raises(InputError, match="damaged"):
        read_structure(data[: len(data) // 2], "run.traj")


def test_a_pickled_trajectory_is_never_opened():
    with pytest.raises(InputError, match="pickled"):
        read_structure(b"PickleTrajectory" + pickle.dumps({}), "old.traj")
