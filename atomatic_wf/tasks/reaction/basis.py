"""What a reaction's energy is counted for: a cell, an atom, an element's ion or an area."""

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.shapes import periodic_dimensions, plane_of
from atomatic_wf.structures.core.value import Structure

Term = tuple[float, list[str]]  # a number of cells, negative for a reactant, and the atoms of one

_ELECTRONS_OF_IONS = {1: "H Li Na K Rb Cs F Cl Br I", 2: "Be Mg Ca Sr Ba Zn Cd O S Se", 3: "Al Sc Y La N"}


def count_atoms(terms: list[Term]) -> float:
    """Return the number of atoms among the products."""
    return sum(amount * len(symbols) for amount, symbols in terms if amount > 0)


def count_of_element(terms: list[Term], element: str) -> float:
    """Return how many of its atoms leave or join the pure element, or else how many the products hold."""
    in_products = sum(amount * symbols.count(element) for amount, symbols in terms if amount > 0)
    if not in_products:
        raise InputError(f"per: the reaction holds no {element}.")
    moved = abs(atoms_set_free(terms, element))
    return moved if moved > 1e-9 else in_products


def atoms_set_free(terms: list[Term], element: str) -> float:
    """Return how many atoms the reaction adds to the pure element. It is negative if it takes some."""
    return sum(amount * len(symbols) for amount, symbols in terms if set(symbols) == {element})


def may_move_ions(terms: list[Term]) -> bool:
    """Tell whether it could run in a cell. Compounds that only combine or part, as CaO and water, cannot."""
    has_element = any(amount and len(set(symbols)) == 1 for amount, symbols in terms)
    sides = sum(amount < 0 for amount, _ in terms), sum(amount > 0 for amount, _ in terms)
    return has_element or min(sides) > 1


def usual_electrons(element: str) -> int:
    """Return the charge of the element's usual ion, and 1 for a transition metal."""
    for count, symbols in _ELECTRONS_OF_IONS.items():
        if element in symbols.split():
            return count
    return 1


def face_area(structure: Structure) -> float:
    """Return the area of one face of a slab, or of one interface in a periodic cell."""
    dimensions = periodic_dimensions(structure)
    if dimensions < 2:
        raise InputError(
            f"per: area needs a slab or an interface as the first product, not {structure.formula}."
        )
    if dimensions == 2:
        return plane_of(structure).area
    areas = sorted(np.linalg.norm(np.cross(structure.cell, np.roll(structure.cell, 1, axis=0)), axis=1))
    if areas[1] < 1.05 * areas[0]:
        raise InputError(
            "per: area cannot tell where the interfaces lie, since the first product has no vacuum and no "
            "longest direction. Leave per out, and divide by the area with a calculate step."
        )
    return float(areas[0])
