"""Which stored reactions are recalled."""

from types import SimpleNamespace

from ase.build import add_adsorbate, bulk, fcc111

from atomatic_wf.results.recalls.reactions import corrected_adsorbate
from atomatic_wf.structures.core.ase_atoms import from_atoms


def reaction_to(atoms, shifts):
    return SimpleNamespace(task="reaction", output={"shifts_eV": shifts}, structure=lambda: from_atoms(atoms))


def test_only_a_shifted_adsorbate_is_recalled():
    covered = fcc111("Pt", (2, 2, 3), vacuum=8)
    add_adsorbate(covered, "O", 1.2, "fcc")
    assert "adsorbate" in corrected_adsorbate(reaction_to(covered, {"O": 0.687}))
    assert not corrected_adsorbate(reaction_to(covered, {}))
    assert not corrected_adsorbate(reaction_to(bulk("MgO", "rocksalt", 4.2), {"O": 0.687}))
