"""Whether a crystal's LO and TO modes can be split, and what to say if they are not."""

from collections.abc import Iterator

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dft import is_dft
from atomatic_wf.calculators.electrons import FieldResponse
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.physics.host import may_be_insulator
from atomatic_wf.physics.response import response_workload
from atomatic_wf.prose import Citation
from atomatic_wf.structures.core.flat import is_layer
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.task import Workload

GONZE = Citation("X. Gonze and C. Lee, Phys. Rev. B 55, 10355 (1997)", "10.1103/PhysRevB.55.10355")


def why_no_splitting(primitive: Structure, calculator: Calculator, gap: Gap) -> str | None:
    """Return the reason why LO and TO modes cannot be split, or None if they can."""
    # Two like atoms carry no Born charge, but those of Se and Te do.
    if is_layer(primitive) or (len(primitive.elements) == 1 and len(primitive) < 3):
        return "It has none."
    if not is_dft(calculator) or FieldResponse not in calculator.goals:
        return "DFT includes it."
    return calculator.obstacle(FieldResponse, primitive) if gap.eV else "No gap was found."


def splitting_workload(primitive: Structure, calculator: Calculator) -> Workload:
    """Guess the cost of the response to a field, for a crystal that may need it."""
    guess = Gap(1.0) if may_be_insulator(primitive, Gap()) else Gap(is_metal=True)
    if why_no_splitting(primitive, calculator, guess):
        return Workload()
    return response_workload(primitive, calculator)


def lack_of_splitting(primitive: Structure, gap: Gap, reason: str | None) -> Iterator[str]:
    """Warn if a polar crystal's modes were not split, for this reason."""
    is_polar = len(primitive.elements) > 1 and not is_layer(primitive) and may_be_insulator(primitive, gap)
    if is_polar and reason:
        yield (
            f"{primitive.formula} is polar{' unless it is a metal' if gap.eV is None else ''}, and LO–TO "
            "splitting is left out: the longitudinal optical modes near Γ are too low. " + reason
        )
