import pytest

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.symmetry import space_group


def data(rows, masses="1 63.546\n2 196.97", style=""):
    box = "".join(f"0 3 {axis}lo {axis}hi\n" for axis in "xyz")
    return f"title\n2 atoms\n2 atom types\n{box}\nMasses\n\n{masses}\n\nAtoms {style}\n\n{rows}\n"


ATOMIC = "1 1 0 0 0\n2 2 1.5 1.5 1.5"


def test_a_tilted_shifted_box_with_unsorted_atoms(read, sample):
    structure = read(sample("salt.lmp")).structure
    assert (structure.symbols, structure.charges.tolist()) == (["Na", "Cl"], [1, -1])
    assert (space_group(structure).number, structure.positions[0].tolist()) == (225, [0, 0, 0])


@pytest.mark.parametrize(
    "text",
    [
        data(ATOMIC),
        data("1 1 0 0 0 0 0 1\n2 2 1.5 1.5 1.5 -1 0 0"),
        data("1 1 0.0 0 0 0\n2 2 0.0 1.5 1.5 1.5"),
        data("1 7 1 0 0 0\n2 7 2 1.5 1.5 1.5"),
        data("1 7 1 0.0 0 0 0\n2 7 2 0.0 1.5 1.5 1.5"),
        data("1 1 1 0 0 0\n2 1 2 1.5 1.5 1.5", style="# molecular"),
        data(ATOMIC, masses="1 1.0 # Cu\n2 1.0 # Au"),
        data(ATOMIC, masses="1 64\n2 197"),
        data("1 Cu 0 0 0\n2 Au 1.5 1.5 1.5", masses="Cu 63.5\nAu 197\n\nAtom Type Labels\n\n1 Cu\n2 Au"),
    ],
    ids=range(9),
)
def test_styles_and_ways_to_name_elements(read, text):
    structure = read(text).structure
    assert (structure.symbols, structure.positions[1].tolist()) == (["Cu", "Au"], [1.5] * 3)


def test_force_field_names_are_not_elements(read):
    structure = read(data(ATOMIC, masses="1 12.011 # CA\n2 12.011 # CT")).structure
    assert (structure.symbols, structure.tags.tolist()) == (["C", "C"], [1, 2])


@pytest.mark.parametrize("mass", ["1.0", "59", "40", "14.027", "72.0 # bead"])
def test_a_mass_that_tells_no_element_needs_names(read, mass):
    text = data(ATOMIC, masses=f"1 63.546\n2 {mass}")
    with pytest.raises(InputError, match=r"atom type 2.*structure.elements"):
        read(text)
    assert read(text, elements=["Cu", "Ni"]).structure.symbols == ["Cu", "Ni"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (data("1 1 1 0 0 0\n2 1 2 1.5 1.5 1.5"), "style cannot be told"),
        (data("1 1 0 0 0"), "2 atoms.*has 1"),
        (data(ATOMIC, style="# full"), "full style"),
        (data(ATOMIC).replace("0 3 ylo yhi\n", ""), "ylo yhi"),
        (data(ATOMIC).replace("2 atoms", "2000000000 atoms"), "limit"),
    ],
    ids=range(5),
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
