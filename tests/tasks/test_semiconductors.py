"""Hybrid gaps, work functions, Bader charges and charged defects, with a real GPAW and pw.x."""

import numpy as np
import pytest
from ase.io.cube import read_cube_data
from pytest import approx

from atomatic_wf import InputError
from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.band_edges import EdgeSearch
from atomatic_wf.calculators.band_masses import band_shapes
from atomatic_wf.calculators.electrons import BandStructure
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.calculators.gpaw.bands import run_bands
from atomatic_wf.calculators.gpaw.session import running_gpaw
from atomatic_wf.physics.defects.charges import transition_levels
from atomatic_wf.physics.defects.image_charge import far_potentials, image_energy, point_charge_potentials
from atomatic_wf.physics.defects.reservoirs import Amount
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.structures.core.edit import supercell

ROUGH = {"name": "gpaw", "cutoff_eV": 200, "kpoints": [4, 4, 4]}


def document(formula, task, **parameters):
    steps = [{"task": "structure", "formula": formula}, {"task": "relax", "structure": "structure"}]
    return {"steps": [*steps, {"task": task, "structure": "relax", **parameters}]}


@pytest.mark.parametrize(
    "formula, task, parameters, code",
    [
        ("Si", "bands", {}, "gpaw"),
        ("Si", "bands", {"functional": "pbe"}, "espresso"),
        ("Cu", "bands", {}, "espresso"),
        ("TiN", "bands", {}, "espresso"),
        ("graphene", "work_function", {}, "espresso"),
        ("NiO", "bands", {}, "espresso"),
        ("Au", "bands", {"spin_orbit": True}, "gpaw"),
        ("Au", "surface", {"miller": "111", "work_function": True}, "espresso"),
        ("water", "charges", {}, "gpaw"),
    ],
)
def test_the_default_code(project, real_defaults, formula, task, parameters, code):
    steps = project.plan(document(formula, task, **parameters)).steps
    assert [step.settings["name"] for step in steps[1:]] == [code, code]


@pytest.mark.parametrize(
    "formula, task, parameters, calculator, why",
    [
        ("Si", "bands", {"functional": "hse06"}, "dft", "need the calculator gpaw"),
        ("Si", "bands", {"functional": "pbe", "exchange_fraction": 0.3}, "gpaw", "no exchange_fraction"),
        ("Fe", "bands", {"spin_orbit": True}, "gpaw", "without moments"),
        ("Cu", "vacancy", {"charge_e": 1}, "emt", "cannot compute electrostatics"),
        ("Al", "work_function", {}, "dft", "use the task `surface`"),
        ("MgO", "vacancy", {"charge_e": "all"}, "dft", "element: "),
        ("Si", "vacancy", {"charge_e": [1, -1]}, "gpaw", "dielectric_constant"),
    ],
)
def test_refusals(project, formula, task, parameters, calculator, why):
    with pytest.raises(InputError, match=why):
        project.plan(document(formula, task, **parameters) | {"calculator": calculator})


def test_the_masses_of_a_tilted_valley():
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((3, 3)))[0]
    curvature = 3.80998 * turn @ np.diag(1 / np.array([0.2, 0.5, 0.9])) @ turn.T

    def solve(points):
        rise = np.einsum("pi,ij,pj->p", points - 0.1, curvature, points - 0.1)
        return np.transpose([-3.80998 / 0.4 * np.sum(points**2, axis=1), 1 + rise, 5 + rise])[:, None]

    edges = np.array([[0.0] * 3, [0.1] * 3])
    found = band_shapes(solve, EdgeSearch(solve, edges, solve(edges), 2), 2, np.eye(3), False)
    assert found["electron_masses_m_e"] == approx([0.2, 0.5, 0.9], rel=1e-3)
    assert found["hole_masses_m_e"] == approx([0.4] * 3, rel=1e-3)


def test_the_images_of_a_point_charge():
    cube = 10 * np.eye(3)
    assert image_energy(cube, 4 * np.eye(3), 2) == approx(2.837297 * 14.39965 * 4 / (2 * 4 * 10), rel=1e-5)
    # A cell that is stretched as the medium is has the same images, however its vectors are chosen.
    stretched = np.array([[1, 0, 0], [3, 1, 0], [0, 2, 1]]) @ np.diag([10, 10, 20])
    assert image_energy(stretched, np.diag([1, 1, 4.0]), 1) == approx(image_energy(cube, np.eye(3), 1) / 2)


def test_the_far_potential_finds_a_constant_offset():
    perfect = supercell(build("MgO").structure, 3 * np.eye(3, dtype=int))
    emptied, medium = perfect.take(np.arange(len(perfect)) > 0), 9 * np.eye(3)
    levels = np.where(perfect.numbers == 8, -5.0, -3.0)
    volts = 2 * point_charge_potentials(perfect.cell, medium, emptied.positions - perfect.positions[0]) + 0.3
    found = far_potentials(perfect, emptied, (levels, levels[1:] - volts), perfect.positions[0], medium, 2)
    assert 5 < len(found) < len(emptied) and found == approx(0.3)


