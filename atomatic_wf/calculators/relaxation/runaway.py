"""Stop a cell that collapses or flies apart, before its neighbours cost hours."""

from atomatic_wf.calculators.goals import Goal
from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.structures.core.checks import validate
from atomatic_wf.structures.core.shapes import periodic_dimensions
from atomatic_wf.structures.core.value import Structure

_USUAL_CHANGE = 1.3  # of the volume; within it nothing is looked at


def check_holds_together(structure: Structure, start: Structure, goal: Goal) -> None:
    """Raise CalculationError if a relaxing crystal has been torn apart, or its atoms overlap."""
    if goal.move != "cell" or 1 / _USUAL_CHANGE < structure.volume / start.volume < _USUAL_CHANGE:
        return
    pressure = f"The crystal cannot hold {goal.pressure_GPa:g} GPa with this calculator"
    if goal.pressure_GPa < 0 and periodic_dimensions(structure) < 3:
        raise CalculationError(f"{pressure}: it is torn apart. Give less tension.")
    try:
        validate(structure)
    except InputError:
        raise CalculationError(
            f"{pressure}: it collapsed, until atoms overlapped at {structure.volume / len(structure):.2g} "
            "Å³ each. Give a lower pressure, or use DFT."
        ) from None
