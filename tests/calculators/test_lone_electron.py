"""A cell of one's own in which a defect leaves an insulator an odd electron."""

import pytest
from ase.build import add_adsorbate, bulk, fcc111
from pytest import approx

from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.calculators.methods import paired_method, with_odd_electron
from atomatic_wf.structures.core.ase_atoms import from_atoms


def without_first(atoms):
    del atoms[0]
    return atoms


def covered_aluminium():
    slab = fcc111("Al", (2, 2, 3), vacuum=6, periodic=True)
    add_adsorbate(slab, "H", 1.0, "fcc")
    return slab


def hydrogen_in_helium():
    atoms = bulk("He", "fcc", 3.6) * 2
    atoms.append("H")
    atoms.positions[-1] = 1.8
    return atoms


SALT = bulk("NaCl", "rocksalt", 5.64) * 2


@pytest.mark.parametrize(
    ("atoms", "settings", "has_spin"),
    [
        (without_first(SALT.copy()), {}, True),
        (without_first(SALT.copy()) * (2, 1, 1), {}, True),  # as for its phonons
        (without_first(SALT.copy()), {"magnetic": False}, False),
        (SALT, {}, False),
        (without_first(bulk("MgO", "rocksalt", 4.2) * 2), {}, False),
        (bulk("TiN", "rocksalt", 4.24) * 3, {}, False),
        (without_first(bulk("Al") * 2), {}, False),
        (covered_aluminium(), {}, False),
    ],
)
def test_which_cells_get_spin(atoms, settings, has_spin):
    calculator = load_calculator({"name": "gpaw", **settings})
    method = calculator.method(from_atoms(atoms), Gap())
    assert (method["moments"] is not None) == has_spin


def test_a_charge_of_ones_own_pairs_the_electrons():
    calculator = load_calculator({"name": "espresso", "parameters": {"tot_charge": -1}})
    assert not any(calculator.moments(from_atoms(without_first(SALT.copy()))))


def test_a_defects_charge_decides_its_spin():
    calculator, cell = load_calculator({"name": "gpaw"}), from_atoms(without_first(SALT.copy()))
    paired = paired_method(calculator, cell, Gap(5.0))
    assert calculator.charged(paired, cell, -1)["moments"] is None
    assert with_odd_electron(calculator, paired, cell, Gap(5.0))["has_unpaired_electron"]


@pytest.mark.dft
@pytest.mark.slow
@pytest.mark.parametrize(
    "rough",
    [
        {"name": "espresso", "ecutwfc": 25, "ecutrho": 100},
        pytest.param({"name": "gpaw", "cutoff_eV": 300}, marks=pytest.mark.long),
    ],
)
def test_a_hydrogen_atom_in_helium_keeps_its_moment(project, rough):
    rough = rough | {"kpoints": [2, 2, 2], "dispersion": "none"}
    found, paired = (
        project.run("static", hydrogen_in_helium(), calculator=own)["static"].output
        for own in (rough, rough | {"magnetic": False})
    )
    assert found["magnetic_moment_per_atom_muB"] == approx(1 / 9, abs=0.002)
    assert paired["energy_eV"] - found["energy_eV"] == approx(1.0, abs=0.2)  # 1.1 eV for the free atom
