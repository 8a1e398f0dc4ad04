import numpy as np
import pytest
from ase.build import bulk

from atomatic_wf.calculators import load_calculator
from atomatic_wf.errors import InputError
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.structures.core.ase_atoms import from_atoms
from atomatic_wf.tasks.surface.task import Surface

COPPER = {"111": 1.044, "100": 1.134, "110": 1.229}


def faces(structure, **parameters):
    return Surface(**parameters)._faces(structure, load_calculator({"name": "emt"}))


def test_copper_by_default(solve):
    output = solve({"formula": "Cu"}, relax={}, surface={})["surface"]
    assert output["surface_energy_J_m2"] == pytest.approx(COPPER, rel=0.01)
    assert not output["warnings"]


def test_indices_are_the_conventional_cells_whatever_cell_is_given(solve):
    atoms = bulk("Cu", orthorhombic=True).repeat((1, 2, 1))
    atoms.rotate(50, (3, 1, 2), rotate_cell=True)
    atoms.set_cell(atoms.cell[[1, 0, 2]])
    output = solve(atoms, relax={}, surface={"miller": ["1-11", "001", "(2 2 0)"]})["surface"]
    assert list(output["surface_energy_J_m2"].values()) == pytest.approx(list(COPPER.values()), rel=0.01)


def test_indices_ignore_magnetic_order():
    atoms = bulk("Ni", cubic=True)
    atoms.set_initial_magnetic_moments([1, 1, -1, -1])
    (face,) = faces(from_atoms(atoms), miller="111")
    layers = np.unique(np.round(face.slabs[0].positions[:, 2], 4))
    assert np.diff(layers) == pytest.approx(atoms.cell[0, 0] / 3**0.5, abs=1e-3)
    assert set(face.slabs[0].magmoms) == {1, -1}


def test_hexagonal_faces(solve):
    output = solve({"formula": "Cu", "prototype": "hcp"}, relax={}, surface={"thickness_A": 12})["surface"]
    energies = output["surface_energy_J_m2"]
    assert list(energies) == ["0001", "10-10", "11-20"]
    assert energies["0001"] == pytest.approx(COPPER["111"], rel=0.02)
    lower, higher = output["slabs"]["10-10"]["terminations_J_m2"]
    assert energies["10-10"] == lower < higher


def test_unlike_faces_are_reported_as_a_mean(solve):
    output = solve({"formula": "Cu3Au"}, relax={}, surface={"miller": [100, 111], "thickness_A": 10})[
        "surface"
    ]
    (warning,) = output["warnings"]
    assert "(100) is the mean" in warning


@pytest.mark.parametrize(
    "formula, miller, n_terminations",
    [("Si", "111", 2), ("MgO", "100", 1), ("GaAs", "110", 1), ("CaF2", "111", 1), ("SrTiO3", "100", 1)],
)
def test_terminations(formula, miller, n_terminations):
    (face,) = faces(build(formula).structure, miller=miller)
    assert [slab.formula for slab in face.slabs] == [formula] * n_terminations


@pytest.mark.parametrize(
    "formula, miller", [("MgO", "111"), ("GaAs", "100"), ("ZnO", "0001"), ("SrTiO3", "110")]
)
def test_polar_faces_are_refused(formula, miller):
    with pytest.raises(InputError, match="polar"):
        faces(build(formula).structure, miller=miller)


def test_polar_faces_are_left_out_of_the_default():
    assert [face.name for face in faces(build("MgO").structure) if face.slabs] == ["100", "110"]


@pytest.mark.parametrize(
    "given, names",
    [
        (111, ["111"]),
        ("(1 1 1)", ["111"]),
        ([1, -1, 0], ["1-10"]),
        ("0001", ["0001"]),
        ("111, 100", ["111", "100"]),
        ("(111) (1,0,0)", ["111", "100"]),
        ([111, "1-10", [11, 1, 1]], ["111", "1-10", "11 1 1"]),
    ],
)
def test_spellings(given, names):
    assert Surface(miller=given).miller == names


@pytest.mark.parametrize("given", ["000", 11, "1111", "abc", "1 1", [], 1.5, "0001"])
def test_bad_indices(project, given):
    with pytest.raises(InputError, match=r"miller|hexagonal"):
        project.run("surface", "Cu", settings={"surface.miller": given})


def test_a_pressure_is_refused(project):
    with pytest.raises(InputError, match="vacuum"):
        project.run("surface", "Cu", settings={"relax.pressure_GPa": 5})


@pytest.mark.dft
@pytest.mark.long
def test_runs_through_pw_x(project):
    calculator = {"name": "espresso", "protocol": "fast", "ecutwfc": 12, "kspacing_per_A": 0.45}
    settings = {"surface.miller": 111, "surface.thickness_A": 6, "surface.vacuum_A": 7}
    output = project.run("surface", "Al", calculator=calculator, settings=settings)["surface"].output
    assert 0.5 < output["surface_energy_J_m2"]["111"] < 1.2  # converged PBE gives about 0.8
    assert output["slabs"]["111"]["kpoints"][2] == 1
