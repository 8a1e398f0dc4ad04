import numpy as np
import pytest

from atomatic_wf.errors import InputError

VELOCITIES = "\n" + " 0.01 0.02 0.03\n" * 4


@pytest.fixture
def text(sample):
    return sample("POSCAR")


def test_selective_dynamics_are_along_the_lattice(read, text):
    structure = read(text).structure
    assert (structure.symbols, structure.volume) == (["Au", "Cu", "Cu", "Cu"], pytest.approx(3.75**3))
    assert structure.fixed.astype(int).tolist() == [[1, 1, 1], [0, 0, 1], [0, 0, 0], [0, 0, 0]]
    assert structure.fixed_along == "lattice"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ordered alloy", ""), ("ordered alloy", "4"), ("ordered alloy", "# a\nb\nc"),
        ("Direct", " cartesian"),
        ("3.75", "-52.734375"), ("3.75", "3.75 3.75 3.75"), ("3.75", "0.375D+01 ! scale"),
        ("Au Cu", "Au/0a1b2c Cu_pv"), ("Au Cu", "AU cu"), ("Au Cu\n1 3", "Au Cu\nCu\n1 2\n1"),
        ("Au Cu\n1 3", "Au Ag Cu\n1 0 3"), (" T", " .TRUE."), ("0.0 T T T\n", "0.0 T T T\n" + VELOCITIES),
    ],
)  # fmt: skip
def test_other_ways_to_write_the_same_crystal(read, text, old, new):
    imported, reference = read(text.replace(old, new)), read(text).structure
    assert imported.structure.symbols == reference.symbols
    assert imported.structure.positions == pytest.approx(reference.positions)
    assert np.array_equal(imported.structure.fixed, reference.fixed)
    assert imported.warnings == []


@pytest.mark.parametrize("title", ["Au Cu", "au cu", "AuCu3", "FCC Au Cu alloy", "Au2Cu6 relaxed"])
def test_names_from_the_title_are_announced(read, text, title):
    imported = read(text.replace("Au Cu\n", "").replace("ordered alloy", title))
    assert imported.structure.formula == "Cu3Au"
    assert "title" in imported.warnings[0]


@pytest.mark.parametrize("title", ["relaxed cell", "Cu3Au", "Cu", "FCC", ""])
def test_missing_names_are_asked_for(read, text, title):
    nameless = text.replace("Au Cu\n", "").replace("ordered alloy", title)
    with pytest.raises(InputError, match=r"no element names.*structure.elements"):
        read(nameless)
    assert read(nameless, elements=["al", "Ni"]).structure.formula == "Ni3Al"


def test_labels_after_the_positions_beat_the_title(read):
    imported = read("Na Cl\n1\n3 0 0\n0 3 0\n0 0 3\n1 1\nDirect\n0 0 0 Ni\n.5 .5 .5 Al\n")
    assert (imported.structure.symbols, imported.warnings) == (["Ni", "Al"], [])


def test_three_counts_under_a_blank_title_are_not_a_lattice_vector(read):
    text = "\n1\n4 0 0\n0 4 0\n0 0 4\n1 1 1\nDirect\n0 0 0\n.5 .5 .5\n.5 .5 0\n"
    assert read(text, elements=["K", "Mg", "F"]).structure.volume == pytest.approx(64)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1 3", "1 2", "add up to 3 atoms.*more"),
        ("1 3", "1 1", "add up to 2 atoms.*more"),
        ("1 3", "1 4", "add up to 5 atoms.*only 4"),
        (" 0.5 0.5 0.0 T T T\n", VELOCITIES, "add up to 4 atoms"),
        ("1 3", "1 999999999999", "limit"),
        ("1 3", "4", "2 elements for 1 counts"),
        ("Au Cu", "A Q", "are elements"),
        ("3.75", "3,75", "Line 2 .*scale factor"),
        ("3.75", "0", "scale factor"),
        ("3.75", "1.0", "overlap"),
        ("0.0 0.5 0.5", "0.0 nan 0.5", "Line 11"),
        ("T T F", "T T", "Line 11 .*three flags"),
        ("Direct\n", "", "Direct or Cartesian"),
        ("Direct", "Direct configuration= 1", "XDATCAR"),
    ],
)
def test_faults_are_named(read, text, old, new, message):
    with pytest.raises(InputError, match=message):
        read(text.replace(old, new), format="poscar")


def test_given_elements_must_agree_with_the_file(read, text):
    with pytest.raises(InputError, match="names Au Cu, but"):
        read(text, elements=["Cu", "Au"])
    with pytest.raises(InputError, match="2 kinds of atom"):
        read(text, elements=["Cu"])
