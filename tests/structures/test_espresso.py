import re

import numpy as np
import pytest
from ase.cell import Cell

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.symmetry import space_group
from atomatic_wf.structures.io.formats.espresso_input import BOHR_A

CELLDM = "celldm(1)=8, celldm(2)=1.1, celldm(3)=1.3, celldm(4)=0.1, celldm(5)=0.2, celldm(6)=0.3"


def pw_input(system, positions="crystal\nSi 0 0 0", cards=""):
    return f"&system\n {system}, nat=1, ntyp=1\n/\n{cards}\nATOMIC_POSITIONS {positions}\n"


# Each lattice's third vector in units of a, and its space group. pw.x 7.5 prints the same vectors.
@pytest.mark.parametrize(
    ("ibrav", "third", "group"),
    [
        (1, [0, 0, 1], 221), (2, [-0.5, 0.5, 0], 225), (3, [-0.5, -0.5, 0.5], 229),
        (-3, [0.5, 0.5, -0.5], 229),
        (4, [0, 0, 1.3], 191), (5, [-0.67082, -0.38730, 0.63246], 166),
        (-5, [0.68138, 0.68138, -0.26731], 166),
        (6, [0, 0, 1.3], 123), (7, [-0.5, -0.5, 0.65], 139), (8, [0, 0, 1.3], 47), (9, [0, 0, 1.3], 65),
        (-9, [0, 0, 1.3], 65), (91, [0, 0.55, 0.65], 65), (10, [0, 0.55, 0.65], 69),
        (11, [-0.5, -0.55, 0.65], 71), (12, [0, 0, 1.3], 10), (-12, [0.26, 0, 1.27373], 10),
        (13, [0.5, 0, 0.65], 12), (-13, [0.26, 0, 1.27373], 12), (14, [0.26, 0.05451, 1.27257], 2),
    ],
)  # fmt: skip
def test_every_ibrav(read, ibrav, third, group):
    structure = read(pw_input(f"ibrav={ibrav}, {CELLDM}")).structure
    assert structure.cell[2] / (8 * BOHR_A) == pytest.approx(third, abs=2e-5)
    assert space_group(structure).number == group


def test_lengths_and_cosines(read):
    cell = read(pw_input("ibrav=14, A=4, B=5, C=6, cosAB=.1, cosAC=.2, cosBC=.3")).structure.cell
    assert Cell(cell).cellpar() == pytest.approx([4, 5, 6, *np.degrees(np.arccos([0.3, 0.2, 0.1]))])


@pytest.mark.parametrize(
    ("system", "cell_unit", "size", "position"),
    [
        ("", "angstrom", 4, "(angstrom)\nSi 1 0 0"),
        ("", "", 4 / BOHR_A, f"bohr\nSi {1 / BOHR_A} 0 0"),
        ("", "{bohr}", 4 / BOHR_A, "alat\nSi 0.25 0 0"),
        (", A=2", "alat", 2, "\nSi 0.5d0 0 0"),
        (", A=2", "", 2, "crystal\nsi1 (1-1/2)^2 0 0"),
    ],
)
def test_units(read, system, cell_unit, size, position):
    cards = f"CELL_PARAMETERS {cell_unit}\n{size} 0 0\n0 {size} 0\n0 0 {size}"
    structure = read(pw_input(f"ibrav=0{system}", position, cards)).structure
    assert structure.volume == pytest.approx(64)
    assert structure.positions[0] == pytest.approx([1, 0, 0])


