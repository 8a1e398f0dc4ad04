"""One single point beside a relaxed cell tells whether its volume can be believed."""

import numpy as np

from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.calculators.goals import GPA_PER_EV_A3, Outcome
from atomatic_wf.calculators.relaxation.volume import MODULUS_DERIVATIVE, guess_modulus, scaled
from atomatic_wf.workflow.task import Calculating, Request, calculate

PULAY_RATIO = 1.04  # far enough for the energy to stand above its noise, and a point of the equation of state


def pulay_stress(relaxed: Outcome, expanded: Outcome) -> float:
    """Return by how much the calculated pressure exceeds −dE/dV, in GPa."""
    change, strain = expanded.structure.volume - relaxed.structure.volume, np.log(PULAY_RATIO)
    from_energy = (relaxed.energy - expanded.energy) / change * GPA_PER_EV_A3
    # The mean of a convex P(V) lies below that of its ends.
    sag = (relaxed.pressure - expanded.pressure) * (1 + MODULUS_DERIVATIVE) * strain / 12
    return float((relaxed.pressure + expanded.pressure) / 2 - sag - from_energy)


def compression_doubts(calculator: Calculator, relaxed: Outcome, method: Method) -> Calculating[list[str]]:
    """Warn of a cell that is still under pressure once it is expanded by the calculator's limit."""
    limit = calculator.calibration.least_volume_ratio
    if limit is None or relaxed.pressure < 0.01 * guess_modulus(relaxed.structure):
        return []
    expanded = scaled(relaxed.structure, 1 / limit)
    if (yield from calculate(Request("compression check", expanded, method, is_estimate=True))).pressure <= 0:
        return []
    return [
        f"The crystal is compressed to less than {limit:.0%} of its volume. Beyond that {calculator.title()} "
        "was seen to miss DFT's volume by 5 % and more. Use DFT."
    ]
