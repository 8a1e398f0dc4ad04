import re

import numpy as np
import pytest

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.symmetry import space_group


def cif(sites, group="P 1", cell="4 4 4 90 90 90", columns="label", extra="", name="test"):
    tags = [f"length_{x}" for x in "abc"] + [f"angle_{x}" for x in ("alpha", "beta", "gamma")]
    lines = [f"data_{name}", *(f"_cell_{tag} {value}" for tag, value in zip(tags, cell.split(), strict=True))]
    lines += [f"_symmetry_space_group_name_H-M '{group}'" if group else "", extra, "loop_"]
    lines += [f"_atom_site_{tag}" for tag in [*columns.split(), "fract_x", "fract_y", "fract_z"]]
    return "\n".join([*lines, *sites.split(";")]) + "\n"


def test_a_database_entry(read, sample):
    imported = read(sample("rutile.cif"))
    assert "Ti2O4, space group P4_2/mnm (136), 62.449 Å³" in imported.notes[0]
    assert imported.warnings == []


@pytest.mark.parametrize(
    "resave",
    [
        str.upper,
        str.lower,
        lambda text: text.replace("'", ""),
        lambda text: text.replace("data_1000001", ""),
        lambda text: "Downloaded for Müller\n" + text.replace("data_1000001", "data_my crystal"),
        lambda text: re.sub(r"_(cell|atom_site|symmetry_equiv)_", r"_\1.", text),
        lambda text: text.replace("1/2", "0.5000"),
        lambda text: text.replace("\n", "  # remark\n"),
        lambda text: text.replace("\n_cell_", " _cell_"),
        lambda text: text.replace("4 0.3048(1)", "4\n0.3048(1)"),
        lambda text: text.replace("'O2 Ti'", "\n;\nO2 Ti\n;"),
        lambda text: text.replace("62.45", ""),
        lambda text: text + "_cell_length_a 4.594(1)\nloop_\n_geom_a\n_geom_b\n1 2 'open\n",
        lambda text: text.replace("_cell_angle_alpha", "loop_\n_symmetry_empty\n_cell_angle_alpha"),
        lambda text: "data_global\n_journal_year 2000\n" + text,
    ],
)
def test_slips_and_styles_change_nothing(read, sample, resave):
    imported = read(resave(sample("rutile.cif")))
    assert imported.structure.to_dict() == read(sample("rutile.cif")).structure.to_dict()
    assert imported.warnings == []


@pytest.mark.parametrize(
    ("group", "cell", "sites", "composition", "number"),
    [
        ("Fm-3m", "3.6 3.6 3.6 90 90 90", "Cu1 0 0 0", "Cu4", 225),
        ("F M 3 M", "3.6 3.6 3.6 90 90 90", "CU 0 0 0", "Cu4", 225),
        ("225", "3.6 3.6 3.6 90 90 90", "Cu1 0 0 0", "Cu4", 225),
        ("P6_3/mmc", "3.2 3.2 5.2 90 90 120", "Mg1 0.333 0.667 0.25", "Mg2", 194),
        ("F d -3 m S", "5.43 5.43 5.43 90 90 90", "Si1 0 0 0", "Si8", 227),
        ("F d -3 m Z", "5.43 5.43 5.43 90 90 90", "Si1 .125 .125 .125", "Si8", 227),
        ("F d -3 m :2", "5.43 5.43 5.43 90 90 90", "Si1 1/8 1/8 1/8", "Si8", 227),
        ("R -3 m", "4.51 4.51 4.51 57.1 57.1 57.1", "Sb1 .233 .233 .233", "Sb2", 166),
        ("R -3 m H", "4.31 4.31 11.27 90 90 120", "Sb1 0 0 .233", "Sb6", 166),
        ("P b n m", "5 9 6 90 90 90", "Fe1 .1 .2 .25;O1 .4 .1 .05", "Fe4O8", 62),
        ("P 21/n", "5 9 6 90 100 90", "Fe1 .1 .2 .2;O1 .4 .1 .05", "Fe4O4", 14),
    ],
)
def test_a_space_group_given_only_by_name(read, group, cell, sites, composition, number):
    imported = read(cif(sites, group, cell))
    assert (imported.structure.composition, space_group(imported.structure).number) == (composition, number)
    assert not any("origin" in warning for warning in imported.warnings)


@pytest.mark.parametrize("site", ["Si1 0 0 0", "Si1 .125 .125 .125"])
def test_an_unstated_origin_is_settled_by_the_contents_or_warned_of(read, site):
    arguments = site, "F d -3 m", "5.43 5.43 5.43 90 90 90"
    guessed = read(cif(*arguments))
    settled = read(cif(*arguments, extra="_chemical_formula_sum Si\n_cell_formula_units_Z 8"))
    assert len(guessed.structure) == len(settled.structure) == 8
    assert "two origins" in guessed.warnings[0]
    assert settled.warnings == []


