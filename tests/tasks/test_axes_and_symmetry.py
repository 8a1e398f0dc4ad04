"""The cell that a crystal comes in, and noise in it, must not change a result."""

from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, make_supercell
from ase.spacegroup import crystal
from pytest import approx
from scipy.spatial.transform import Rotation

from atomatic_wf import InputError
from atomatic_wf.calculators import ase_driver
from atomatic_wf.calculators.goals import Goal, Outcome
from atomatic_wf.calculators.relaxation.search import meet_goal
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.structures.core import symmetry
from atomatic_wf.structures.core.ase_atoms import from_atoms


def ordered(last_column, gold):
    """A superlattice of fcc, with gold on these sites."""
    atoms = make_supercell(bulk("Cu", a=3.75), np.column_stack([np.eye(3, 2), last_column]))
    atoms.symbols[gold] = "Au"
    return atoms


TRIGONAL = crystal(
    ["Au", "Cu"], [(0, 0, 0), (1 / 3, 2 / 3, 0.345)], spacegroup=164, cellpar=[2.66, 2.66, 6.55, 90, 90, 120]
)
# Each with its space group, and faces that symmetry does not make alike.
SYSTEMS = {
    "cubic": (build("Cu3Au", "L12").structure.to_atoms(), 221, ["110"]),
    "hexagonal": (bulk("Cu", "hcp", a=2.54, c=4.14), 194, ["10-11"]),
    "trigonal": (TRIGONAL, 164, ["10-11", "01-11"]),
    "rhombohedral": (build("CuPt", "L11").structure.to_atoms(), 166, ["10-11", "01-11"]),
    "tetragonal": (build("CuAu", "L10").structure.to_atoms(), 123, ["100", "101"]),
    "tetragonal without mirrors": (ordered([1, 2, 5], [0]), 87, ["210", "120"]),
    "orthorhombic": (ordered([0, 1, 3], [0]), 71, ["101", "110"]),
    "monoclinic": (ordered([0, 2, 4], [0]), 12, ["101", "10-1"]),
    "triclinic": (ordered([1, 3, 7], [0, 1]), 2, ["110", "1-10"]),
}


def disguised(atoms, seed):
    """A skewed supercell, turned, shifted, shuffled and strained and shaken by a little."""
    random = np.random.default_rng(seed)
    matrix = np.zeros((3, 3))
    while not 1.5 < abs(np.linalg.det(matrix)) < 3.5 or (np.count_nonzero(matrix, axis=1) < 2).all():
        matrix = random.integers(-1, 2, (3, 3))
    atoms = make_supercell(atoms, matrix)
    strain = np.eye(3) + random.normal(0, 3e-4, (3, 3))
    atoms.set_cell(atoms.cell @ strain @ Rotation.random(rng=random).as_matrix(), scale_atoms=True)
    atoms.positions += random.normal(0, 1e-3, (len(atoms), 3)) + random.normal(0, 1, 3)
    return atoms[random.permutation(len(atoms))]


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.slow
def test_the_cell_and_noise_change_nothing(solve, system):
    atoms, number, faces = SYSTEMS[system]

    def results(start):
        # As loose as DFT's, so that the noise can stay within them.
        relax = {"max_force_eV_A": 3e-3, "max_stress_GPa": 0.02}
        found = solve(start, relax=relax, elastic={}, surface={"miller": faces, "thickness_A": 6})
        # The standard leaves some signs open.
        tensor = np.abs(found["elastic"]["elastic_tensor_GPa"])
        return found["relax"]["space_group_number"], tensor, found["surface"]["surface_energy_J_m2"]

    _, tensor, energies = results(disguised(atoms, 0))
    for seed in (1, 2):
        found = results(disguised(atoms, seed))
        assert found == (number, approx(tensor, abs=0.005 * tensor.max()), approx(energies, abs=2e-3))


@pytest.mark.slow
def test_a_nearly_cubic_cell_is_taken_for_cubic(project):
    atoms = bulk("Al", a=3.9943, cubic=True)
    atoms.set_cell(atoms.cell * [1, 1, 1.0005], scale_atoms=True)
    flow = project.run("elastic", atoms, settings={"relax.max_stress_GPa": 0.05})
    assert flow["elastic"].output["constants_GPa"] == approx(
        {"C11": 53.3, "C12": 32.9, "C44": 36.2}, rel=0.01
    )
    assert "started as I4/mmm, and was made Fm-3m" in " ".join(flow["elastic"].notes)
    steps = [{"task": "structure", "atoms": atoms}, {"task": "elastic", "structure": "structure"}]
    assert "nearly Fm-3m" in project.submit({"steps": steps}).wait()["elastic"].warnings[0]


