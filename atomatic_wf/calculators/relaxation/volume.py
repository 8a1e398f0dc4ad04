"""Relax a crystal whose only freedom is its volume, in two or three single points."""

from collections.abc import Callable

import numpy as np

from atomatic_wf.calculators.goals import Goal, Outcome
from atomatic_wf.structures.core.symmetry import free_parameters
from atomatic_wf.structures.core.value import Structure

MODULUS_DERIVATIVE = 4.5  # nearly every solid lies between 3 and 6
_MAX_STEP = 0.15  # in ln V


def only_volume_is_free(structure: Structure, goal: Goal) -> bool:
    """Tell whether symmetry leaves this relaxation nothing to change but the volume."""
    return goal.move == "cell" and structure.fixed is None and free_parameters(structure) == (1, 0)


def scaled(structure: Structure, volume_ratio: float) -> Structure:
    """Return the structure stretched evenly to this multiple of its volume."""
    return structure.deformed(np.eye(3) * volume_ratio ** (1 / 3))


def guess_modulus(structure: Structure) -> float:
    """Guess the bulk modulus in GPa from the density of atoms. It is mostly right to a factor of two."""
    return 100.0 * (18.0 * len(structure) / structure.volume) ** (4 / 3)


def volume_step(pressure: float, target: float, modulus: float) -> float:
    """Return the change of ln V that Murnaghan's equation of state predicts."""
    stiffening = max(1 + MODULUS_DERIVATIVE * (target - pressure) / modulus, 0.1)
    return float(np.clip(-np.log(stiffening) / MODULUS_DERIVATIVE, -_MAX_STEP, _MAX_STEP))


def search_volume(evaluate: Callable[[Structure], Outcome], structure: Structure, goal: Goal) -> Outcome:
    """Follow Murnaghan's curve to the goal's pressure, and bisect where that would overshoot."""
    modulus = guess_modulus(structure)
    previous = goal.hint
    too_small, too_large = 0.0, np.inf
    for step in range(goal.max_steps + 1):
        outcome = evaluate(structure)
        volume, excess = structure.volume, outcome.pressure - goal.pressure_GPa
        # The hint comes from a rougher method, so it gives a slope only over a long enough distance.
        if previous is not None and abs(np.log(volume / previous[0])) > (0.01 if step == 0 else 0):
            modulus = modulus_between(previous, [volume, outcome.pressure]) or modulus
        # A soft crystal needs a smaller stress for the same error in volume.
        if goal.is_met(outcome) and abs(excess) <= max(1e-3 * modulus, goal.max_stress_GPa / 5):
            return outcome
        if excess > 0:
            too_small = volume
        else:
            too_large = volume
        wanted = volume * np.exp(volume_step(outcome.pressure, goal.pressure_GPa, modulus))
        if not too_small < wanted < too_large:
            wanted = (too_small + too_large) / 2
        if not np.isfinite(wanted) or abs(wanted / volume - 1) < 1e-12:
            break
        previous, structure = [volume, outcome.pressure], scaled(structure, wanted / volume)
    if goal.is_met(outcome):
        return outcome
    raise goal.missed(outcome, step)


def modulus_between(first: list[float], second: list[float]) -> float | None:
    """Return the modulus at the second point of Murnaghan's curve through both, if it is positive."""
    stiffening = (second[0] / first[0]) ** MODULUS_DERIVATIVE - 1
    modulus = MODULUS_DERIVATIVE * (first[1] - second[1]) / stiffening
    return modulus if modulus > 0 else None
