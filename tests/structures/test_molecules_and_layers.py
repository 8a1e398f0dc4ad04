import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, fcc111, graphene, molecule, mx2
from pytest import approx

from atomatic_wf import InputError
from atomatic_wf.structures.io.read import read_structure
from atomatic_wf.structures.io.write import write_structure


def planned(project, **given):
    return project.plan({"steps": [{"task": "structure", **given}]}).steps[0]


@pytest.mark.parametrize(
    ("typed", "formula", "multiplicity"),
    [
        (("benzene"), "C6H6", 1), ("C6H6", "C6H6", 1), ("Water", "H2O", 1), ("h2o", "H2O", 1),
        ("H₂O", "H2O", 1), ("O2", "O2", 3), ("oxygen", "O2", 3), ("NO", "NO", 2), ("CO", "CO", 1),
        ("carbon dioxide", "CO2", 1),
        ("NH3", "NH3", 1), ("H2S", "H2S", 1), ("OH", "OH", 2), ("C2H5OH", "C2H6O", 1), ("H2O2", "H2O2", 1),
        ("NaCl molecule", "NaCl", 1), ("Fe atom", "Fe", 5), ("oxygen atom", "O", 3),
    ],
)  # fmt: skip
def test_a_molecule_has_its_true_formula_and_spin(project, typed, formula, multiplicity):
    step = planned(project, formula=typed)
    assert (step.formula, step.atoms.multiplicity, step.atoms.pbc.any()) == (formula, multiplicity, False)
    assert step.atoms.magmoms.sum() == approx(multiplicity - 1)


@pytest.mark.parametrize(
    ("typed", "formula"), [("NaCl", "NaCl"), ("Co", "Co"), ("CS", "Cs"), ("SiO2", "SiO2")]
)
def test_a_known_crystal_comes_first(project, typed, formula):
    step = planned(project, formula=typed)
    assert step.formula == formula and step.atoms.pbc.all()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"formula": "C2H6O"}, "ethanol.*dimethyl ether"),
        ({"formula": "CH3CH2CHO"}, "No crystal structure"),  # it has acetone's atoms, and is not acetone
        ({"formula": "AlF3"}, "No crystal structure"),
        ({"formula": "C60", "prototype": "molecule"}, "XYZ file"),
        ({"formula": "H2O", "multiplicity": 2}, "10 electrons"),
        ({"formula": "H", "prototype": "atom", "charge_e": 1}, "0 electrons"),
        ({"formula": "Cu", "charge_e": 1}, "Only a molecule"),
        ({"formula": "water", "a_A": 4}, "no lattice constants"),
        ({"formula": "Cu", "prototype": "monolayer"}, "No monolayer"),
    ],
)
def test_refusals(project, given, message):
    with pytest.raises(InputError, match=message):
        planned(project, **given)


def test_charge_and_spin_survive_files_and_atoms_and_are_refused_by_what_ignores_them(project, tmp_path):
    ion = planned(project, formula="O2", charge_e=-1).atoms
    assert (ion.charge, ion.multiplicity) == (-1, 2)
    assert planned(project, atoms=ion.to_atoms()).atoms.to_dict() == ion.to_dict()
    for name in ("ion.xyz", "ion.traj"):
        assert write_structure(ion, tmp_path / name) == []
        assert read_structure((tmp_path / name).read_bytes(), name).structure.to_dict() == ion.to_dict()
    assert "total charge" in write_structure(ion, tmp_path / "ion.cif")[0]
    with pytest.raises(InputError, match="knows nothing of charge"):
        project.run("static", "Cu atom", calculator="emt", settings={"structure.charge_e": 1})


def test_a_molecule_from_a_file_gets_its_usual_spin_and_true_formula(project):
    bare = Atoms("O2", [[0, 0, 0], [0, 0, 1.2]])
    step = planned(project, atoms=bare)
    assert (step.formula, step.atoms.multiplicity) == ("O2", 3) and "multiplicity 3" in step.notes[0]
    boxed = molecule("C6H6", vacuum=6, pbc=True)
    assert planned(project, atoms=boxed).formula == "C6H6"
    steps = [
        {"task": "structure", "formula": "CH4"},
        {"task": "remove", "structure": "structure", "sites": [1]},
    ]
    radical = project.plan({"steps": steps}).steps[-1]
    assert (radical.formula, radical.atoms.multiplicity) == ("CH3", 2)


def test_bonds_and_angles_also_across_the_cell(solve):
    water = molecule("H2O", cell=[9, 9, 9], pbc=True)
    lengths, angle = water.get_distances(0, [1, 2]), water.get_angle(1, 0, 2)
    water.wrap()
    for start in ({"formula": "water"}, water):
        found = solve(start)["structure"]
        assert found["bonds_A"] == approx(dict(zip(["O0-H1", "O0-H2"], lengths, strict=True)))
        assert found["bond_angles_deg"] == approx({"H1-O0-H2": angle}) and found["density_g_cm3"] is None


@pytest.mark.parametrize(
    ("typed", "formula", "a"),
    [("graphene", "C", 2.46), ("h-BN", "BN", 2.5), ("monolayer MoS2", "MoS2", 3.16)],
)
def test_a_monolayer_by_name(solve, typed, formula, a):
    found = solve({"formula": typed})["structure"]
    assert (found["dimensions"], found["plane_normal"], found["composition"].rstrip("2")) == (
        2,
        [0, 0, 1],
        formula.rstrip("2"),
    )
    assert found["area_per_atom_A2"] * found["n_atoms"] == approx(a * a * 3**0.5 / 2)


@pytest.mark.parametrize("layer", [graphene(vacuum=8), mx2(vacuum=8), fcc111("Cu", (2, 1, 3), vacuum=7)])
def test_a_layer_knows_its_plane_in_any_cell(solve, layer):
    area, thickness = layer.cell.area(2) / len(layer), np.ptp(layer.positions[:, 2])
    turned = layer.copy()
    turned.pbc = True
    turned.set_cell(np.array([[0, 1, 1], [1, 0, 0], [0, 1, 0]]) @ layer.cell)
    turned.translate([0, 0, 9])
    turned.wrap()
    turned.rotate("z", [1, 2, 2], rotate_cell=True)
    found = solve(turned)["structure"]
    assert found["plane_normal"] == approx(np.array([1, 2, 2]) / 3)
    assert (found["area_per_atom_A2"], found["thickness_A"]) == approx((area, thickness), abs=1e-6)


def test_density_and_neighbours_of_a_crystal(solve):
    found = solve(bulk("NaCl", "rocksalt", a=5.64))["structure"]
    assert found["density_g_cm3"] == approx(2.1636, abs=1e-3) and found["nearest_neighbour_A"] == approx(2.82)
    assert found["neighbour_distances_A"] == approx({"Na-Cl": 2.82, "Na-Na": 3.988, "Cl-Cl": 3.988}, abs=1e-3)
