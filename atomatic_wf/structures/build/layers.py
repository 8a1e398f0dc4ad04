"""Monolayers by name or formula. They lie in the xy plane, and are not periodic along z."""

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.ase_atoms import from_atoms
from atomatic_wf.structures.core.value import Imported

LAYER_NAMES = {"graphene": "C", "hbn": "BN", "h bn": "BN"}
# To start from, in Å: a, as in the layered crystal, and the distance between the two planes of anions.
_LAYERS = {
    "C": (2.46, 0.0),
    "BN": (2.50, 0.0),
    "MoS2": (3.16, 3.17),
    "MoSe2": (3.29, 3.33),
    "MoTe2": (3.52, 3.60),
    "WS2": (3.15, 3.14),
    "WSe2": (3.28, 3.34),
}
_VACUUM_A = 15.0


def build_layer(formula: str, a: float | None = None) -> Imported:
    """Build a known monolayer, with the lattice constant `a` in Å or else its usual one."""
    from ase.build import graphene, mx2

    if formula not in _LAYERS:
        raise InputError(
            f"No monolayer of {formula} is known. Choose from {', '.join(_LAYERS)}, or give a file."
        )
    usual, thickness = _LAYERS[formula]
    if thickness:
        atoms = mx2(formula, a=a or usual, thickness=thickness, vacuum=_VACUUM_A / 2)
    else:
        atoms = graphene("C2" if formula == "C" else formula, a=a or usual, vacuum=_VACUUM_A / 2)
    origin = "as set" if a else "a starting value"
    kind = "1H" if thickness else "honeycomb"
    return Imported(
        from_atoms(atoms), [f"Built a {kind} monolayer of {formula}, with a = {a or usual:.4g} Å ({origin})."]
    )
