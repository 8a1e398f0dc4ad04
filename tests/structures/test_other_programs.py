"""The formats that ase.io parses, and what it would misread."""

from pathlib import Path

import ase
import numpy as np
import pytest
from ase.build import bulk, molecule
from ase.calculators.castep import Castep
from ase.constraints import FixAtoms
from ase.io import read as ase_read
from ase.io import write
from ase.io.jsonio import encode
from pytest import approx

from atomatic_wf import InputError

pytestmark = pytest.mark.filterwarnings("ignore")  # those of ASE's writers
ASE_DATA = Path(ase.__file__).parent / "test" / "testdata"
CRYSTAL = bulk("GaN", "wurtzite", a=3.19, c=5.19)
DUMP = """ITEM: TIMESTEP
0
ITEM: NUMBER OF ATOMS
2
ITEM: BOX BOUNDS pp pp pp
-1.44 1.44
-1.44 1.44
-1.44 1.44
ITEM: ATOMS id type {columns} x y z
2 2 {second} 0.0 0.0 0.0
1 1 {first} -1.44 -1.44 -1.44
"""
WATER_MOL = """
  program 01012600003D

  3  2  0  0  0  0  0  0  0  0999 V2000
    0.0000    0.0000    0.1193 O   0  0
    0.0000    0.7632   -0.4770 H   0  0
    0.0000   -0.7632   -0.4770 H   0  0
  1  2  1  0
  1  3  1  0
M  END
"""
RESAVED = {
    "as written": lambda text: text,
    "crlf and bom": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "trailing blanks": lambda text: text.replace("\n", "  \n").rstrip(),
    "upper case": str.upper,
    "lower case": str.lower,
}


@pytest.fixture
def written(tmp_path):
    def text(ase_format, atoms=CRYSTAL, **options):
        if ase_format == "castep-cell":  # or ASE would look for CASTEP itself
            atoms = atoms.copy()
            atoms.calc = Castep(keyword_tolerance=3, directory=tmp_path)
        write(tmp_path / "file", atoms, ase_format, **options)
        return (tmp_path / "file").read_text()

    return text


def assert_same(structure, atoms):
    assert structure.symbols == list(atoms.symbols) and structure.pbc.tolist() == atoms.pbc.tolist()
    found = structure.to_atoms()
    assert found.cell.cellpar() == approx(atoms.cell.cellpar(), abs=2e-3)
    assert found.get_all_distances(mic=True) == approx(atoms.get_all_distances(mic=True), abs=2e-3)


@pytest.mark.parametrize("resave", RESAVED)
@pytest.mark.parametrize("ase_format", ["vasp-xdatcar", "aims", "castep-cell", "xsf", "proteindatabank"])
def test_inputs_however_they_were_saved(read, written, ase_format, resave):
    atoms = CRYSTAL[[0, 2, 1, 3]]
    imported = read(RESAVED[resave](written(ase_format, atoms)))
    assert_same(imported.structure, atoms)
    assert imported.structure.magmoms is None and imported.warnings == []


@pytest.mark.parametrize("resave", RESAVED)
def test_a_mol_file_and_a_dump_however_they_were_saved(read, resave):
    assert_same(read(RESAVED[resave](WATER_MOL)).structure, molecule("H2O"))
    alloy = read(RESAVED[resave](DUMP.format(columns="element", first="Ni", second="Al"))).structure
    assert alloy.symbols == ["Ni", "Al"] and alloy.scaled_positions[1] == approx([0.5] * 3)


@pytest.mark.parametrize("resave", RESAVED)
@pytest.mark.parametrize(
    ("name", "ase_format"),
    [
        ("vasp/OUTCAR_example_1", "vasp-out"),
        ("vasp/vasprun_pstress.xml", "vasp-xml"),
        ("aims/relax.out", "aims-output"),
        ("castep/md.castep", "castep-castep"),
    ],
)
def test_real_outputs_are_read_rightly_or_refused(read, name, ase_format, resave):
    if not (ASE_DATA / name).exists():
        pytest.skip("this ASE comes without its test files")
    try:
        imported = read(RESAVED[resave]((ASE_DATA / name).read_text()))
    except InputError:
        assert resave not in ("as written", "crlf and bom")
    else:
        assert_same(imported.structure, ase_read(ASE_DATA / name, -1, ase_format))