def test_a_truly_tetragonal_cell_stays_so(solve, isolated_settings):
    isolated_settings.write_text('[calculators.well]\nfactory = "tests.calculators.potentials:DoubleWell"')
    atoms = Atoms("Cu", cell=[2.5, 2.5, 2.53], pbc=True)
    a, _, c = solve(atoms, "well", relax={})["relax"]["lattice_A"]
    assert np.log(c / a) == approx(0.01, abs=5e-4)


def test_forces_that_break_the_symmetry_are_not_followed():
    pyrite = build("FeS2").structure
    push = np.random.default_rng(0).normal(0, 0.01, pyrite.positions.shape)

    def tilted_wells(structure):
        forces = push + 5 * (1.01 * pyrite.positions - structure.positions)
        return Outcome(structure, 0.0, forces, np.zeros(6))

    relaxed = meet_goal(tilted_wells, pyrite, Goal("ions", 0, 1e-6, 0, 20)).structure
    assert len(symmetry.operations(relaxed, 1e-8)) == 24 and not np.allclose(
        relaxed.positions, pyrite.positions
    )


@pytest.mark.slow
def test_a_supercell_does_not_swap_two_faces(solve):
    surface = {"miller": ["10-11", "01-11"], "thickness_A": 10}
    unit, larger = (
        solve(atoms, relax={}, surface=surface)["surface"] for atoms in (TRIGONAL, TRIGONAL * (2, 2, 1))
    )
    assert unit["surface_energy_J_m2"] == approx({"10-11": 0.783, "01-11": 0.598}, abs=2e-3)
    assert larger["surface_energy_J_m2"] == approx(unit["surface_energy_J_m2"])
    assert not any("axes" in warning for warning in unit["warnings"] + larger["warnings"])


@pytest.mark.slow
def test_a_box_whose_axes_are_not_the_standard_ones(project):
    box = bulk("Cu", a=3.9, cubic=True)
    box.symbols[[0, 3]] = "Au"
    energies = {}
    for name, axes in (("111", "standard"), ("111", "given"), ("101", "standard")):
        settings = {"surface.miller": name, "surface.axes": axes, "surface.thickness_A": 8}
        result = project.run("surface", box, settings=settings)["surface"]
        energies[name, axes] = result.output["surface_energy_J_m2"][name]
        assert any("axes: given" in warning for warning in result.warnings) == (axes == "standard")
    assert energies["111", "given"] == approx(energies["101", "standard"])
    assert energies["111", "given"] < 0.95 * energies["111", "standard"]
    assert any("(101) is (1" in warning for warning in result.warnings)
    assert "of the given cell" in project.run("elastic", box)["elastic"].notes[-1]


def test_a_trigonal_tensor_has_its_c14(solve):
    elastic = solve({"formula": "CuPt", "prototype": "L11"}, relax={}, elastic={})["elastic"]
    assert elastic["constants_GPa"]["C14"] == approx(elastic["elastic_tensor_GPa"][4][5])
    assert "C56" not in elastic["constants_GPa"]
    assert abs(elastic["constants_GPa"]["C14"]) > 1


@pytest.mark.dft
def test_layers_with_a_charge_are_polar(project):
    def plan(formula):
        start = {"task": "structure", "formula": formula, "prototype": "perovskite"}
        return project.plan(
            {"steps": [start, {"task": "surface", "structure": "structure", "miller": "100"}]}
        )

    assert plan("SrTiO3").n_calculations > 0
    for formula in ("LaAlO3", "KTaO3"):
        with pytest.raises(InputError, match="polar"):
            plan(formula)


def test_constants_of_the_other_convention_warn():
    assert "a_A = 3.622" in build("NiAl", "L10", 2.561, 4.190).warnings[0]
    assert build("NiAl", "L10", 3.622, 4.190).warnings == []
    assert "times the volume" in build("Cu", a=6.82).warnings[0]


def test_the_symmetry_of_a_large_cell_starts_from_the_defect():
    atoms = bulk("Cu", cubic=True) * 8
    del atoms[5]
    structure = from_atoms(atoms)
    assert np.bincount(symmetry.dataset(structure, structure.numbers).std_types).min() == 12
    assert symmetry.space_group(structure).symbol == "Pm-3m"


def test_a_relaxation_that_ends_just_beside_its_symmetry_is_done_again(solve, monkeypatch):
    true_search, calls = ase_driver.meet_goal, []

    def skewed_at_first(evaluate, structure, goal):
        found = true_search(evaluate, structure, goal)
        calls.append(goal.move)
        skewed = found.structure.deformed(np.diag([1.004, 1, 1]))
        return replace(found, structure=skewed) if len(calls) == 1 else found

    monkeypatch.setattr(ase_driver, "meet_goal", skewed_at_first)
    assert solve({"formula": "Cu", "prototype": "hcp"}, relax={})["relax"]["space_group"] == "P6_3/mmc"
    assert calls.count("cell") == 2