def test_levels_skip_a_state_that_is_never_the_lowest_and_end_with_the_gap():
    energies = {2: 1.0, 1: 2.5, 0: 3.0, -1: 4.5, -2: 9.0}
    levels = transition_levels({charge: Amount(own, []) for charge, own in energies.items()}, 3.0)
    assert {name: own.eV for name, own in levels.items()} == approx({"+2/0": 1.0, "0/-1": 1.5})


@pytest.mark.dft
@pytest.mark.slow
def test_the_hybrid_opens_the_gap_of_germanium(project, tmp_path):
    settings = {"structure.a_A": 5.65, "bands.path_spacing_per_A": 0.3, "bands.dos_mesh_factor": 1}
    settings |= {"bands.max_core_hours": 0, "bands.functional": "hse06"}
    result = project.run("bands", "Ge", calculator=ROUGH, settings=settings, relax=False)["bands"]
    found = result.output
    assert found["pbe_gap_eV"] < 0.15 and 0.4 < found["gap_eV"] < 0.9, result.error
    assert found["direct_gap_eV"] == approx(found["conduction_eV"]["G"], abs=1e-3)
    assert found["split_off_eV"] == approx(0.29, rel=0.1) and found["lattice_from"] == "given"
    dos = found["dos"]
    assert 0.04 * np.sum(dos["states_per_eV"][0] * (np.array(dos["energies_eV"]) < 0)) == approx(4, abs=0.01)
    assert result.uncertainties["gap_eV"]["method"] == approx(0.16)


@pytest.mark.dft
@pytest.mark.slow
def test_bader_charges_and_their_cube(project, tmp_path):
    result = project.run("charges", "NaCl", calculator=ROUGH | {"cutoff_eV": 300}, relax=False)["charges"]
    assert result.output["charges_e"] == approx([0.87, -0.87], abs=0.04) and not result.warnings
    project.export(result.id, tmp_path / "density.cube")
    density, atoms = read_cube_data(str(tmp_path / "density.cube"))
    assert density.mean() * atoms.get_volume() / 0.529177**3 == approx(28, abs=0.02)


@pytest.mark.dft
@pytest.mark.long
def test_the_work_function_of_aluminium(project):
    flow = project.submit(document("Al", "surface", miller="111", work_function=True)).wait()
    assert flow["surface"].output["work_function_eV"]["111"] == approx(
        4.02, abs=0.1
    )  # Singh-Miller and Marzari
    assert 0 < flow["surface"].uncertainties["work_function_eV"]["numerical"]["111"] < 0.1


@pytest.mark.dft
@pytest.mark.long
def test_the_default_gap_of_silicon(project, real_defaults):
    found = project.run("bands", "Si")["bands"].output
    assert 1.1 < found["gap_eV"] < 1.25 and found["lattice_from"] == "measured"
    assert found["electron_masses_m_e"] == approx([0.19, 0.19, 0.92], rel=0.1)


@pytest.mark.dft
@pytest.mark.slow
def test_two_ranks_of_gpaw_give_the_bands_of_one():
    silicon, calculator = build("Si").structure, {"name": "gpaw", "cutoff_eV": 100, "kpoints": [2, 2, 2]}
    method = load_calculator(calculator).method(silicon, Gap(1.0))
    goal, found = BandStructure(np.array([[0, 0, 0], [0.5, 0, 0.5]]), [2, 2, 2], 4), []
    for cores in 1, 2:
        with running_gpaw(cores) as gpaw:
            found.append(run_bands(gpaw, silicon, method, goal).energies_eV[:5])
    assert found[0] == approx(found[1], abs=1e-3)


@pytest.mark.dft
@pytest.mark.long
def test_the_charges_of_water(project, real_defaults):
    found = project.run("charges", "water")["charges"]
    assert found.output["mean_charge_e"]["O"] == approx(8 - 9.085, abs=0.1) and not found.warnings


@pytest.mark.dft
@pytest.mark.long
def test_a_pulay_stress_that_was_removed_is_no_error_of_the_lattice(project):
    rough = {"name": "espresso", "kspacing_per_A": 0.25, "ecutwfc": 10, "ecutrho": 80}
    found = project.run("relax", "Al", calculator=rough)["relax"]
    finer = project.run("relax", "Al", calculator=rough | {"ecutwfc": 25, "ecutrho": 200})["relax"]
    assert found.output["pulay_stress_GPa"]
    off = abs(found.output["lattice_A"][0] - finer.output["lattice_A"][0])
    assert found.uncertainties["a_A"]["numerical"] == approx(off, abs=0.01)