def test_magnetic_order_and_fixed_axes(read, sample):
    text = sample("iron.pwi")
    structure = read(text).structure
    assert (structure.volume, structure.magmoms.tolist()) == (pytest.approx(2.87**3), [2, -2])
    assert structure.fixed[0].tolist() == [True, True, False]
    assert read(text.replace("nspin = 2", "nspin = 1")).structure.magmoms.tolist() == [0, 0]
    assert read(text.replace("nspin = 2", "")).structure.magmoms is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("nat = 2", "nat = 3", "nat = 3, but lists 2"),
        ("ibrav = 1", "ibrav = 15", "no ibrav = 15"),
        ("ibrav = 1", "ibrav = 4", "celldm.*missing"),
        ("ibrav = 1", "ibrav = 0", "needs CELL_PARAMETERS"),
        ("A = 2.87d0", "A = $ALAT", "should be one number"),
        ("A = 2.87d0", "A = 2,87", "should be one number"),
        ("A = 2.87d0", "A = 5.74/2", "fraction"),
        ("A = 2.87d0", "A = 2.87, celldm(1) = 5", "both celldm and A"),
        ("{crystal}", "crystal_sg", "Wyckoff"),
        ("1/2 1/2", "1/0 1/2", "Line 16"),
        ("1/2 1/2", "9^9^9^9 1/2", "Line 16"),
        ("nspin = 2", "noncolin = .true., angle1(2) = 90", "non-collinear"),
    ],
)
def test_faults_in_an_input_are_named(read, sample, old, new, message):
    with pytest.raises(InputError, match=message):
        read(sample("iron.pwi").replace(old, new))


def test_an_output_gives_its_last_structure(read, sample):
    last, first = read(sample("silicon.pwo")), read(sample("silicon.pwo"), frame=0)
    assert space_group(last.structure).lattice_A[0] == pytest.approx(1.01 * 10.2 * BOHR_A)
    assert (space_group(last.structure).number, last.warnings) == (227, [])
    assert (last.structure.magmoms.tolist(), last.structure.fixed[0].all()) == ([0.5, -0.5], True)
    assert first.structure.positions[1] == pytest.approx([0.26 * 10.2 * BOHR_A] * 3)


def test_an_unfinished_output_says_so(read, sample):
    text = sample("silicon.pwo")
    assert "did not finish" in read(text.replace("JOB DONE", "")).warnings[0]
    assert "converged" in read(text + "The maximum number of steps has been reached.\n").warnings[0]
    with pytest.raises(InputError, match="cut off"):
        read(text[: text.rindex("0.2525") + 4])


def two_species(first, second, system="A=3.57"):
    labels = [row.split()[0] for row in (first, second)]
    return (
        f"&system\n ibrav=2, nat=2, ntyp=2\n {system}\n/\nATOMIC_SPECIES\n{first}\n{second}\n"
        f"ATOMIC_POSITIONS crystal\n{labels[0]} 0 0 0\n{labels[1]} 0.25 0.25 0.25\n"
    )


@pytest.mark.parametrize("file", ["C.pbe-n-kjpaw.UPF", "c_pbe_v1.2.uspp.F.UPF", "carbon.upf"])
def test_the_element_is_the_pseudopotentials_and_not_the_labels(read, file):
    assert read(two_species(f"Ca 12.011 {file}", f"Cb 12.011 {file}")).structure.symbols == ["C", "C"]


def test_so_it_is_in_an_output(read, sample):
    text = re.sub(r"(?m)^( *(?:\d+ +)?)Si(?= )", r"\1Sn", sample("silicon.pwo"))
    table = "     atomic species   valence    mass     pseudopotential\n     Sn  4.00  28.08550  Si( 1.00)\n"
    assert read(text).structure.elements == ("Sn",) and read(text + table).structure.elements == ("Si",)


def test_an_isotopes_mass_is_kept(read):
    imported = read(two_species("Li 6.94 Li.upf", "H 2.0141 H.upf", "A=4.6"))
    assert imported.structure.masses.tolist() == [6.94, 2.0141] and "masses" in imported.warnings[0]
    assert read(two_species("Li 1.0 Li.upf", "H 1.0 H.upf", "A=4.6")).structure.masses is None


def test_hubbard_in_the_old_style_is_no_card(read):
    text = two_species("Zn 65.38 Zn.upf", "O 16.0 O.upf", "A=4.6\n Hubbard_U(1)=6\n Hubbard_U(2) = 1")
    assert read(text).structure.formula == "ZnO"


@pytest.mark.parametrize(("given", "moment"), [(1.0, 1), (2.5, 2.5), (0.25, 2)])
def test_a_starting_magnetization_of_one_is_a_moment(read, given, moment):
    text = two_species(
        "Fe 55.85 Fe.upf", "N 14.0 N.upf", f"A=4.3, nspin=2, starting_magnetization(1)={given}"
    )
    assert read(text).structure.magmoms.tolist() == [moment, 0]
