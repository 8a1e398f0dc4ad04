"""Whether the total energies in an expression may be set against each other.

A total energy has an arbitrary zero for each element and method. A difference means something only if the
same atoms, by the same method, stand on both sides.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from atomatic_wf.errors import InputError

_ROUNDING = 1e-9  # of the largest amount; one atom in a million still counts


@dataclass(frozen=True)
class Share:
    """One energy within a sum."""

    scale: str | None  # the method that sets its zero; None for another energy per atom, such as a typed one
    atoms: dict[str, float]  # by element; for an energy per atom they add up to 1
    weight: float = 1.0

    @property
    def n_atoms(self) -> float:
        """Return the number of atoms that it counts for."""
        return self.weight * (sum(self.atoms.values()) if self.atoms else 1)


Shares = tuple[Share, ...]


def weighted(shares: Shares, factor: float) -> Shares:
    """Return the shares of a sum that is multiplied by a factor."""
    return tuple(replace(share, weight=share.weight * factor) for share in shares)


def is_of_several_atoms(shares: Shares) -> bool:
    """Tell whether it holds the total energy of more than one atom."""
    return any(abs(share.n_atoms) > 1 + _ROUNDING for share in shares if share.scale)


def doubts_of(shares: Shares) -> list[str]:
    """Say what does not balance in a finished sum. Refuse one in which unlike methods do not cancel."""
    totals = [share for share in shares if share.scale and share.weight]
    unbalanced = left_over(totals)
    require_one_scale(totals)
    if not unbalanced:
        return []
    added = [share for share in totals if share.weight > 0]
    taken = [share for share in totals if share.weight < 0]
    if added and taken:
        unit = abs(totals[0].weight)
        return [
            f"These total energies do not balance: {_listed(added, unit)} less {_listed(taken, unit)}. The "
            "result depends on the calculator's zero of energy. Put the same atoms on both sides; an energy "
            "per atom counts as one atom."
        ]
    n_left = abs(sum(unbalanced.values()))
    others = [abs(share.n_atoms) for share in shares if share.scale is None]
    if others and is_of_several_atoms(shares) and n_left > sum(others) * (1 + _ROUNDING):
        return [
            "These energies do not balance: one is of a whole cell, and another is per atom. "
            "Divide the first by its n_atoms."
        ]
    return []


def require_one_scale(shares: Iterable[Share]) -> None:
    """Raise InputError if the zeros of two methods remain in a sum."""
    scales = list(dict.fromkeys(scale for scale, _ in left_over(shares)))
    if len(scales) < 2:
        return
    first, second = json.loads(scales[0]), json.loads(scales[1])
    key = next(key for key in ["calculator", *first, *second] if first.get(key) != second.get(key))
    raise InputError(
        f"These total energies come from unlike methods ({key}: {str(first.get(key))[:80]} against "
        f"{str(second.get(key))[:80]}), so they have different zeros. Compute both with the same "
        "calculator and settings, or use a task that does, such as formation_energy."
    )


def left_over(shares: Iterable[Share]) -> dict[tuple[str, str], float]:
    """Count the atoms that do not cancel, by scale and element."""
    amounts: dict[tuple[str, str], float] = defaultdict(float)
    largest: dict[tuple[str, str], float] = defaultdict(float)
    for share in shares:
        for element, count in share.atoms.items():
            key = (str(share.scale), element)
            amounts[key] += share.weight * count
            largest[key] = max(largest[key], abs(share.weight * count))
    return {key: amount for key, amount in amounts.items() if abs(amount) > _ROUNDING * largest[key]}


def _listed(shares: list[Share], unit: float) -> str:
    amounts: dict[str, float] = defaultdict(float)
    for (_, element), amount in left_over(shares).items():
        amounts[element] += abs(amount) / unit
    return " + ".join(f"{amount:.8g} {element}" for element, amount in amounts.items())
