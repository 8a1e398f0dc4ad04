"""EMT values from an independent ASE calculation: 0.001 Å on lengths and 1 % on the rest."""

import numpy as np
import pytest
from pytest import approx

FCC = {
    "Al": (3.9943, 15.931, 53.3, 32.9, 36.2, 39.7),
    "Cu": (3.5898, 11.565, 172.6, 115.4, 89.9, 134.5),
    "Au": (4.0562, 16.684, 196.5, 162.5, 47.0, 173.8),
    "Ni": (3.4871, 10.601, 230.7, 148.8, 147.0, 176.1),
}
HCP_COPPER = {"formula": "Cu", "prototype": "hcp"}


@pytest.mark.parametrize("element", FCC)
def test_fcc_metals(solve, element):
    a, volume, c11, c12, c44, modulus = FCC[element]
    relaxed, eos, elastic = list(solve({"formula": element}, relax={}, eos={}, elastic={}).values())[1:]
    assert relaxed["lattice_A"] == approx([a] * 3, abs=1e-3)
    assert eos["lattice_A"] == approx([a] * 3, abs=1e-3)
    assert eos["volume_per_atom_A3"] == approx(volume, rel=1e-3)
    assert [eos["bulk_modulus_GPa"], elastic["bulk_modulus_GPa"]] == approx([modulus] * 2, rel=0.01)
    assert elastic["constants_GPa"] == approx({"C11": c11, "C12": c12, "C44": c44}, rel=0.01)
    assert (elastic["n_strains"], elastic["stable"], elastic["warnings"]) == (2, True, [])


@pytest.mark.parametrize(("element", "energy"), [("Al", -0.004883), ("Au", -0.000135)])
def test_relaxed_energies(solve, element, energy):
    assert solve({"formula": element}, relax={})["relax"]["energy_per_atom_eV"] == approx(energy, abs=1e-6)


def test_hcp_copper_has_relaxed_ion_constants(solve):
    found = solve(HCP_COPPER, relax={}, elastic={})
    assert found["relax"]["lattice_A"] == approx([2.5386, 2.5386, 4.1430], abs=1e-3)
    expected = {"C11": 216.4, "C12": 112.1, "C13": 74.8, "C33": 254.0, "C44": 49.3}
    assert found["elastic"]["constants_GPa"] == approx(expected, rel=0.01)
    tensor = np.array(found["elastic"]["elastic_tensor_GPa"])
    assert tensor[5, 5] == approx(52.1, rel=0.01)
    assert tensor[5, 5] == approx((tensor[0, 0] - tensor[0, 1]) / 2)
    assert found["elastic"]["n_strains"] == 4


def test_clamped_ions_are_labelled(solve):
    elastic = solve(HCP_COPPER, relax={}, elastic={"relax_ions": False})["elastic"]
    tensor = np.array(elastic["elastic_tensor_GPa"])
    assert [tensor[0, 0], tensor[0, 1], tensor[5, 5]] == approx([233.6, 94.8, 69.4], rel=0.01)
    assert elastic["ions"] == "clamped"
    assert "clamped-ion" in elastic["warnings"][0]


def test_bcc_copper_finishes_unstable(solve):
    found = solve({"formula": "Cu", "prototype": "bcc"}, relax={}, elastic={})
    assert found["relax"]["lattice_A"][0] == approx(2.8554, abs=1e-3)
    constants = found["elastic"]["constants_GPa"]
    assert [constants["C11"], constants["C12"]] == approx([125.7, 134.0], rel=0.01)
    assert found["elastic"]["stable"] is False
    assert "unstable" in found["elastic"]["warnings"][0]


def test_copper_at_ten_gigapascal(solve):
    found = solve({"formula": "Cu"}, relax={"pressure_GPa": 10}, eos={}, elastic={})
    assert [found[task]["volume_per_atom_A3"] for task in ("relax", "eos")] == approx([10.837] * 2, abs=2e-3)
    assert found["relax"]["pressure_GPa"] == approx(10, abs=1e-3)
    assert found["eos"]["bulk_modulus_GPa"] == approx(173.7, rel=0.01)
    constants = found["elastic"]["constants_GPa"]
    assert [constants["C11"], constants["C12"]] == approx([219.5, 150.7], rel=0.01)
    assert found["elastic"]["warnings"] == []


@pytest.mark.parametrize("form", ["Birch-Murnaghan", "murnaghan", "Vinet", "poirier_tarantola"])
def test_every_form_fits_gold(solve, form):
    eos = solve({"formula": "Au"}, relax={}, eos={"form": form})["eos"]
    assert eos["bulk_modulus_GPa"] == approx(173.8, rel=0.01)
    assert eos["volume_per_atom_A3"] == approx(16.684, abs=0.005)
