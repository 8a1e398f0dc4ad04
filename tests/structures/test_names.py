import pytest

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.formula import ELEMENTS, count_atoms, reduced_formula
from atomatic_wf.structures.core.materials import CRYSTALS
from atomatic_wf.structures.core.spelling import MATERIAL_NAMES, formula_elements, normalise_formula

TYPED = {
    "Au": ["au", "AU", "Gold", " gold\t", "\ufeffAu"],
    "Al": ["aluminium", "Aluminum"],
    "GaAs": ["gallium arsenide", "Gallium-Arsenide", "gaas", "GAAS", "AsGa", "Ga4As4", "Ga As"],
    "Cu3Au": ["Cu₃Au", "AuCu3", "cu3au", "Cu75Au25"],
    "MgO": ["magnesia", "magnesium oxide", "mgo"],
    "ZnS": ["zinc sulphide", "zinc sulfide"],
    "SiO2": ["sio2", "SIO2", "silicon dioxide", "quartz"],
    "LiFePO4": ["lifepo4", "FeLiO4P"],
    "Co": ["Co", "cobalt"],
    "CO": ["CO"],
    "No": ["No"],
    "Cu": ["CU", "cu"],
    "Si": ["SI", "si"],
    "Sn": ["tin", "Tin"],
    "TiN": ["TiN"],
    "BN": ["BN", "bn"],
    "NiAl": ["AlNi", "nial"],
    "CuAg": ["cuag", "AgCu"],
    "CaH2O2": ["Ca(OH)2"],
}


@pytest.mark.parametrize(("formula", "spellings"), TYPED.items())
def test_materials_as_people_type_them(formula, spellings):
    assert {normalise_formula(spelling) for spelling in spellings} == {formula}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("co", r"ambiguous.*Co \(cobalt\).*CO \(carbon monoxide\)"),
        ("no", "ambiguous"),
        ("golld", "Did you mean 'gold'"),
        ("C60", "molecule or a cluster"),
        ("graphite", "prototype graphite"),
        ("Cu0.75Au0.25", "ordered cell"),
        ("iron oxide", "not a known material"),
        ("b3c4f5", "not a known material"),
        ("Xx2", "not a known material"),
        ("Cu0", "not a known material"),
        ("", "not a material"),
        ("co" * 5000, "not a material"),
        ("cosi" * 19 + "q", "not a known material"),
    ],
    ids=lambda value: value[:12],
)
def test_unclear_materials_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        normalise_formula(text)


def test_the_tables_are_spelled_canonically():
    for formula in {*ELEMENTS, *CRYSTALS, *MATERIAL_NAMES.values()}:
        assert normalise_formula(formula) == formula


@pytest.mark.parametrize("formula", ["Al2Cu", "Cu3Al", "BiFeO3", "LiCoO2", "WSi2", "H2O", "NH3", "Fe3C"])
def test_the_order_of_unlisted_compounds_is_the_usual_one(formula):
    assert reduced_formula({s: 2 * n for s, n in reversed(count_atoms(formula).items())}) == formula


def test_formula_elements():
    assert formula_elements("strontium titanate") == ("O", "Sr", "Ti")
