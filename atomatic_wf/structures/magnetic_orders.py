"""Starting moments for a built crystal."""

from typing import Literal

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.structures.edit import supercell
from atomatic_wf.structures.materials import FERRIMAGNETS
from atomatic_wf.structures.symmetry import space_group
from atomatic_wf.structures.value import Imported

Order = Literal["antiferromagnetic", "ferromagnetic", "nonmagnetic"]

_MOMENTS = {
    "V": 2.0,
    "Cr": 3.0,
    "Mn": 5.0,
    "Fe": 4.0,
    "Co": 3.0,
    "Ni": 2.0,
    "Eu": 7.0,
    "Gd": 7.0,
}  # μB, of ions
# The space group in which the order is known. In each, this cell holds two copies with opposite moments.
_KNOWN = dict.fromkeys(["MnO", "FeO", "CoO", "NiO", "MnS"], 225) | {"Cr": 229}
_DOUBLED = 1 - np.eye(3, dtype=int)


def lacks_order(formula: str) -> str:
    way_out = "magnetic_order: antiferromagnetic" if formula in _KNOWN else "a moment for each site"
    kind = "a ferrimagnet" if formula in FERRIMAGNETS else "an antiferromagnet"
    return (
        f"{formula} is {kind}, and this cell does not carry its magnetic order. For the ground state, give "
        f"{way_out}."
    )


def with_order(built: Imported, order: Order) -> Imported:
    structure, formula = built.structure, built.structure.formula
    size = 1.0 if len(structure.elements) > 1 else 0.6  # a metal's moments are smaller
    moments = np.array([size * _MOMENTS.get(symbol, 0.0) for symbol in structure.symbols])
    if order != "nonmagnetic" and not moments.any():
        raise InputError(f"{formula} holds no element with a usual moment. Give magmoms_muB.")
    structure = structure.replace(magmoms=np.round(moments, 2) * (order != "nonmagnetic"), multiplicity=None)
    note = f"It starts {order}."
    if order == "antiferromagnetic":
        group = space_group(structure)
        if not group or _KNOWN.get(formula) != group.number:
            raise InputError(
                f"The antiferromagnetic order is built in for {', '.join(_KNOWN)}, in their usual lattices. "
                "For others, make a supercell and set its moments in a `moments` step."
            )
        signs = np.repeat([1, -1], len(structure))
        structure = supercell(structure, _DOUBLED)
        structure = structure.replace(magmoms=structure.magmoms * signs + 0.0)
        pattern = "corners against centres" if formula == "Cr" else "alternate (111) planes"
        note = f"It starts antiferromagnetic, with {pattern}."
    warnings = [warning for warning in built.warnings if warning != lacks_order(formula)]
    return Imported(structure, [*built.notes, note], warnings)
