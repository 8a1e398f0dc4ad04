"""The reduced strain sets, in each of the eleven Laue classes."""

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, make_supercell
from ase.calculators.emt import EMT
from ase.spacegroup import crystal
from pytest import approx
from scipy.spatial.transform import Rotation

from atomatic_wf.physics import landscape
from atomatic_wf.physics.elasticity import tensor as algebra
from atomatic_wf.physics.voigt import strain_matrix
from atomatic_wf.structures.core.ase_atoms import from_atoms
from atomatic_wf.structures.core.checks import parse_structure
from atomatic_wf.structures.core.reduction import reduce_cell
from atomatic_wf.structures.core.symmetry import dataset, operations

# The last space group of the class, its independent constants, and the fewest deformed cells.
LAUE = {
    "-1": (2, 21, 12),
    "2/m": (15, 13, 8),
    "mmm": (74, 9, 6),
    "4/m": (88, 7, 4),
    "4/mmm": (142, 6, 4),
    "-3": (148, 7, 4),
    "-3m": (167, 6, 4),
    "6/m": (176, 5, 4),
    "6/mmm": (194, 5, 4),
    "m-3": (206, 3, 2),
    "m-3m": (230, 3, 2),
}


def laue_class(atoms):
    number = dataset(from_atoms(atoms), atoms.numbers).number
    return next(name for name, (last, _, _) in LAUE.items() if number <= last)


def alloy(laue, random):
    """An ordered alloy of that class: fcc or hcp with random sites substituted."""
    host, guest = map(str, random.choice(["Cu", "Ni", "Pd", "Pt"], 2, replace=False))
    if laue == "m-3":  # the structure of Al12W
        return crystal(
            [host, guest], [(0, 0.184, 0.309), (0, 0, 0)], spacegroup=204, cellpar=7.0, primitive_cell=True
        )
    hexagonal = laue.startswith("6")
    parent = bulk(host, "hcp", a=2.6) if hexagonal else bulk(host, "fcc", a=3.7)
    while True:
        a, c, f = random.integers(1, 8, 3) if not hexagonal else (*random.integers(1, 8, 2), 1)
        if a * c * f > 8:
            continue
        b, d, e = random.integers(0, a), *(random.integers(0, [a, c]) * (not hexagonal))
        atoms = make_supercell(parent, [[a, 0, 0], [b, c, 0], [d, e, f]])
        atoms.symbols[random.integers(0, len(atoms), random.integers(1, 4))] = guest
        if len(set(atoms.numbers)) == 2 and laue_class(atoms) == laue:
            return atoms


def disguised(atoms, random):
    """The same crystal turned, reordered, doubled, left-handed and with noise."""
    atoms = atoms * (1, 2, 1)
    atoms = atoms[random.permutation(len(atoms))]
    turn = Rotation.random(random_state=random).as_matrix()
    noise = random.normal(0, 1e-6, (len(atoms), 3))
    return Atoms(atoms.numbers, atoms.positions @ turn + noise, cell=atoms.cell[[1, 0, 2]] @ turn, pbc=True)


@pytest.mark.parametrize("laue", LAUE)
@pytest.mark.slow
def test_emt_alloys(solve, laue):
    random = np.random.default_rng(list(LAUE).index(laue))
    found = solve(alloy(laue, random), relax={}, elastic={})
    relaxed = parse_structure(found["relax"]["structure"]).to_atoms()
    assert laue_class(relaxed) == laue
    reduced = np.array(found["elastic"]["elastic_tensor_GPa"])
    tolerance = 0.01 * reduced.max()
    independent = found["elastic"]["constants_GPa"]
    assert (len(independent), found["elastic"]["n_strains"]) == LAUE[laue][1:]

    full = solve(relaxed, elastic={"use_symmetry": False})["elastic"]
    assert full["n_strains"] == 12
    assert reduced == approx(np.array(full["elastic_tensor_GPa"]), abs=tolerance)

    again = np.array(solve(disguised(relaxed, random), elastic={})["elastic"]["elastic_tensor_GPa"])
    # In these classes IEEE leaves the sense of the axes open, and with it the signs of C14, C15 and C16.
    signs_are_open = laue in ("4/m", "-3", "-3m")
    assert (abs(again) if signs_are_open else again) == approx(
        abs(reduced) if signs_are_open else reduced, abs=tolerance
    )


