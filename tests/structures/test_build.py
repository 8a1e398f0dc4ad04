import csv
import subprocess
import sys

import numpy as np
import pytest
from ase.neighborlist import neighbor_list

from atomatic_wf.errors import InputError
from atomatic_wf.physics.elements import find_references
from atomatic_wf.structures.build.crystals import PROTOTYPES, build, known_prototype
from atomatic_wf.structures.build.prototypes import CATALOGUE
from atomatic_wf.structures.build.site_order import elements_by_site
from atomatic_wf.structures.core.ase_atoms import from_atoms
from atomatic_wf.structures.core.checks import close_contact
from atomatic_wf.structures.core.formula import count_atoms
from atomatic_wf.structures.core.magnetic_orders import with_order
from atomatic_wf.structures.core.materials import CRYSTALS
from atomatic_wf.structures.core.neighbours import nearest_pairs
from atomatic_wf.structures.core.reduction import reduce_cell
from atomatic_wf.structures.core.shapes import periodic_dimensions
from atomatic_wf.structures.core.symmetry import dataset, space_group
from atomatic_wf.structures.io.read import read_structure


@pytest.mark.parametrize("prototype", PROTOTYPES)
def test_every_listed_crystal_is_a_primitive_bulk_cell_of_its_space_group(prototype):
    formulas = [formula for formula, forms in CRYSTALS.items() if prototype in forms]
    for formula in formulas or ["Si"]:
        imported = build(formula, prototype)
        structure = imported.structure
        found = dataset(structure, structure.numbers)
        assert (structure.formula, found.number) == (formula, CATALOGUE[prototype].space_group)
        assert len(set(found.mapping_to_primitive)) == len(structure)
        assert (periodic_dimensions(structure), close_contact(structure)) == (3, None)
        assert prototype in imported.notes[0]
        assert structure.magmoms is None


@pytest.mark.parametrize(
    ("material", "atoms", "bond"),
    [
        ("Au", 1, 2.885), ("Mg", 2, 3.20), ("Si", 2, 2.352), ("Sn", 2, 2.81), ("white tin", 2, 3.02),
        ("graphite", 4, 1.42), ("Sb", 2, 2.91), ("GaAs", 2, 2.448), ("GaN", 4, 1.95), ("NaCl", 2, 2.82),
        ("NiAl", 2, 2.50), ("CuAu", 2, 2.70), ("SrTiO3", 5, 1.953), ("TiO2", 6, 1.95), ("anatase", 6, 1.93),
        ("SiO2", 9, 1.61), ("Al2O3", 10, 1.855), ("MoS2", 6, 2.41), ("FeS2", 12, 2.16), ("MgAl2O4", 14, 1.92),
        ("MgCu2", 6, 2.485),
    ],
)  # fmt: skip
def test_shortest_bonds_are_the_measured_ones(material, atoms, bond):
    structure = build(material).structure
    assert len(structure) == atoms
    assert nearest_pairs(structure, 4, 12).distance.min() == pytest.approx(bond, abs=0.04)


@pytest.mark.parametrize(
    ("formula", "prototype", "a"),
    [("Cu", "BCC", 2.86), ("Cu", "hcp", 2.55), ("Ag3Au", "L1₂", 4.08), ("AgAu", "l1_0", 2.92),
     ("GeC", "Zinc Blende", 4.6), ("MgSe", "B1", 5.46), ("SrZrO3", "perovskite", 4.1), ("Si", "fcc", 3.87)],
)  # fmt: skip
def test_an_unlisted_lattice_starts_near_its_real_size(formula, prototype, a):
    imported = build(formula, prototype)
    assert space_group(imported.structure).lattice_A[0] == pytest.approx(a, rel=0.1)
    assert "estimated" in imported.notes[0]


def test_given_lattice_constants_are_conventional():
    assert build("Cu", a=3.8).structure.volume == pytest.approx(3.8**3 / 4)
    assert space_group(build("Cu", "hcp", 2.5, 4.3).structure).lattice_A == pytest.approx([2.5, 2.5, 4.3])


def test_sites_follow_the_chemistry_and_not_the_spelling():
    assert "Pb at (0, 0, 0), Zr at (0.5, 0.5, 0.5)" in build("ZrPbO3", "perovskite").notes[0]
    assert "O at (0, 0, 0), K at (0.25" in build("K2O", "antifluorite").notes[0]


def test_what_is_special_about_a_material_is_said():
    assert (known_prototype("tin"), known_prototype("Pu")) == ("diamond", None)
    assert "α-tin" in " ".join(build("Sn").notes)
    assert build("MgO").warnings == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Pu"], "No crystal structure is known.*prototype.*file"),
        (["O"], "No crystal structure is known"),
        (["AgAu"], "Name a prototype.*L10"),
        (["NaMgAlSiO6"], "No prototype fits"),
        (["CO"], "carbon monoxide.*cobalt"),
        (["GaAs", "fcc"], "needs a single element.*zincblende"),
        (["Cu", "wurzite"], "Did you mean 'wurtzite'"),
        (["Cu", None, 3.6, 4.0], "cubic"),
        (["Cu", None, float("nan")], "positive length"),
        (["Cu", None, 0.361], "overlap"),
    ],
)
def test_nothing_is_guessed(arguments, message):
    with pytest.raises(InputError, match=message):
        build(*arguments)


