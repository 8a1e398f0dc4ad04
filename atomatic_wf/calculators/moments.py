"""The moments that a DFT method starts from, and what became of them."""

import numpy as np

from atomatic_wf.calculators.base import Method
from atomatic_wf.calculators.goals import Outcome
from atomatic_wf.calculators.isolated import is_isolated
from atomatic_wf.calculators.mesh import GAP_FORMERS
from atomatic_wf.structures.core.value import Structure

# On every atom, this splits the spins enough for a lone electron to take one side. The rest fades.
SEED_MUB = 0.2
_LEAST_ATOMS_WITH_DEFECT = 8  # in the formula unit; odd compounds with fewer, such as ReO3, are metals


def may_have_lone_electron(structure: Structure) -> bool:
    """Tell whether it looks like an insulator to which a defect or an adsorbate gives an odd electron."""
    numbers, counts = np.unique(structure.numbers, return_counts=True)
    unit = counts // np.gcd.reduce(counts)
    if unit.sum() < _LEAST_ATOMS_WITH_DEFECT or (unit @ numbers) % 2 == 0 or is_isolated(structure):
        return False
    return sum(symbol in GAP_FORMERS for symbol in structure.symbols) >= len(structure) / 4


def moments_entry(structure: Structure, moments: list[float]) -> dict[str, float] | str | None:
    """Return a method's `moments`. Unless the structure has its own, they go by element."""
    if not any(moments):
        return None
    if structure.magmoms is not None and structure.magmoms.any():
        return "structure"
    return dict(zip(structure.symbols, moments, strict=True))


def starting_moments(structure: Structure, method: Method) -> np.ndarray:
    """Return the moment in μB that the method gives each atom to start from."""
    if method["moments"] is None:
        return np.zeros(len(structure))
    if method["moments"] == "structure" and structure.magmoms is not None:
        return structure.magmoms
    return np.array([method["moments"][symbol] for symbol in structure.symbols])


def magnetic_warnings(outcome: Outcome, method: Method) -> list[str]:
    """Warn of moments that collapsed or changed sign during the calculation."""
    if outcome.magmoms is None or outcome.structure.multiplicity:
        return []
    started = starting_moments(outcome.structure, method)
    kept = np.abs(outcome.magmoms) > 0.05
    symbols = np.array(outcome.structure.symbols)
    warnings = []
    collapsed = sorted(set(symbols[(np.abs(started) >= 0.3) & ~kept]))
    # In an alloy such as NiAl, moments that nobody gave were only a guess, and none is the answer.
    was_guess = method["moments"] != "structure" and len(outcome.structure.elements) > 1
    if collapsed and not was_guess:
        warnings.append(f"The magnetic moments on {', '.join(collapsed)} collapsed to zero.")
    if len(set(np.sign(started * outcome.magmoms)[kept & (np.abs(started) >= 0.3)])) > 1:
        warnings.append("Some magnetic moments changed sign, so the order is not the one given.")
    return warnings