def test_an_output_that_was_cut_off_warns(read):
    text = (ASE_DATA / "vasp" / "OUTCAR_example_1").read_text()
    assert "did not finish" in read(text.partition("General timing")[0]).warnings[0]


def test_json_of_ase_keeps_moments_and_constraints(read, written):
    atoms = bulk("Ni", cubic=True)
    atoms.set_initial_magnetic_moments([1, 1, -1, -1])
    atoms.set_constraint(FixAtoms([0]))
    for text in (written("json", atoms), encode(atoms), written("aims", atoms)):
        structure = read(text).structure
        assert structure.magmoms.tolist() == [1, 1, -1, -1] and structure.fixed[:, 0].tolist() == [1, 0, 0, 0]


def test_frames(read, written):
    from ase.calculators.singlepoint import SinglePointCalculator

    first, second = bulk("Cu", a=3.6), bulk("Cu", a=3.7)
    for atoms in (first, second):
        atoms.calc = SinglePointCalculator(atoms, energy=0, free_energy=0, forces=np.zeros((1, 3)))
    for ase_format in ("xsf", "proteindatabank", "castep-geom"):
        text = written(ase_format, [first, second])
        assert_same(read(text, frame=0).structure, first)
        assert read(text).structure.volume == approx(second.get_volume(), rel=2e-3)
    changing = written("vasp-xdatcar", first) + written("vasp-xdatcar", second)
    assert_same(read(changing).structure, second)


def test_the_types_of_a_dump_are_no_atomic_numbers(read):
    bare = DUMP.format(columns="", first="", second="")
    with pytest.raises(InputError, match="elements"):
        read(bare)
    with pytest.raises(InputError, match="elements"):
        read(DUMP.format(columns="element", first="C", second="C"))
    assert read(bare, elements=["Ni", "Al"]).structure.symbols == ["Ni", "Al"]
    assert read(DUMP.format(columns="mass", first="58.69", second="26.98")).structure.symbols == ["Ni", "Al"]


def test_lammps_units(read, sample):
    body = sample("salt.lmp").partition("\n")[2]
    usual = read(f"written by LAMMPS, units = metal\n{body}").structure.volume
    assert read(f"written by LAMMPS, units = electron\n{body}").structure.volume == approx(
        usual * 0.52917721**3
    )
    with pytest.raises(InputError, match="units 'lj'"):
        read(f"written by LAMMPS, units = lj\n{body}")
    with pytest.raises(InputError, match="units 'lj'"):
        read("ITEM: UNITS\nlj\n" + DUMP.format(columns="element", first="Ni", second="Al"))


def test_what_ase_would_misread_is_refused(read, written):
    cases = [
        (written("proteindatabank").replace("P 1", "P 63"), "Give the CIF"),
        (written("aims") + "empty 0.0 0.0 1.0 N\n", "Line"),
        (written("castep-cell").replace("%BLOCK LATTICE_CART", "%BLOCK LATTICE_CART\npm"), "unit"),
        (written("vasp-xdatcar").rstrip().rpartition("\n")[0], "cut off"),
        (WATER_MOL.replace("3D", "2D").replace("0.1193", "0.0000").replace("-0.4770", " 0.0000"), "2D"),
        ('<!DOCTYPE a [<!ENTITY b "c">]>\n<modeling>', "entities"),
    ]
    for text, cause in cases:
        with pytest.raises(InputError, match=cause):
            read(text)


def test_a_mol_file_gives_its_charge_and_tells_of_missing_hydrogen(read):
    assert read(WATER_MOL.replace("M  END", "M  CHG  1   1   1\nM  END")).structure.charge == 1
    lines = WATER_MOL.replace("  3  2  0", "  2  1  0").splitlines()
    assert "hydrogen" in read("\n".join(lines[:6] + lines[7:8] + lines[9:])).warnings[0]
