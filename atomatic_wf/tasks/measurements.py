"""Measured values, which a task can offer for comparison. No result is ever taken from them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

# ASE's collection holds stand-ins for their large cells, and the measured values are of the true ones.
_STAND_INS = ("S", "Mn")


@dataclass(frozen=True)
class Measurement:
    formula: str
    key: str  # the output that it can be compared with
    value: float
    source: str
    phase: str  # in words
    space_group_number: int | None = None  # None where it is not known


class GroundState(NamedTuple):
    symbol: str
    number: int | None
    atoms_in_cubic_cell: int | None
    data: dict[str, Any]


def ground_state(element: str) -> GroundState:
    """An element's phase at 0 K, as in ASE's dcdft collection."""
    from ase.collections import dcdft

    from atomatic_wf.structures.ase_atoms import from_atoms
    from atomatic_wf.structures.symmetry import space_group

    data = dcdft.data.get(element, {})
    if not data or element in _STAND_INS:
        return GroundState("its ground state", None, None, data)
    structure = from_atoms(dcdft[element], lambda warning: None).replace(magmoms=None)
    group = space_group(structure)
    assert group is not None
    n_atoms = round(group.lattice_A[0] ** 3 / structure.volume * len(structure))
    return GroundState(group.symbol, group.number, n_atoms if group.number >= 195 else None, data)
