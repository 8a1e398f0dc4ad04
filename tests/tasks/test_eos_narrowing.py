import pytest
from ase.build import bulk


def test_a_scan_across_a_change_of_shape_is_narrowed(solve):
    atoms = bulk("Cu", a=3.79, cubic=True)
    atoms.symbols = "Cu2PtAu"  # tetragonal, and c/a jumps within 3 % of its volume
    values = solve(atoms, relax={}, eos={}, elastic={})
    reuss = values["elastic"]["bulk_modulus_reuss_GPa"]
    assert values["eos"]["bulk_modulus_GPa"] == pytest.approx(reuss, rel=0.03)
    assert any("narrowed" in warning for warning in values["eos"]["warnings"])