def test_building_and_checking_a_crystal_needs_no_heavy_import():
    code = (
        "import sys; from atomatic_wf.structures.build import crystals;"
        "from atomatic_wf.structures.core import shapes;"
        "s = crystals.build('Au').structure; shapes.require_bulk(s, 'this'); s.to_atoms();"
        "print([m for m in ('scipy', 'ase.io', 'ase.build', 'ase.constraints', 'gemmi') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("formula", ["B", "Bi2Te3", "CaTiO3", "Fe3O4", "I", "LiNbO3", "Mn", "P", "S", "Te"])
def test_built_crystals_are_the_measured_ones(shared, formula):
    path = shared / "structures" / "cod" / f"{formula}.cif"
    measured = reduce_cell(read_structure(path.read_bytes(), path.name).structure).primitive
    built = build(formula).structure
    group = {154: 152}.get(number := space_group(measured).number, number)  # mirror images
    assert (len(built), space_group(built).number) == (len(measured), group)
    tolerance = 0.026
    if formula == "LiNbO3":  # it was measured at 1350 K, where Li is on its way to another site
        built, measured, tolerance = (
            *(s.take(np.flatnonzero(s.numbers > 3)) for s in (built, measured)),
            0.06,
        )
    assert built.volume == pytest.approx(measured.volume, rel=tolerance)
    assert _first_neighbours(built) == pytest.approx(_first_neighbours(measured), rel=tolerance)


def _first_neighbours(structure):
    """For each element, the distances to the eight nearest of all its atoms."""
    first, distances = neighbor_list("id", structure.to_atoms(), 5.0)
    nearest = np.array([np.sort(distances[first == atom])[:8] for atom in range(len(structure))])
    return np.concatenate(
        [np.sort(nearest[structure.numbers == number].ravel()) for number in np.unique(structure.numbers)]
    )


def test_every_element_of_sssp_has_a_reference(shared):
    with (shared / "reference" / "sssp_1.1.2_pbe.csv").open() as table:
        symbols = sorted({row["element"] for row in csv.DictReader(table)})
    assert [reference.element for reference in find_references(symbols, {})] == symbols


def test_lithium_iron_phosphate_needs_no_references(project):
    steps = [
        {"task": "structure", "formula": "LiFePO4"},
        {"task": "formation_energy", "structure": "structure"},
    ]
    assert project.plan({"steps": steps}).steps[-1].formula == "LiFePO4"


@pytest.mark.parametrize("formula", ["NiO", "MnO", "CoO", "FeO"])
def test_the_monoxides_moments_alternate_between_111_planes(formula):
    ordered = with_order(build(formula), "antiferromagnetic")
    atoms = ordered.structure.to_atoms()
    moments, a = atoms.get_initial_magnetic_moments(), (2 * atoms.get_volume()) ** (1 / 3)
    metals = moments != 0
    planes = np.rint(atoms.positions[metals].sum(axis=1) / a)
    assert len(atoms) == 4 and not ordered.warnings
    assert np.sign(moments[metals]).tolist() == ((-1) ** (planes - planes[0])).tolist()
    first, second, distances = neighbor_list("ijd", atoms[metals], 1.01 * a)
    assert ((first != second)[distances > 0.99 * a]).all()  # across each oxygen


def neighbours_of(structure, element):
    """The symbols of the nearest neighbours of an element's first atom."""
    first, second, distances = neighbor_list("ijd", structure.to_atoms(), 4.5)
    own = first == structure.symbols.index(element)
    nearest = second[own][distances[own] < 1.15 * distances[own].min()]
    return [structure.symbols[atom] for atom in nearest]


@pytest.mark.parametrize(
    ("formula", "inside", "around"),
    [
        ("Li3OCl", "O", "Li"), ("Na3OBr", "O", "Na"), ("Ag3SI", "S", "Ag"), ("Ca3PbO", "O", "Ca"),
        ("Mn3GaN", "N", "Mn"), ("CdTiO3", "Ti", "O"), ("FeTiO3", "Ti", "O"), ("TlCaF3", "Ca", "F"),
        ("BaLiF3", "Li", "F"), ("SrPbO3", "Pb", "O"), ("PbSnO3", "Sn", "O"), ("BiInO3", "In", "O"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("prototype", ["perovskite", "orthorhombic-perovskite"])
def test_the_smaller_of_two_equal_amounts_takes_the_octahedron(prototype, formula, inside, around):
    structure = build(formula, prototype).structure
    assert list(dict.fromkeys(structure.symbols))[1] == inside
    assert neighbours_of(structure, inside) == [around] * 6


@pytest.mark.parametrize(
    ("formula", "prototype", "by_site"),
    [("CaMgSiO4", "olivine", "Mg Ca Si O"), ("LiNiPO4", "olivine", "Li Ni P O"), ("PtSn", "NiAs", "Pt Sn")],
)
def test_other_ties(formula, prototype, by_site):
    assert list(dict.fromkeys(build(formula, prototype).structure.symbols)) == by_site.split()


def test_sizes_agree_with_every_listed_crystal():
    for formula, forms in CRYSTALS.items():
        counts = count_atoms(formula)
        for prototype in forms:
            assert elements_by_site(counts, prototype) == list(counts)


def test_the_user_can_choose_the_sites(project):
    settings = {"structure.prototype": "perovskite", "structure.site_order": ["O", "Cl"]}
    built = project.run("structure", "Li3OCl", settings=settings).results[0]
    assert neighbours_of(from_atoms(built.atoms), "Cl") == ["Li"] * 6
    with pytest.raises(InputError, match="site_order takes the elements of Li3"):
        build("Li3OCl", "perovskite", site_order=["Br"])
