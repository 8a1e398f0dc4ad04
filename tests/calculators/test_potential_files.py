"""Potentials as people download, rename and paste them."""

import gzip
import re
from itertools import permutations

import pytest
from ase.build import bulk
from pytest import approx

from atomatic_wf import InputError
from atomatic_wf.calculators.goals import Goal
from atomatic_wf.calculators.lammps.calculator import Lammps
from atomatic_wf.calculators.lammps.installation import included_potential
from atomatic_wf.calculators.parts import files_of
from atomatic_wf.structures.core.ase_atoms import from_atoms

pytestmark = pytest.mark.lammps

CARBIDE = bulk("SiC", "zincblende", a=4.36)
COPPER, SILICON, BRASS = bulk("Cu"), bulk("Si"), bulk("CuNi", "cesiumchloride", a=2.85)
SILICON_NUMBERS, CARBON_NUMBERS = "Ec(1,1) = 4.63\nre(1,1) = 2.35\n", "Ec(2,2) = 7.37\nre(2,2) = 1.545\n"
NUMBERS = SILICON_NUMBERS + CARBON_NUMBERS


def text_of(name):
    return included_potential(name).read_text()


def calculator_for(files, **settings):
    """The first of the files is the potential."""
    contents = {name: text.encode() if isinstance(text, str) else text for name, text in files.items()}
    return Lammps(name="lammps", potential=next(iter(files)), **settings).with_files(contents.get)


def doubts(files, atoms, **settings):
    calculator, structure = calculator_for(files, **settings), from_atoms(atoms, pytest.fail)
    calculator.check(structure)
    return calculator.doubts(structure)


def energy(files, atoms, **settings):
    calculator, structure = calculator_for(files, **settings), from_atoms(atoms, pytest.fail)
    calculator.check(structure)
    return Lammps.compute(structure, calculator.method(structure, None), Goal()).energy / len(atoms)


def library(*names):
    """These entries of LAMMPS's library, in this order."""
    whole = text_of("library.meam")
    return "".join(re.search(rf"^'{name}'.*\n.*\n.*\n", whole, re.MULTILINE)[0] for name in names)


def carbide(name, added="", entries=("C", "Cu", "Si")):
    """The parameters of SiC, in which Si is 1, changed in a way that leaves the crystal as it is."""
    return {name: added + text_of("SiC.meam") + "rho0(1) = 1\n", "library.meam": library(*entries)}


def order_of(files, **settings):
    return calculator_for(files, **settings).describe(None)["element_order"]


# Formats


@pytest.mark.parametrize(
    ("name", "atoms", "saved"),
    [
        ("Cu_u6.eam", COPPER, lambda text: text),
        ("Cu_u6.eam", COPPER, lambda text: text.replace("\n", "\r\r\n")),
        ("Cu_u6.eam", COPPER, lambda text: gzip.compress(text.encode())),
        ("CuNi.eam.alloy", BRASS, lambda text: "\n" + text.replace("\n", "\r\n\r\n")),
        ("CuNi.eam.alloy", BRASS, lambda text: text.replace("\n", "\r").encode("utf-16")),
        ("Si.tersoff.mod", SILICON, lambda text: text.replace(" -", " −")),
        ("SiC.tersoff.zbl", CARBIDE, lambda text: text.replace("-", "–").replace(" ", "\xa0")),
    ],
)
def test_the_name_and_the_way_of_saving_do_not_matter(name, atoms, saved):
    assert energy({"file.txt": saved(text_of(name))}, atoms) == energy({name: text_of(name)}, atoms)


@pytest.mark.parametrize(
    ("name", "misleading", "style"),
    [
        ("SiC.tersoff.zbl", "SiC.tersoff", "tersoff/zbl"),
        ("SiC.tersoff.zbl", "SiC.tersoff.modc", "tersoff/zbl"),
        ("Si.tersoff.modc", "Si.tersoff.zbl", "tersoff/mod/c"),
        ("Si.tersoff", "Si.sw", "tersoff"),
        ("Ni.adp", "Ni.eam.alloy", "adp"),
        ("PdHHe.eam.he", "PdHHe.eam.fs", "eam/he"),
    ],
)
def test_a_misleading_name_does_not_change_the_style(name, misleading, style):
    assert calculator_for({misleading: text_of(name)}).describe(None) == {"pair_style": style}


def test_lammps_is_given_a_plain_file_as_it_is(tmp_path):
    text = "# Å, by Müller\n" + text_of("Si.sw")
    calculator_for({"Si.sw": text})._potential.commands(["Si"], tmp_path)
    assert (tmp_path / "potential").read_bytes() == text.encode()


