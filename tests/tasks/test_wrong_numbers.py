"""Inputs on which a textbook script prints a plausible wrong number."""

import numpy as np
import pytest
from ase.build import bulk, fcc111, make_supercell
from ase.cluster import Icosahedron
from ase.constraints import FixAtoms, FixSymmetry
from pytest import approx

from atomatic_wf import InputError
from atomatic_wf.errors import CalculationError
from atomatic_wf.physics.voigt import stress_rotation
from atomatic_wf.physics.volumes.fit import Fit, check_fit, fit_eos
from atomatic_wf.structures.core.checks import parse_structure

COPPER = {"C11": 172.6, "C12": 115.4, "C44": 89.9}


def turned(atoms):
    atoms.rotate(37, (1, 2, 3), rotate_cell=True)
    return atoms


def left_handed(atoms):
    atoms.set_cell(atoms.cell[[1, 0, 2]])
    return atoms


def shaken(atoms):
    atoms.rattle(1e-6, seed=1)
    return atoms


@pytest.mark.parametrize(
    "atoms",
    [
        turned(bulk("Cu")),
        left_handed(bulk("Cu", cubic=True)),
        make_supercell(bulk("Cu"), [[2, 1, 0], [0, 1, 0], [1, 0, 3]]),
        shaken(turned(bulk("Cu", cubic=True) * (2, 1, 1))),
    ],
)
def test_the_cell_and_its_frame_do_not_matter(solve, atoms):
    found = solve(atoms, relax={}, elastic={})
    assert found["elastic"]["constants_GPa"] == approx(COPPER, rel=0.01)
    relaxed = parse_structure(found["relax"]["structure"])
    assert relaxed.cell == approx(atoms.cell.array * 3.5898 / 3.61, abs=2e-3)
    assert relaxed.scaled_positions == approx(atoms.get_scaled_positions(wrap=False), abs=1e-5)


def test_the_rotation_recovers_the_tensor_in_the_input_frame(solve):
    from ase.calculators.emt import EMT
    from ase.units import GPa

    found = solve(turned(bulk("Cu")), relax={}, elastic={})
    back = stress_rotation(np.array(found["elastic"]["rotation"]).T)
    stresses = []
    for strain in (1e-3, -1e-3):
        atoms = parse_structure(found["relax"]["structure"]).deformed(np.diag([1 + strain, 1, 1])).to_atoms()
        atoms.calc = EMT()
        stresses.append(atoms.get_stress() / GPa)
    measured = (stresses[0] - stresses[1]) / 2e-3
    assert abs(measured[0] - COPPER["C11"]) > 10
    assert (back @ found["elastic"]["elastic_tensor_GPa"] @ back.T)[:, 0] == approx(measured, abs=0.3)


@pytest.mark.parametrize("constrain", [lambda atoms: FixAtoms([0, 1]), FixSymmetry])
def test_constraints_never_cancel_the_strain(solve, constrain):
    atoms = bulk("Cu", "hcp", a=2.55, c=4.15)
    atoms.set_constraint(constrain(atoms))
    elastic = solve(atoms, relax={}, elastic={})["elastic"]
    assert elastic["constants_GPa"]["C11"] == approx(216.4, rel=0.01)
    assert any("dropped" in warning for warning in elastic["warnings"])


def test_held_atoms_stay_and_nothing_is_dropped(solve):
    slab = fcc111("Ni", (1, 1, 4), vacuum=8)
    slab.set_constraint(FixAtoms([0, 1]))
    slab.set_initial_magnetic_moments([1, 1, -1, -1])
    relaxed = parse_structure(solve(slab, relax={"cell": False})["relax"]["structure"]).to_atoms()
    moved = np.linalg.norm(relaxed.positions - slab.positions, axis=1)
    assert moved[:2].max() < 1e-9 < 1e-3 < moved[3]
    assert relaxed.constraints[0].get_indices().tolist() == [0, 1]
    assert relaxed.get_tags().tolist() == slab.get_tags().tolist()
    assert relaxed.get_initial_magnetic_moments().tolist() == [1, 1, -1, -1]
    assert relaxed.pbc.tolist() == [True, True, False]


def test_magnetic_order_does_not_turn_the_axes(solve):
    nickel = bulk("Ni", cubic=True)
    nickel.set_initial_magnetic_moments([1, 1, -1, -1])
    elastic = solve(nickel, relax={}, elastic={})["elastic"]
    assert np.diag(elastic["elastic_tensor_GPa"]) == approx([230.7] * 3 + [147.0] * 3, rel=0.01)
    assert elastic["structure"]["magmoms_muB"] == [1, 1, -1, -1]


def test_emt_refuses_diamond(solve):
    with pytest.raises(InputError, match="EMT cannot describe C"):
        solve({"formula": "C", "prototype": "diamond"}, relax={})


def test_a_relaxation_is_judged_on_stress_too(solve):
    aluminium = bulk("Al", cubic=True) * (2, 2, 2)
    aluminium.rattle(0.01, seed=0)
    relaxed = solve(aluminium, relax={"max_force_eV_A": 0.05})["relax"]
    assert relaxed["residual_stress_GPa"] <= 1e-4


def test_the_children_of_an_unconverged_relaxation_do_not_run(project):
    flow = project.run("eos", "Cu", settings={"structure.prototype": "hcp", "relax.max_steps": 1})
    assert [result.state for result in flow.results] == ["finished", "failed", "skipped"]
    assert "did not converge" in flow["relax"].error
    with pytest.raises(KeyError, match="skipped"):
        flow["eos"].output["bulk_modulus_GPa"]


