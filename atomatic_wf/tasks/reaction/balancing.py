"""Balance a reaction between cells, adding the pure elements that it lacks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.prose import listed

CHARGE = "charge"  # counted like an element, but never added
_ZERO = 1e-9


@dataclass(frozen=True)
class Reagent:
    """One cell of a reaction."""

    name: str
    counts: dict[str, int]  # by element
    amount: float  # as written; negative for a reactant


@dataclass(frozen=True)
class Balance:
    """The amounts that balance a reaction. Those of reactants are negative."""

    cells: list[float]  # one for each species
    added: dict[str, float]  # atoms, by element


def balance(species: Sequence[Reagent], preferred: str | None = None, as_written: bool = False) -> Balance:
    """Return the one balance that there is, or raise InputError with what is left over or unclear.

    The amounts as written are taken where they balance. An element that one side lacks is added. If that is
    not enough, one more is: the `preferred` one, or the only one that helps.
    """
    on_left = {element for one in species if one.amount < 0 for element in one.counts} - {CHARGE}
    on_right = {element for one in species if one.amount > 0 for element in one.counts} - {CHARGE}
    missing, shared = on_left ^ on_right, sorted(on_left & on_right)
    written = np.array([one.amount for one in species], dtype=float)
    if not shared:
        raise _unbalanced(species, "The two sides have no element in common.")
    if as_written:
        return _completed(species, written)

    amounts = _amounts(species, missing)
    if amounts is not None:
        return _completed(species, amounts)

    ways = {}
    for element in shared if len(shared) > 1 else ():
        amounts = _amounts(species, missing | {element})
        if amounts is not None:
            ways[element] = amounts
    return _completed(species, _one_way(species, ways, written, preferred))


def _one_way(
    species: Sequence[Reagent], ways: dict[str, np.ndarray], written: np.ndarray, preferred: str | None
) -> np.ndarray:
    """Choose among the elements that would each complete the balance."""
    if preferred in ways:
        return ways[preferred]
    for amounts in ways.values():
        if np.allclose(amounts, written):
            return amounts
    if not ways:
        raise _unbalanced(species, "No amounts of these cells balance.")
    if len(ways) > 1:
        raise InputError(
            f"This balances by adding either of {listed(ways)}, which gives different energies. Say which "
            f"moves, as in per: {max(ways)}, or name its step among the reactants or products."
        )
    return next(iter(ways.values()))


def _amounts(species: Sequence[Reagent], added: set[str]) -> np.ndarray | None:
    """Return the amounts that balance all but the added elements, or None if there are none."""
    from scipy.linalg import null_space
    from scipy.optimize import linprog

    counted = sorted({element for one in species for element in one.counts} - added)
    matrix = np.zeros((len(counted), len(species)))
    for column, one in enumerate(species):
        matrix[:, column] = [one.counts.get(element, 0) for element in counted]
    written = np.array([one.amount for one in species], dtype=float)
    if np.abs(matrix @ written).max() < _ZERO:
        return written

    # Each cell must take part, on the side where it was written.
    sides = np.sign(written)
    found = linprog(np.ones(len(species)), A_eq=matrix * sides, b_eq=np.zeros(len(counted)), bounds=(1, None))
    if not found.success:
        return None
    solutions = null_space(matrix)
    if solutions.shape[1] > 1:
        names = ", ".join(f"{one.name}: 1" for one in species)
        raise InputError(
            "This balances in several ways, which give different energies, and one of each is not among "
            f"them. Give the number of each cell, as in coefficients: {{{names}}}."
        )
    return np.abs(solutions[:, 0]) * sides


def _completed(species: Sequence[Reagent], amounts: np.ndarray) -> Balance:
    left_over = _left_over(species, amounts)
    if CHARGE in left_over:
        raise _unbalanced(species, "The charges of the two sides differ.")
    return Balance(amounts.tolist(), {element: -count for element, count in left_over.items()})


def _left_over(species: Sequence[Reagent], amounts: Sequence[float] | np.ndarray) -> dict[str, float]:
    """Return what the products have more than the reactants."""
    net: dict[str, float] = {}
    for one, amount in zip(species, amounts, strict=True):
        for element, count in one.counts.items():
            net[element] = net.get(element, 0.0) + float(amount) * count
    return {element: count for element, count in sorted(net.items()) if abs(count) > _ZERO}


def _unbalanced(species: Sequence[Reagent], cause: str) -> InputError:
    parts = []
    for element, count in _left_over(species, [one.amount for one in species]).items():
        parts.append(f"{abs(count):g} {element} among the {'products' if count > 0 else 'reactants'}")
    return InputError(
        f"The reaction does not balance. {cause} As written, it leaves over {listed(parts)}. "
        "Name the steps that hold the rest."
    )