def test_a_label_that_is_no_plain_word_reaches_no_command():
    with pytest.raises(InputError, match="names no chemical element"):
        doubts({"Si.sw": text_of("Si.sw").replace("Si Si Si", "Si${x} " * 3)}, SILICON)


def test_other_units_are_converted_by_lammps_or_refused():
    in_kcal = text_of("Si.sw").replace("metal", "real").replace("2.1683", str(2.1683 * 23.060549))
    assert energy({"Si.sw": "\ufeff" + in_kcal}, SILICON) == approx(-4.3366, abs=1e-3)
    for header in "# my copy\n", "# UNITS: electron\n":
        with pytest.raises(InputError, match="gives its units as"):
            doubts({"Si.sw": header + in_kcal}, SILICON)
    with pytest.raises(InputError, match="gives its units as"):
        doubts({"Si.sw": in_kcal.partition("\n")[2]}, SILICON)
    with pytest.raises(InputError, match="gives its units as"):
        doubts({"Ni.adp": "UNITS: real " + text_of("Ni.adp")}, bulk("Ni"))


def retitled(name, title):
    return f"{title}\n\n\n" + text_of(name).split("\n", 3)[3]


def without_cross_pair():
    lines = text_of("CuNi.eam.alloy").rstrip().split("\n")
    lines[-200:-100] = ["0 0 0 0 0"] * 100
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("text", "atoms", "reason"),
    [
        (lambda: retitled("AlO.eam.alloy", "oxide"), bulk("AlO", "rocksalt", a=4), "with charges"),
        (lambda: retitled("CuNi.eam.alloy", "pair_style hybrid/overlay eam/alloy zbl"), COPPER, "several"),
        (lambda: retitled("CuNi.eam.alloy", "the d-band part"), BRASS, "two-band"),
        (without_cross_pair, BRASS, "Ni pair function is zero"),
        (lambda: retitled("FeCr.cdeam", "steel"), bulk("Fe"), "eam/cd"),
        (lambda: "# add coul/long\n" + text_of("SiC.tersoff"), CARBIDE, "with charges"),
        (lambda: "# for pair_style sw/mod\n" + text_of("Si.sw"), SILICON, "another formula"),
        (lambda: text_of("Si.sw").replace("7.049556277", "0"), SILICON, "two-body terms are zero"),
        (lambda: text_of("SiC.vashishta"), CARBIDE, "Vashishta"),
        (lambda: text_of("Si.edip"), SILICON, "EDIP"),
        (lambda: text_of("SiC.tersoff").rpartition("\nC ")[0], CARBIDE, "has no entry for C"),
        (lambda: text_of("Cu_u6.eam")[:-3000], COPPER, "cut short"),
        (lambda: text_of("Cu_u6.eam").replace("-3.158", "-3,158"), COPPER, "Line 4 .* for a number"),
        (lambda: library("WL"), bulk("W"), "comes with a parameter file"),
        (lambda: "<!DOCTYPE html>\n<p>Cu</p>", COPPER, "web page"),
    ],
)
def test_a_part_of_a_potential_is_refused(text, atoms, reason):
    with pytest.raises(InputError, match=reason):
        doubts({"downloaded.txt": text()}, atoms)


def test_the_user_may_vouch_for_a_file():
    files = {"a.txt": retitled("CuNi.eam.alloy", "needs no hybrid/overlay")}
    assert "as stands_alone asks" in doubts(files, BRASS, stands_alone=True)[0]
    assert energy(files, BRASS, stands_alone=True) == energy({"b": text_of("CuNi.eam.alloy")}, BRASS)


def test_an_adsorbate_that_needs_the_missing_part_is_refused(project):
    steps = [{"task": "structure", "formula": "Al"}]
    steps += [{"task": "adsorption", "structure": "structure", "adsorbate": "O"}]
    with pytest.raises(InputError, match="with charges"):
        project.plan({"calculator": {"name": "lammps", "potential": "AlO.eam.alloy"}, "steps": steps})


# The entries of a MEAM file


@pytest.mark.parametrize("entries", list(permutations(["Si", "C", "Cu"])))
@pytest.mark.parametrize(
    ("name", "added"),
    [
        ("SiC.meam", ""),
        ("sic_2024.txt", ""),
        ("Si-C.parameter", ""),
        ("CSi.meam", NUMBERS),
        ("CSi.meam", CARBON_NUMBERS),
        ("parameters", NUMBERS),
        ("CSi.meam", "# pair_coeff * * library.meam Si C CSi.meam C Si\n"),
        ("parameters", "# (1) Si (2) C, from (1) C. Smith\n"),
    ],
)
def test_the_order_follows_the_evidence_and_not_the_library(name, added, entries):
    assert order_of(carbide(name, added, entries)) == ["Si", "C"]


