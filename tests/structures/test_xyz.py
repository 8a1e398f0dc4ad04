import pytest

from atomatic_wf.errors import InputError

DIMER = "2\n{}\nAu 0 0 0\nAu 0 0 {}\n"


def test_every_column_is_kept_and_the_energy_is_not(read, sample):
    imported = read(sample("nickel.xyz"))
    structure = imported.structure
    assert (structure.magmoms.tolist(), structure.tags.tolist()) == ([0.6, 0.6, -0.6, -0.6], [1, 1, 2, 2])
    assert structure.fixed[:2].tolist() == [[True] * 3, [False, False, True]]
    assert structure.to_atoms().calc is None
    assert "energy" in imported.notes[1]


@pytest.mark.parametrize(
    "resave",
    [
        str.lower,
        str.upper,
        lambda text: text.replace('"', "'").replace("=", " = "),
        lambda text: text.replace('"T T T"', "[True, True, True]"),
        lambda text: text.replace(
            '"3.52 0.0 0.0 0.0 3.52 0.0 0.0 0.0 3.52"', "[[3.52,0,0], [0,3.52,0], [0,0,3.52]]"
        ),
        lambda text: text.replace("Ni", "28").replace("species:S", "Z:I"),
    ],
)
def test_other_spellings(read, sample, resave):
    assert (
        read(resave(sample("nickel.xyz"))).structure.to_dict()
        == read(sample("nickel.xyz")).structure.to_dict()
    )


@pytest.mark.parametrize("comment", ["", "a dimer", "17", "H 1 2 3"])
def test_a_plain_file_is_a_cluster(read, comment):
    structure = read(DIMER.format(comment, 2.5)).structure
    assert (structure.symbols, structure.pbc.any()) == (["Au", "Au"], False)


def test_appended_vectors_make_it_periodic(read):
    assert read(DIMER.format("", 2.5) + "VEC1 0 0 5\n").structure.pbc.tolist() == [True, False, False]


def test_the_last_frame_is_taken_and_that_is_said(read):
    text = "".join(DIMER.format(step, length) for step, length in enumerate((2.4, 2.5, 2.6)))
    assert "3 frames" in read(text).warnings[0]
    assert [read(text, frame=f).structure.positions[1, 2] for f in (None, 0, -2)] == [2.6, 2.4, 2.5]
    with pytest.raises(InputError, match="numbered 0 to 2"):
        read(text, frame=3)
    with pytest.raises(InputError, match=r"Line 9 .*earlier `frame`"):
        read(text.removesuffix("Au 0 0 2.6\n"))


def test_atom_types_are_not_taken_for_hydrogen_and_helium(read):
    text = "2\nAtoms. Timestep: 0\n1 0 0 0\n2 0 0 2.5\n"
    with pytest.raises(InputError, match="no element names"):
        read(text)
    assert read(text, elements=["Cu", "Au"]).structure.symbols == ["Cu", "Au"]


@pytest.mark.parametrize(("mass", "kept", "warning"), [(1.008, False, "hydrogen's"), (210, True, "kept")])
def test_odd_masses_are_pointed_out(read, mass, kept, warning):
    imported = read(f"1\nProperties=species:S:1:pos:R:3:masses:R:1\nAu 0 0 0 {mass}\n")
    assert (imported.structure.masses is not None) == kept
    assert warning in imported.warnings[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4\n", "3\n", "3 atoms, but more"),
        ("4\n", "5\n", "5 atoms, but only 4"),
        ("4\n", "4000000000\n", "limit"),
        (' 3.52"', '"', "nine numbers"),
        ('T T T"', 'T T"', "pbc"),
        (" 0.6 1 F", " 1 F", "Line 3 .*9 columns"),
        ("Ni 0.00 0.00", "Qq 0.00 0.00", "Line 3 .*element"),
        ("1.76 1.76 0.00", "1,76 1,76 0,00", "Line 4"),
        ("initial_magmoms", "occupancy", "partial occupancy"),
        ("energy=-21.5", r'occupancy="_JSON {\"0\": {\"Ni\": 0.5, \"Cu\": 0.5}}"', "partial occupancy"),
    ],
)
def test_faults_are_named(read, sample, old, new, message):
    with pytest.raises(InputError, match=message):
        read(sample("nickel.xyz").replace(old, new))
