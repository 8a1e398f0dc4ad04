"""Operations on quantities, which refuse what units or methods make meaningless."""

from collections.abc import Callable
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
    with_units,
)


@dataclass(frozen=True)
class Term:
    quantity: Quantity
    shares: Shares = ()  # the energies that it is a sum of, as long as it is one
    doubts: tuple[str, ...] = ()  # about sums within it that did not balance

    @property
    def all_doubts(self) -> tuple[str, ...]:
        """Give its doubts once nothing more can be added that would balance it."""
        return (*self.doubts, *doubts_of(self.shares))


def add(left: Term, right: Term, sign: int = 1) -> Term:
    _require_alike([left, right], "added to or subtracted from")
    quantity = left.quantity + sign * right.quantity
    shares = left.shares + weighted(right.shares, sign)
    if (
        is_energy_per_atom(quantity)
        and not is_energy_per_atom(right.quantity)
        and is_of_several_atoms(shares)
    ):
        quantity = quantity.to(right.quantity.units)  # 255 times an energy per atom is no longer one
    return Term(quantity, shares, left.doubts + right.doubts)


def multiply(left: Term, right: Term, power: int = 1) -> Term:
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
    if not exponent.quantity.dimensionless or np.ndim(exponent.quantity.magnitude):
        raise InputError("An exponent must be one pure number.")
    return Term(base.quantity ** exponent.quantity.m_as(""), doubts=base.all_doubts + exponent.all_doubts)


def _absolute(term: Term) -> Term:
    sign = -1 if np.mean(term.quantity.magnitude) < 0 else 1
    return Term(abs(term.quantity), weighted(term.shares, sign), term.doubts)


def _all_values(terms: list[Term]) -> Quantity:
    _require_alike(terms, "compared with")
    units = terms[0].quantity.units
    return np.concatenate([np.ravel(term.quantity.m_as(units)) for term in terms]) * units


def _extreme(pick: Callable[[Any], Any]) -> Callable[..., Term]:
    """Make min or max, of several values or of a curve. To compare two values is to subtract them."""

    def function(first: Term, *others: Term) -> Term:
        value, doubts = pick(_all_values([first, *others])), first.doubts
        for other in others:
            doubts += add(first, other, -1).all_doubts
        return Term(value, first.shares, doubts)

    return function


def _mean(first: Term, *others: Term) -> Term:
    values = _all_values([first, *others])
    shares: Shares = ()
    doubts: tuple[str, ...] = ()
    for term in (first, *others):
        shares += weighted(term.shares, np.size(term.quantity.magnitude) / len(values))
        doubts += term.doubts
    return Term(np.mean(values), shares, doubts)


def _of_pure_number(function: Callable[[Any], Any]) -> Callable[[Term], Term]:
    def checked(term: Term) -> Term:
        if not term.quantity.dimensionless:
            raise InputError(f"{described(term.quantity)} has no {function.__name__}. Divide its unit out.")
        return Term(with_units(function(term.quantity.m_as(""))), doubts=term.all_doubts)

    return checked


def _interpolate(x: Term, xs: Term, ys: Term) -> Term:
    _require_alike([x, xs], "looked up among")
    at, points, values = x.quantity.m_as(xs.quantity.units), xs.quantity.magnitude, ys.quantity.magnitude
    if np.ndim(points) != 1 or np.shape(points) != np.shape(values):
        raise InputError("interp takes a value and two curves of one length: interp(x, xs, ys).")
    if np.min(at) < points.min() or np.max(at) > points.max():
        span = f"{points.min():g} to {points.max():g} {unit_text(xs.quantity)}"
        raise InputError(f"The curve reaches from {span}, and is not extrapolated.")
    order = np.argsort(points)
    value = np.interp(at, points[order], values[order]) * ys.quantity.units
    return Term(value, ys.shares, x.all_doubts + xs.all_doubts + ys.doubts)


FUNCTIONS: dict[str, Callable[..., Term]] = {
    "abs": _absolute,
    "sqrt": lambda term: raise_to(term, Term(with_units(0.5))),
    "exp": _of_pure_number(np.exp),
    "log": _of_pure_number(np.log),
    "log10": _of_pure_number(np.log10),
    "min": _extreme(np.min),
    "max": _extreme(np.max),
    "mean": _mean,
    "interp": _interpolate,
}


def _require_alike(terms: list[Term], verb: str) -> None:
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