GROUPS = (
    "1 2 5 7 14 19 36 63 79 88 99 115 141 146 148 149 150 157 160 162 167 173 186 189 194 198 206 216 221"
)


@pytest.mark.parametrize("number", [int(number) for number in GROUPS.split()])
def test_synthetic_tensors(number):
    random = np.random.default_rng(number)
    a, b, c = random.uniform(9, 14, 3)
    ends = {
        2: (a, b, c, 80, 95, 105),
        15: (a, b, c, 90, 104, 90),
        74: (a, b, c, 90, 90, 90),
        142: (a, a, c, 90, 90, 90),
    }
    ends |= {194: (a, a, c, 90, 90, 120), 230: (a, a, a, 90, 90, 90)}
    cell = next(cell for last, cell in ends.items() if number <= last)
    atoms = crystal(["Cu", "Au", "Ni"], random.random((3, 3)), spacegroup=number, cellpar=cell)
    structure = from_atoms(disguised(atoms, random))
    reduction = reduce_cell(structure)
    assert np.linalg.det(reduction.rotation) == approx(1)
    assert reduction.expand(reduction.primitive).positions == approx(structure.positions, abs=1e-4)

    rotations = operations(reduction.primitive).cartesian
    # Averaged as a tensor of rank four, with no Voigt algebra shared with the code under test.
    index = np.array([[0, 5, 4], [5, 1, 3], [4, 3, 2]])
    matrix = random.uniform(20, 100, (6, 6))
    full = (matrix + matrix.T)[index[:, :, None, None], index]
    full = np.mean(
        [np.einsum("ia,jb,kc,ld,abcd", *[turn] * 4, full, optimize=True) for turn in rotations], axis=0
    )
    rows, columns = [0, 1, 2, 1, 0, 0], [0, 1, 2, 2, 2, 1]
    strains = 0.005 * np.array(algebra.strain_patterns(rotations))
    stresses = np.array(
        [np.einsum("ijkl,kl", full, strain_matrix(strain))[rows, columns] for strain in strains]
    )
    fitted = algebra.fit_tensor(rotations, strains, stresses + random.normal(0, 2e-4, stresses.shape))
    assert fitted == approx(full[rows, columns][:, rows, columns], abs=0.5)

    _, n_constants, n_strains = LAUE[laue_class(atoms)]
    assert (len(algebra.allowed_tensors(rotations)), 2 * len(strains)) == (n_constants, n_strains)
    if laue_class(atoms) == "-3m":  # IEEE's axes make C15 vanish, in both settings
        assert fitted[0, 4] == approx(0, abs=1e-4)
    if laue_class(atoms) == "2/m":  # and put the twofold axis along y
        assert fitted[0, [3, 5]] == approx(0, abs=1e-4)


@pytest.mark.parametrize("laue", ["2/m", "-3m"])
def test_predicted_points_equal_relaxed_ones_for_fewer_calls(solve, monkeypatch, laue):
    calls, calculate = [], EMT.calculate
    monkeypatch.setattr(
        EMT, "calculate", lambda *given, **named: calls.append(1) or calculate(*given, **named)
    )

    def results():
        calls.clear()
        found = solve(alloy(laue, np.random.default_rng(1)), relax={}, eos={}, elastic={})
        return len(calls), found["elastic"]["elastic_tensor_GPa"], found["eos"]["energies_per_atom_eV"]

    few, tensor, energies = results()
    monkeypatch.setattr(landscape, "_MOST_TRIES", 0)  # so that every point is relaxed
    many, true_tensor, true_energies = results()
    assert few < 0.6 * many and np.array(tensor) == approx(np.array(true_tensor), abs=0.3)
    assert energies == approx(true_energies, abs=1e-3 * np.ptp(true_energies))