def test_a_stressed_cell_warns_with_its_stress(solve):
    elastic = solve({"formula": "Cu", "a_A": 3.5}, elastic={})["elastic"]
    assert 11 < elastic["residual_stress_GPa"] < 13
    assert f"{elastic['residual_stress_GPa']:.2f} GPa" in elastic["warnings"][0]


def test_a_large_strain_warns_with_a_fair_error(solve):
    elastic = solve({"formula": "Au"}, relax={}, elastic={"strain": 0.05})["elastic"]
    actual = max(
        abs(elastic["constants_GPa"][key] - true)
        for key, true in {"C11": 196.5, "C12": 162.5, "C44": 47.0}.items()
    )
    assert actual / 5 < elastic["nonlinear_error_GPa"] < actual * 5
    assert any("not linear" in warning for warning in elastic["warnings"])


def test_the_shape_relaxes_at_each_volume(solve):
    start = {"formula": "NiAu", "prototype": "L10"}
    found = solve(start, relax={}, eos={"volume_step": 0.004}, elastic={})
    reuss = found["elastic"]["bulk_modulus_reuss_GPa"]
    assert found["eos"]["bulk_modulus_GPa"] == approx(reuss, rel=0.003)
    scaled = solve(start, relax={}, eos={"volume_step": 0.004, "relax_shape": False})["eos"]
    assert scaled["bulk_modulus_GPa"] > 1.01 * reuss
    assert scaled["shape"] == "scaled"
    assert "only scaled" in scaled["warnings"][-1]


@pytest.mark.parametrize("a", [3.2, 3.8, 4.0])
def test_a_scan_moves_to_a_minimum_outside_it(solve, a):
    eos = solve({"formula": "Cu", "a_A": a}, eos={})["eos"]
    assert [eos["volume_per_atom_A3"], eos["bulk_modulus_GPa"]] == approx([11.565, 134.5], rel=0.01)
    assert "moved" in eos["warnings"][0]


def test_a_scan_of_scaled_cells_moves_too(solve):
    eos = solve({"formula": "Cu", "a_A": 3.8}, eos={"relax_shape": False})["eos"]
    assert eos["bulk_modulus_GPa"] == approx(134.5, rel=0.01)


def periodic_slab():
    slab = fcc111("Cu", (1, 1, 4), vacuum=8)
    slab.pbc = True
    return slab


def test_the_cell_of_a_slab_is_not_relaxed(solve):
    with pytest.raises(InputError, match="vacuum"):
        solve(periodic_slab(), relax={})


@pytest.mark.parametrize("task", ["eos", "elastic", "cohesive_energy"])
@pytest.mark.parametrize("atoms", [periodic_slab(), Icosahedron("Au", 2)])
def test_bulk_properties_of_a_slab_or_cluster_are_refused(solve, atoms, task):
    with pytest.raises(InputError, match="vacuum"):
        solve(atoms, **{task: {}})


@pytest.mark.parametrize("parameters", [{}, {"cell": False}])
def test_a_cluster_relaxes_its_ions(solve, parameters):
    relaxed = solve(Icosahedron("Au", 2), relax=parameters)["relax"]
    assert relaxed["max_force_eV_A"] <= 1e-5
    assert relaxed["volume_per_atom_A3"] is None


def test_a_formula_with_no_known_structure_asks_for_one(solve):
    with pytest.raises(InputError, match="prototype"):
        solve({"formula": "Pd2Ag7"})


def test_fit_checks():
    truth = Fit("vinet", 0.0, -3.0, 16.0, 150.0, 5.0)
    volumes = np.linspace(15, 17, 7)
    energies, pressures = truth.energies(volumes), truth.pressures(volumes)
    fit = fit_eos(volumes, energies, "birch_murnaghan")
    assert check_fit(fit, volumes, energies, pressures) == []
    assert (
        "misses the energies" in check_fit(fit, volumes, energies + 1e-3 * (-1) ** np.arange(7), pressures)[0]
    )
    assert "Pulay" in check_fit(fit, volumes, energies, pressures - 2)[0]
    for wrong in (-pressures, 10 * pressures):
        with pytest.raises(CalculationError, match="disagrees with dE/dV"):
            check_fit(fit, volumes, energies, wrong)
    assert fit_eos(volumes + 3, truth.energies(volumes + 3), "birch_murnaghan") is None


@pytest.mark.slow
def test_bulk_moduli_that_disagree_warn_everywhere(project, cli, tmp_path):
    steps = [
        {"task": "structure", "formula": "Cu", "a_A": 3.5},
        {"task": "eos", "structure": "structure"},
        {"task": "elastic", "structure": "structure"},
    ]
    flow = project.submit({"steps": steps}).wait()
    eos = flow["eos"]
    assert "from the elastic tensor" in eos.warnings[-1]
    assert eos.warnings[-1] in flow["elastic"].warnings
    assert "from the elastic tensor" in cli("show", eos.id, "--project", project.path).stdout
    assert "from the elastic tensor" in flow.table().set_index("step").loc["eos", "warnings"]
    assert eos.figure().get_supxlabel() == ""
    assert "elastic tensor" in " ".join(eos.figure(warnings=True).get_supxlabel().split())
    assert "from the elastic tensor" in cli("plot", eos.id, "--project", project.path).stderr
