import numpy as np
import pytest
from ase.build import bulk

from atomatic_wf.calculators.goals import Gap
from atomatic_wf.errors import InputError
from atomatic_wf.physics.phonons.lattice import Lattice, primitive_with_masses
from atomatic_wf.physics.phonons.splitting import lack_of_splitting
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.structures.core.ase_atoms import from_atoms

GAS_CONSTANT = 8.3145
X, L = [5.53, 5.53, 8.14], [3.55, 3.55, 8.07]


def test_copper_by_default(project, tmp_path):
    result = project.run("phonons", "Cu")["phonons"]
    output = result.output
    assert output["frequencies_THz"]["X"] == pytest.approx(X, rel=0.01)
    assert output["frequencies_THz"]["L"] == pytest.approx(L, rel=0.01)
    assert output["frequencies_THz"]["G"] == pytest.approx([0, 0, 0], abs=1e-3)
    assert output["stable"] and all("off for the phonons of Cu" in text for text in result.warnings)
    assert np.trapezoid(output["dos"]["states_per_THz"], output["dos"]["frequencies_THz"]) == pytest.approx(
        3, 0.01
    )
    assert output["thermal"]["heat_capacity_J_K_mol"][-1] == pytest.approx(3 * GAS_CONSTANT, rel=0.01)
    assert result.plot(tmp_path / "bands.png").stat().st_size > 10_000


def test_a_rotated_supercell_of_heavy_atoms(solve):
    atoms = bulk("Cu", cubic=True).repeat((1, 2, 1))
    atoms.rotate(37, (1, 2, 3), rotate_cell=True)
    atoms.set_masses(4 * atoms.get_masses())
    output = solve(atoms, relax={}, phonons={"supercell": 3})["phonons"]
    assert output["frequencies_THz"]["X"] == pytest.approx(np.array(X) / 2, rel=0.01)
    assert "L" in output["interpolated"] and "X" not in output["interpolated"]


def test_an_isotope_on_one_site_enlarges_the_cell(solve):
    atoms = bulk("Cu", cubic=True)
    atoms.set_masses([200, 63.546, 63.546, 63.546])
    output = solve(atoms, relax={}, phonons={"supercell": 2})["phonons"]
    at_gamma = output["frequencies_THz"]["G"]
    assert len(at_gamma) == 12 and at_gamma[3] < X[0] - 0.5
    assert any("masses enlarge" in note for note in output["context"]["notes"])


def test_hexagonal_labels_and_modes(solve):
    output = solve({"formula": "Cu", "prototype": "hcp"}, relax={}, phonons={"supercell": [3, 3, 2]})[
        "phonons"
    ]
    assert {"G", "M", "K", "A"} <= set(output["frequencies_THz"]) and output["stable"]
    *acoustic, shear, same_shear, breathing = output["frequencies_THz"]["G"]
    assert np.abs(acoustic).max() < 1e-3 < shear == pytest.approx(same_shear) and breathing > 1.5 * shear
    assert output["thermal"]["heat_capacity_J_K_mol"][-1] == pytest.approx(3 * GAS_CONSTANT, rel=0.02)


def test_an_unstable_crystal_finishes_and_says_so(solve):
    output = solve({"formula": "Cu", "prototype": "bcc"}, relax={}, phonons={"supercell": 2})["phonons"]
    assert output["stable"] is False and output["thermal"] is None
    assert min(output["frequencies_THz"]["N"]) < 0
    assert any("unstable" in warning for warning in output["warnings"])


def test_an_unrelaxed_cell_is_reported(solve):
    output = solve({"formula": "Cu", "a_A": 3.7}, phonons={"supercell": 2})["phonons"]
    assert any("residual stress" in warning for warning in output["warnings"])


def test_moments_reach_the_displaced_cells():
    atoms = bulk("Ni", cubic=True)
    atoms.set_initial_magnetic_moments([1, 1, -1, -1])
    primitive = primitive_with_masses(from_atoms(atoms))
    cells = Lattice(primitive, 2 * np.eye(3, dtype=int), 0.01).displaced_cells()
    assert len(cells) >= 2  # up and down are never taken for the same site
    for cell in cells:
        layers = np.rint(2 * cell.positions @ np.linalg.inv(primitive.cell)[:, 2]).astype(int) % 2
        assert len(cell) == 16 and len(set(zip(layers, cell.magmoms, strict=True))) == 2


def test_gamma_is_not_confused_with_a_point_named_g():
    primitive = primitive_with_masses(build("Cu", "bct", 2.5, 4.2).structure)
    points = Lattice(primitive, 2 * np.eye(3, dtype=int), 0.01).path.special_points
    assert not points["G"].any() and points["G_1"].any()


@pytest.mark.parametrize(
    "formula, gap, polar",
    [
        ("MgO", Gap(), True),
        ("Si", Gap(0.6), False),
        ("CuAu", Gap(), False),
        ("TiN", Gap(), True),
        ("TiN", Gap(is_metal=True), False),
    ],
)
def test_polar_crystals_are_warned_of(formula, gap, polar):
    warnings = lack_of_splitting(build(formula).structure, gap, "No ph.x.")
    assert any("LO–TO" in warning for warning in warnings) is polar


def test_refusals(project):
    with pytest.raises(InputError, match="smaller supercell"):
        project.run("phonons", "Cu", settings={"phonons.supercell": 30})
    with pytest.raises(InputError, match="kspacing_per_A"):
        project.run("phonons", "Si", settings={"calculator.kpoints": [4, 4, 4]})
