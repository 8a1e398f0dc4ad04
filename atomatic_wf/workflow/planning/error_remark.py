"""The one thing that is said of a potential's error beside a result, from the table of measured errors.

It belongs to the plan, and never to a job's value, so that a new table changes no key for reuse.
"""

from statistics import median
from typing import NamedTuple

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.emt import EMT_ELEMENTS
from atomatic_wf.calculators.potential_errors import QUANTITIES, Miss, error_text, misses_in, table_name
from atomatic_wf.structures.core.shapes import periodic_dimensions
from atomatic_wf.workflow.planning.defaults.demand import Demand
from atomatic_wf.workflow.task_parts import (
    AdsorbingTask,
    ComparingTask,
    DynamicsTask,
    NeedsOnlyEnergies,
    RelaxingTask,
)

_ENOUGH_CRYSTALS = 3  # to speak of a typical error
_HIGH_PRESSURE_GPA = 5  # from here on, a volume depends more on the stiffness than on the lattice constant


class Remark(NamedTuple):
    """What a result says of its calculator's error: a note, a warning or neither."""

    note: str | None = None
    warning: str | None = None


def error_remark(task_name: str, demand: Demand, calculator: Calculator) -> Remark:
    """Warn of an error that was measured for this very crystal, or else note what can be expected."""
    task = demand.task
    if isinstance(task, AdsorbingTask) and task.may_be_misjudged_by(calculator):
        return Remark(warning=_adsorption_warning(demand, task, calculator))
    if isinstance(task, ComparingTask) and calculator.calibration.phase_doubt:
        return Remark()  # the task gives that warning

    quantity = _quantity_given(task_name, demand)
    misses = misses_in(table_name(calculator), quantity) if quantity else []
    if own := _for_this_crystal(misses, demand):
        worst, title = max(own, key=lambda miss: miss.error), calculator.title()
        subject = worst.subject + (" at 0 GPa" if demand.pressure_GPa and quantity != "compression" else "")
        if worst.is_right:
            return Remark(note=f"{title} was measured to be {worst.within} for {subject}.")
        comparison = _comparison(worst, names_part=len(own) > 1)
        return Remark(warning=f"{title} is {worst.percent} off for {subject}: {comparison}. Use DFT.")
    if quantity == "formation_energy" and (
        doubt := calculator.calibration.doubt_between([demand.structure.formula])
    ):
        return Remark(warning=doubt)
    if len({miss.formula for miss in misses}) >= _ENOUGH_CRYSTALS:
        return Remark(note=_typical_error(misses, calculator))
    return Remark(note=calculator.note)


def _quantity_given(task_name: str, demand: Demand) -> str | None:
    """Return the quantity of the table that this step gives, if it gives one."""
    task = demand.task
    if periodic_dimensions(demand.structure) < 3:
        return None
    if isinstance(task, NeedsOnlyEnergies | DynamicsTask):
        return None  # their quantities only stand in for what they give
    if task_name == "hull" and isinstance(task, ComparingTask):
        return "formation_energy"
    if isinstance(task, RelaxingTask) and not task.frees_cell:
        return None
    if isinstance(task, RelaxingTask) and demand.pressure_GPa >= _HIGH_PRESSURE_GPA:
        return "compression"
    return next(iter(task.measured_quantities()), None)


def _for_this_crystal(misses: list[Miss], demand: Demand) -> list[Miss]:
    if isinstance(demand.task, ComparingTask):
        return []  # it is about many
    formula = demand.structure.formula
    return [miss for miss in misses if miss.formula == formula and demand.is_crystal_of(miss)]


def _comparison(miss: Miss, names_part: bool) -> str:
    unit = f" {miss.unit}" if miss.quantity != "compression" else " of that at 0 GPa"
    part = f" ({miss.part.strip('()')})" if names_part else ""
    reference = f"{miss.reference:.3g}"
    source = f"{reference} is measured" if miss.reference_is_measured else f"PBE gives {reference}"
    return f"it gives {miss.value:.3g}{unit}{part}, where {source}"


def _typical_error(misses: list[Miss], calculator: Calculator) -> str:
    quantity, formulas = misses[0].quantity, {miss.formula for miss in misses}
    kind = "fcc metals" if formulas <= set(EMT_ELEMENTS) else "crystals"
    errors = [miss.error for miss in misses]
    typical, worst = error_text(median(errors), quantity), error_text(max(errors), quantity)
    return (
        f"For the {QUANTITIES[quantity].in_words} of {len(formulas)} {kind}, {calculator.title()} was "
        f"typically {typical} off, and at worst {worst}."
    )


def _adsorption_warning(demand: Demand, task: AdsorbingTask, calculator: Calculator) -> str:
    ranking = f"{calculator.title()}'s ranking of metals, and of close sites, can be wrong"
    misses = misses_in(table_name(calculator), "adsorption")
    case = task.measured_case(demand.structure) if misses else None
    if case is None:
        return f"{ranking}: it can misjudge each bond to a surface by half an eV or more. Check it by DFT."
    for miss in _for_this_crystal(misses, demand):
        if miss.part == case and not miss.is_right:
            found = f"for {case} of {miss.formula} {_comparison(miss, names_part=False)}"
            return f"{ranking}: {found}. Check it by DFT."
    typical, worst = median(miss.error for miss in misses), max(misses, key=lambda miss: miss.error)
    found = (
        f"typically {typical:.2f} eV off, and at worst {worst.error:.2f} eV ({worst.part} of {worst.formula})"
    )
    return f"{ranking}: in {len(misses)} cases it was {found}. Check it by DFT."
