"""A crystal whose magnetic order is known starts with that order, unless the document says otherwise."""

from dataclasses import replace

from atomatic_wf.calculators.dft import takes_moments
from atomatic_wf.structures.core.magnetic_orders import KNOWN_ORDERS, known_order, with_order
from atomatic_wf.structures.core.value import Imported
from atomatic_wf.workflow.documents.schema import Document
from atomatic_wf.workflow.documents.sources import Source
from atomatic_wf.workflow.planning.planned import PlannedStep


def leaves_order_open(document: Document) -> bool:
    """A `moments` step counts on the cell as it was given."""
    return all(step.task_name != "moments" for step in document.steps.values())


def is_order_needless(steps: list[PlannedStep]) -> bool:
    """Tell whether no calculator heeds moments, so that the order would only enlarge the cell."""
    used = [step.last_calculator for step in steps if step.settings and step.last_calculator]
    return not any(takes_moments(calculator) for calculator in used)


def with_usual_order(source: Source) -> Source:
    """Return the source with its known order, or with a warning that it lacks one, or as it is."""
    material = source.material
    structure = material.structure
    if structure.magmoms is not None or structure.fixed is not None or not structure.pbc.all():
        return source
    if material.context.calculator and takes_moments(material.calculator):
        return source  # a stored result keeps the state that it was computed in

    if known := known_order(structure):
        ordered = with_order(Imported(structure), known.order).structure
        return replace(source, material=material.with_structure(ordered), usual_order=known.order)

    if _lacks_order(source):
        warning = (
            f"{structure.formula} is known to have opposite moments, but no such order is built in for this "
            "lattice, so all start parallel. For the ground state, give a moment for each site."
        )
        return replace(source, material=material.warned(warning))
    return source


def usual_order_in_words(source: Source) -> str | None:
    """Say which order the source was given by default, if any."""
    if source.usual_order is None:
        return None
    if source.usual_order == "nonmagnetic":
        return "no moments"
    return f"its known {source.usual_order} order in {len(source.material.structure)} atoms"


def _lacks_order(source: Source) -> bool:
    formula = source.material.structure.formula
    if formula == "Mn":  # the order of α-Mn is not collinear
        return True
    return formula in KNOWN_ORDERS and KNOWN_ORDERS[formula].order != "nonmagnetic"
