"""The corrections that each member of a reaction takes."""

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.physics.elements import shifts_for
from atomatic_wf.structures.core.shapes import periodic_dimensions
from atomatic_wf.structures.core.value import Structure


def shifts_of_members(
    calculator: Calculator, members: list[Structure], corrections: bool
) -> list[dict[str, float]]:
    """Return each member's shifts, by element.

    They are for the step from O₂ or its like to an ion. A molecule that a crystal takes up whole, as a
    carbonate does CO₂, takes no such step. So it gets that crystal's shifts, and they cancel.
    """
    shifts = [shifts_for(calculator, member, corrections) for member in members]
    crystals = [
        (own, shift) for own, shift in zip(members, shifts, strict=True) if periodic_dimensions(own) == 3
    ]
    for place, molecule in enumerate(members):
        if periodic_dimensions(molecule) > 0 or len(molecule.elements) == 1:
            continue
        for crystal, of_crystal in crystals:
            if set(molecule.elements) < set(crystal.elements):
                shifts[place] = {own: of_crystal[own] for own in molecule.elements if own in of_crystal}
    return shifts
