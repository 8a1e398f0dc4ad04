"""Files as other programs wrote them. They keep their own licences, so they lie beside the checkout."""

import numpy as np
import pytest

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.checks import parse_structure
from atomatic_wf.structures.core.shapes import require_bulk
from atomatic_wf.structures.io.read import load_bytes, read_structure
from atomatic_wf.structures.io.write import write_structure


@pytest.fixture
def public(shared):
    return lambda name, **choices: read_structure(load_bytes(shared / "structures" / name), name, **choices)


@pytest.mark.parametrize(
    ("name", "composition", "volume", "is_bulk"),
    [
        ("Cu_mp-30_primitive.cif", "Cu", 11.8242, True),
        ("Cu_slab_init.cif", "Cu12", 283.647, False),
        ("LiFePO4_vesta.cif", "Li4Fe4P4O16", 299.608, True),
        ("LiFePO4_pymatgen.json", "Li4Fe4P4O16", 299.608, True),
        ("NiO_magnetic.mcif", "Ni32O32", 8.35**3, True),
        ("POSCAR_v4_negscale_FePO4", "Fe4P4O16", 300.657, True),
        ("CONTCAR_npt_Si8", "Si8", 164.703, True),
        ("CONTCAR.relax1.gz", "Dy9", 567.968, False),
        ("data.quartz", "Si3O6", 113.007, True),
        ("POSCAR_v4_seldyn_HZn", "Zn32H", 493.039, True),
        ("aSi_N8.xyz", "Si8", 161.246, True),
        ("SiC_lefthanded.xyz", "Si6C6", 124.338, True),
        ("Au_923.xyz", "Au923", 0, False),
        ("ni_ibrav2.in", "Ni", 10.651, True),
    ],
)
def test_contents(public, name, composition, volume, is_bulk):
    structure = public(name).structure
    assert (structure.composition, structure.volume) == (composition, pytest.approx(volume, abs=1e-3))
    if is_bulk:
        require_bulk(structure, "this")
    else:
        with pytest.raises(InputError, match="vacuum"):
            require_bulk(structure, "this")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Li10GeP2S12_partial_vesta.cif", "partial occupancy"),
        ("POSCAR_v5_negscale_Cu256", "0.64 Å apart"),
        ("two_blocks.cif", "cold, hot"),
        ("mixed_site.cif", "mixed site"),
        ("POSCAR_no_species", "no element names.*elements"),
    ],
)
def test_refusals(public, name, message):
    with pytest.raises(InputError, match=message):
        public(name)


def test_what_the_files_say_beyond_their_atoms(public):
    moments = public("NiO_magnetic.mcif").structure.magmoms
    assert np.sort(moments) == pytest.approx([-(6**0.5)] * 16 + [0] * 32 + [6**0.5] * 16)
    assert public("ni_ibrav2.in").structure.magmoms[0] > 0
    assert np.linalg.det(public("LiFePO4_pymatgen.json").structure.cell) < 0
    assert "hydrogen's" in public("aSi_N8.xyz").warnings[0]
    assert public("two_blocks.cif", block="cold").structure.volume == pytest.approx(3.603**3)
    titled = public("POSCAR_v4_seldyn_HZn")
    assert ("title" in titled.warnings[0], titled.structure.fixed.all(axis=1).sum()) == (True, 5)


@pytest.mark.parametrize("name", ["POSCAR", "out.xyz"])
def test_thirteen_fixed_atoms_survive_storage_and_export(public, tmp_path, name):
    structure = parse_structure(public("POSCAR_v5_seldyn_velocities").structure.to_dict())
    write_structure(structure, tmp_path / name)
    back = read_structure(load_bytes(tmp_path / name), name).structure
    assert (back.composition, back.fixed.all(axis=1).sum(), back.fixed.sum()) == ("Mg10Ne3H2O4", 13, 39)