@pytest.mark.parametrize(
    ("label", "formula", "element", "warned"),
    [
        ("Ca1", "", "Ca", False), ("CA1", "", "Ca", True), ("CA1", "C", "C", False), ("Ow1", "O", "O", False),
        ("Wat1", "", "O", True), ("SiT1", "", "Si", False), ("co1", "Co", "Co", False), ("D1", "", "H", True),
        ("NH4", "", "N", True),
    ],
)  # fmt: skip
def test_elements_from_labels(read, label, formula, element, warned):
    imported = read(cif(f"{label} 0 0 0", extra=f"_chemical_formula_sum '{formula}'"))
    assert (imported.structure.symbols, bool(imported.warnings)) == ([element], warned)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (cif("Cu1 0.9 0 0 0", columns="label occupancy"), "partial occupancy"),
        (cif("M1 '0.75Cu + 0.25Au' 0 0 0", columns="label type_symbol"), "mixed site"),
        (cif("Fe/Ni 0 0 0"), "mixed site"),
        (cif("Cu0.5Au0.5 0 0 0", columns="type_symbol"), "mixed site"),
        (cif("CuAu1 0 0 0"), "mixed site"),
        (cif("Cu1 0 0 0;Au1 0.5 0.5 0", "F m -3 m"), "mixed site"),
        (cif("Cu1 0 0 0;Cu2 1 0 0"), "overlap"),
        (cif("Cu1 0.03 0 0", "P m -3 m"), "overlap"),
        (cif("M1 0 0 0"), "names no element"),
        (cif("Vac 0 0 0"), "names no element"),
        (cif("Cu1 0 ? 0"), "coordinate.*unknown"),
        (cif("Cu1 0 0 0;Cu2 0.5 0.5"), "line 10.*cut off"),
        (cif("Cu1 0 0 0", cell="3,6 4 4 90 90 90"), "_cell_length_a should be a number"),
        (cif("Cu1 0 0 0", cell="4 4 ? 90 90 90"), "_cell_length_c is missing"),
        (cif("Cu1 0 0 0", cell="4 4 4 120 120 120"), "degenerate"),
        (cif("Cu1 0 0 0", extra="_cell_length_a 5"), "twice"),
        (cif("Cu1 0 0 0", "F m -3 m", "2.55 2.55 2.55 60 60 60"), "does not fit its cell"),
        (cif("Cu1 0 0 0", "Q 9"), "'Q 9' is unknown"),
        (cif("Cu1 0 0 0", "F m -3 m", extra="_symmetry_equiv_pos_as_xyz x,y,z"), "lists 1"),
        (cif("Cu1 0 0 0", extra="_space_group_symop_ssg_operation_algebraic x1,x2,x3,x4"), "modulated"),
    ],
    ids=lambda value: value[-24:],
)
def test_what_would_be_misread_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_group_called_unknown_is_told_by_its_number(read):
    assert len(read(cif("Cu1 0 0 0", "(unknown)", extra="_symmetry_Int_Tables_number 225")).structure) == 4


def test_a_missing_operation_is_noticed(read, sample):
    with pytest.raises(InputError, match="do not form a group"):
        read(sample("rutile.cif").replace("16 'y, x, z'\n", ""))


def test_a_full_cell_under_its_group_is_not_doubled(read):
    sites = "Cu1 0 0 0;Cu2 0 .5 .5;Cu3 .5 0 .5;Cu4 .5 .5 0"
    for extra in ("", "_symmetry_equiv_pos_as_xyz x,y,z"):
        assert len(read(cif(sites, "F m -3 m", extra=extra)).structure) == 4


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("O2 Ti", "H O2 Ti", "Hydrogen positions are missing"),
        ("O1 O2- 4 0.3048(1) 0.3048(1) 0 1.\n", "", "sites give Ti2"),
        ("62.45", "70", "volume of 70"),
        ("O2- 4", "O2- 8", "multiplicity"),
    ],
)
def test_the_result_is_held_against_the_files_own_claims(read, sample, old, new, warning):
    assert warning in read(sample("rutile.cif").replace(old, new)).warnings[0]


def test_several_blocks_need_a_choice(read):
    text = cif("Cu1 0 0 0", name="cold") + cif("Au1 0 0 0", name="9008463")
    with pytest.raises(InputError, match=r"cold, 9008463.*structure.block"):
        read(text)
    assert [read(text, block=b).structure.formula for b in ("COLD", 0, 1, 9008463)] == [
        "Cu",
        "Cu",
        "Au",
        "Au",
    ]
    with pytest.raises(InputError, match="no `block` 'hot'"):
        read(text, block="hot")


def test_magnetic_symmetry_gives_each_atom_its_moment(read, sample):
    text = sample("chromium.mcif")
    assert read(text).structure.magmoms == pytest.approx(np.array([0.5, -0.5]))
    with pytest.raises(InputError, match=r"magnetic CIF.*non-collinear"):
        read(text.replace("2 x+1/2,y+1/2,z+1/2,-1", "").replace("-x,-y,-z,+1", "-x+1/2,-y+1/2,z+1/2,+1"))
    with pytest.raises(InputError, match="magnetic CIF"):
        read(text.replace("magn_operation.xyz", "magn_operation.other"))


def rocksalt_block(name, a=4.21, magnesium="0 0 0", oxygen=".5 .5 .5"):
    cell = "".join(f"_cell_length_{axis} {a}\n" for axis in "abc")
    cell += "".join(f"_cell_angle_{angle} 90\n" for angle in ("alpha", "beta", "gamma"))
    columns = "".join(f"_atom_site_{tag}\n" for tag in ("label", "fract_x", "fract_y", "fract_z"))
    group = "_symmetry_space_group_name_H-M 'F m -3 m'"
    return f"data_{name}\n{group}\n{cell}loop_\n{columns}Mg1 {magnesium}\nO1 {oxygen}\n"


def test_a_dot_for_zero(read):
    imported = read(rocksalt_block("a", magnesium=". . ."))
    assert imported.structure.composition == "Mg4O4" and "dot" in imported.warnings[0]
    with pytest.raises(InputError, match="unknown"):
        read(rocksalt_block("a", magnesium="? 0 0"))


def test_blocks_that_hold_the_same_crystal_need_no_choice(read):
    other_origin = rocksalt_block("b", magnesium=".5 .5 .5", oxygen="0 0 0")
    assert "same crystal" in " ".join(read(rocksalt_block("a") + other_origin).notes)
    with pytest.raises(InputError, match="`block`"):
        read(rocksalt_block("a") + rocksalt_block("b", a=4.22))