def test_the_established_order_reaches_lammps():
    assert energy(carbide("CSi.meam", NUMBERS), CARBIDE) == approx(-6.4325, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "added", "entries"),
    [
        ("parameters", "", ["Si", "C"]),
        ("parameters", SILICON_NUMBERS, ["Si", "C", "Cu"]),
        ("SiC.meam", "", ["C", "Si"]),
        ("SiC.meam", NUMBERS, ["Si", "Si97", "C"]),
    ],
)
def test_what_cannot_be_told_is_refused_and_the_user_can_say(name, added, entries):
    files = carbide(name, added, entries)
    with pytest.raises(InputError, match=r"nothing in it tells .* Give element_order"):
        order_of(files)
    assert doubts(files, CARBIDE, element_order=["Si", "C"]) == []


def test_an_entry_is_found_by_its_own_name():
    assert order_of(carbide("SiC.meam", entries=["C", "Cu", "Si97"])) == ["Si97", "C"]
    assert order_of(carbide("SiC.meam", "# made for Si97\n", ["Si", "Si97", "C"])) == ["Si97", "C"]
    files = carbide("SiC.meam", entries=["Si", "Si97", "C"])
    assert order_of(files, element_order=["Si97", "C"]) == ["Si97", "C"]


@pytest.mark.parametrize(
    ("added", "order", "reason"),
    [
        (NUMBERS, ["C", "Si"], r"element 1 of SiC.meam is C, but .* Ec\(1,1\) = 4.63"),
        ("# use with Si97 C from library.meam\n", ["Si", "C"], "the header of SiC.meam says Si97 C"),
        ("# (1) C (2) Si\n" + NUMBERS, None, "By its header, element 1"),
        ("# use with SiX C from library.meam\n", None, "SiX, which is no entry"),
        ("", ["Si"], "must name them all"),
        ("", ["Si", "Si"], "twice"),
    ],
)
def test_an_order_that_the_file_contradicts_is_refused(added, order, reason):
    with pytest.raises(InputError, match=reason):
        order_of(carbide("SiC.meam", added, ["Si", "Si97", "C"]), element_order=order)


def test_an_order_against_the_name_or_the_example_is_warned_of():
    assert "seems to go with Si C" in doubts(carbide("SiC.meam"), CARBIDE, element_order=["C", "Si"])[0]
    nickel = {"Ni.meam": text_of("Ni.meam")}
    assert "seems to go with Ni4" in doubts(nickel, bulk("Ni"), element_order=["Ni"])[0]


def test_a_pair_that_the_parameters_leave_out_is_refused():
    with pytest.raises(InputError, match="nothing of the pair"):
        doubts(carbide("SiC.meam"), bulk("SiCu", "zincblende", a=5), element_order=["Si", "C", "Cu"])


@pytest.mark.parametrize(
    ("name", "beside"),
    [
        ("in/SiC.parameter", "in/SiC.library"),
        ("SiC.parameter.meam", "SiC.library.meam"),
        ("SiC.meam", "library_SiC.meam"),
    ],
)
def test_the_library_is_the_one_beside_it(name, beside):
    parameters, entries = carbide(name).values()
    assert order_of({name: parameters, beside: entries}) == ["Si", "C"]
    with pytest.raises(InputError, match="no library was found"):
        order_of({name: parameters})


def test_a_file_of_lammps_does_not_take_the_users_library():
    ours = {"library.meam": library("Si97", "C").encode()}
    calculator = Lammps(name="lammps", potential="SiC.meam").with_files(ours.get)
    assert files_of(calculator)["library.meam"] == included_potential("library.meam").read_bytes()


def test_the_vacancy_in_jelineks_aluminium(project):
    flow = project.run("vacancy", "Al", calculator={"name": "lammps", "potential": "AlSiMgCuFe.meam"})
    assert flow["vacancy"].output["formation_energy_eV"] == approx(0.67, abs=0.01)


@pytest.mark.parametrize(
    ("name", "start", "a"),
    [
        ("meam_order/TiC.meam", bulk("TiC", "rocksalt", a=4.3), 4.420),
        ("Si_pasted.tersoff", SILICON, 5.432),
    ],
)
def test_published_files(solve, shared, name, start, a):
    found = solve(start, {"name": "lammps", "potential": str(shared / "faults" / name)}, relax={})
    assert found["relax"]["lattice_A"][0] == approx(a, abs=5e-4)
