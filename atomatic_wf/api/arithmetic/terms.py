"""Operations on quantities, which refuse what units or methods make meaningless."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from atomatic_wf.api.arithmetic.conversion import Quantity, described, unit_text, with_units
from atomatic_wf.errors import InputError


@dataclass(frozen=True)
class Term:
    quantity: Quantity
    # For each scale of total energy, how many atoms' worth it holds. In a difference that is none.
    energy_zeros: dict[str, float] = field(default_factory=dict)

    def scaled(self, factor: "Term", power: int) -> dict[str, float]:
        if not self.energy_zeros or not factor.quantity.dimensionless:
            return self.energy_zeros
        size = float(np.mean(factor.quantity.m_as("")) ** power)
        return {scale: count * size for scale, count in self.energy_zeros.items()}


def add(left: Term, right: Term, sign: int = 1) -> Term:
    _require_alike([left, right], "added to or subtracted from")
    zeros = dict(left.energy_zeros)
    for scale, count in right.energy_zeros.items():
        total = zeros.pop(scale, 0) + sign * count
        zeros |= {scale: total} if abs(total) > 1e-3 * abs(count) else {}
    return _term(left.quantity + sign * right.quantity, zeros)


def multiply(left: Term, right: Term, power: int = 1) -> Term:
    quantity = left.quantity * right.quantity if power == 1 else left.quantity / right.quantity
    return _term(quantity, left.scaled(right, power) | right.scaled(left, 1))


def raise_to(base: Term, exponent: Term) -> Term:
    if not exponent.quantity.dimensionless or np.ndim(exponent.quantity.magnitude):
        raise InputError("An exponent must be one pure number.")
    return Term(base.quantity ** exponent.quantity.m_as(""), base.energy_zeros)


def _over_all(reduce: Callable[[Any], Any]) -> Callable[..., Term]:
    """Of several values, or of a curve."""

    def function(first: Term, *others: Term) -> Term:
        terms = [first, *others]
        _require_alike(terms, "compared with")
        values = np.concatenate([np.ravel(term.quantity.m_as(first.quantity.units)) for term in terms])
        zeros = {scale: count for term in terms for scale, count in term.energy_zeros.items()}
        return _term(reduce(values) * first.quantity.units, zeros)

    return function


def _of_pure_number(function: Callable[[Any], Any]) -> Callable[[Term], Term]:
    def checked(term: Term) -> Term:
        if not term.quantity.dimensionless:
            raise InputError(f"{described(term.quantity)} has no {function.__name__}. Divide its unit out.")
        return Term(with_units(function(term.quantity.m_as(""))))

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
    return Term(np.interp(at, points[order], values[order]) * ys.quantity.units, ys.energy_zeros)


FUNCTIONS: dict[str, Callable[..., Term]] = {
    "abs": lambda term: Term(abs(term.quantity), term.energy_zeros),
    "sqrt": lambda term: raise_to(term, Term(with_units(0.5))),
    "exp": _of_pure_number(np.exp),
    "log": _of_pure_number(np.log),
    "log10": _of_pure_number(np.log10),
    "min": _over_all(np.min),
    "max": _over_all(np.max),
    "mean": _over_all(np.mean),
    "interp": _interpolate,
}


def _require_alike(terms: list[Term], verb: str) -> None:
    first = terms[0].quantity
    for other in (term.quantity for term in terms[1:]):
        # To pint a percentage and an angle are pure numbers, so that 13 % − 5 would be −487 %.
        is_mixed = len({unit_text(q) if unit_text(q) in ("%", "°") else "" for q in (first, other)}) > 1
        if is_mixed or not first.is_compatible_with(other):
            raise InputError(
                f"The units do not fit. {described(other)} cannot be {verb} {described(first)[0].lower()}"
                f"{described(first)[1:]}. Give each typed number its unit, as in 5.431 Å."
            )


def _term(quantity: Quantity, zeros: dict[str, float]) -> Term:
    if len(zeros) > 1:
        first, second = (json.loads(scale) for scale in list(zeros)[:2])
        key = next(key for key in ["calculator", *first, *second] if first.get(key) != second.get(key))
        raise InputError(
            f"These total energies come from unlike methods ({key}: {str(first.get(key))[:80]} against "
            f"{str(second.get(key))[:80]}), so they have different zeros. Compute both with the same "
            "calculator and settings, or use a task that does, such as formation_energy."
        )
    return Term(quantity, zeros)
