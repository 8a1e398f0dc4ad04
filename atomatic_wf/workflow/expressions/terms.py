"""Operations on quantities, which refuse what units or methods make meaningless."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.workflow.expressions.balance import (
    Shares,
    doubts_of,
    is_of_several_atoms,
    require_one_scale,
    weighted,
)
from atomatic_wf.workflow.expressions.conversion import (
    Quantity,
    angle_power,
    described,
    is_energy_per_atom,
    unit_text,
)


@dataclass(frozen=True)
class Term:
    """A part of an expression, once it is evaluated."""

    quantity: Quantity
    shares: Shares = ()  # the energies that it is a sum of, as long as it is one
    doubts: tuple[str, ...] = ()  # about sums within it that did not balance

    @property
    def all_doubts(self) -> tuple[str, ...]:
        """Give its doubts once nothing more can be added that would balance it."""
        return (*self.doubts, *doubts_of(self.shares))


def add(left: Term, right: Term, sign: int = 1) -> Term:
    """Add two terms, or subtract them with a sign of -1."""
    require_alike([left, right], "added to or subtracted from")
    quantity = left.quantity + sign * right.quantity
    shares = left.shares + weighted(right.shares, sign)
    if (
        is_energy_per_atom(quantity)
        and not is_energy_per_atom(right.quantity)
        and is_of_several_atoms(shares)
    ):
        quantity = quantity.to(right.quantity.units)  # 255 times an energy per atom is a total energy
    return Term(quantity, shares, left.doubts + right.doubts)


def multiply(left: Term, right: Term, power: int = 1) -> Term:
    """Multiply two terms, or divide them with a power of -1."""
    quantity = left.quantity * right.quantity if power == 1 else left.quantity / right.quantity
    if not right.shares:
        return Term(quantity, weighted(left.shares, _size(right) ** power), left.doubts + right.doubts)
    if not left.shares and power == 1:
        return Term(quantity, weighted(right.shares, _size(left)), left.doubts + right.doubts)
    doubts = left.all_doubts + right.all_doubts
    require_one_scale(left.shares + right.shares)
    return Term(quantity, doubts=doubts)


def _size(factor: Term) -> Any:
    return np.mean(np.float64(factor.quantity.to_base_units().magnitude))


def raise_to(base: Term, exponent: Term) -> Term:
    """Raise a term to a power."""
    if not exponent.quantity.dimensionless or np.ndim(exponent.quantity.magnitude):
        raise InputError("An exponent must be one pure number.")
    return Term(base.quantity ** exponent.quantity.m_as(""), doubts=base.all_doubts + exponent.all_doubts)


def require_alike(terms: list[Term], verb: str) -> None:
    """Raise InputError unless all have units of one kind."""
    first = terms[0].quantity
    for other in (term.quantity for term in terms[1:]):
        # To pint a percentage and an angle are pure numbers, so that 13 % − 5 would be −487 %.
        is_one_a_percentage = (unit_text(first) == "%") != (unit_text(other) == "%")
        is_mixed = is_one_a_percentage or angle_power(first) != angle_power(other)
        if is_mixed or not first.is_compatible_with(other):
            raise InputError(
                f"The units do not fit. {described(other)} cannot be {verb} {described(first)[0].lower()}"
                f"{described(first)[1:]}. Give each typed number its unit, as in 5.431 Å."
            )
