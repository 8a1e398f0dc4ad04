"""The functions that an expression may call."""

from collections.abc import Callable
from typing import Any

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.workflow.expressions.balance import Shares, weighted
from atomatic_wf.workflow.expressions.conversion import (
    Quantity,
    angle_power,
    described,
    unit_text,
    with_units,
)
from atomatic_wf.workflow.expressions.terms import Term, add, raise_to, require_alike


def _absolute(term: Term) -> Term:
    sign = -1 if np.mean(term.quantity.magnitude) < 0 else 1
    return Term(abs(term.quantity), weighted(term.shares, sign), term.doubts)


def _all_values(terms: list[Term]) -> Quantity:
    require_alike(terms, "compared with")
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
            raise InputError(f"{described(term.quantity)} is no pure number. Divide its unit out.")
        return Term(with_units(function(term.quantity.m_as(""))), doubts=term.all_doubts)

    return checked


def _interpolate(x: Term, xs: Term, ys: Term) -> Term:
    require_alike([x, xs], "looked up among")
    at, points, values = x.quantity.m_as(xs.quantity.units), xs.quantity.magnitude, ys.quantity.magnitude
    if np.isnan(values).all():  # a trial, before the curves are known
        return Term(ys.quantity)
    if np.ndim(points) != 1 or np.shape(points) != np.shape(values):
        raise InputError("interp takes a value and two curves of one length: interp(x, xs, ys).")
    if np.min(at) < points.min() or np.max(at) > points.max():
        span = f"{points.min():g} to {points.max():g} {unit_text(xs.quantity)}"
        raise InputError(f"The curve reaches from {span}, and is not extrapolated.")
    order = np.argsort(points)
    value = np.interp(at, points[order], values[order]) * ys.quantity.units
    return Term(value, ys.shares, x.all_doubts + xs.all_doubts + ys.doubts)


def _of_angle(function: Callable[[Any], Any]) -> Callable[[Term], Term]:
    """Make sin, cos or tan. A pure number counts as radians."""

    def checked(term: Term) -> Term:
        if not term.quantity.dimensionless or angle_power(term.quantity) not in (0, 1):
            raise InputError(f"{described(term.quantity)} is no angle. Give one, as in 30 deg.")
        return Term(with_units(function(term.quantity.m_as("rad"))), doubts=term.all_doubts)

    return checked


def _to_angle(function: Callable[[Any], Any]) -> Callable[[Term], Term]:
    """Make asin, acos or atan."""

    def checked(term: Term) -> Term:
        number = _of_pure_number(function)(term)
        return Term(with_units(number.quantity.magnitude, "rad"), doubts=number.doubts)

    return checked


def _direction(y: Term, x: Term) -> Term:
    require_alike([y, x], "set against")
    angle = np.arctan2(y.quantity.m_as(x.quantity.units), x.quantity.magnitude)
    return Term(with_units(angle, "rad"), doubts=y.all_doubts + x.all_doubts)


FUNCTIONS: dict[str, Callable[..., Term]] = {
    "abs": _absolute,
    "sqrt": lambda term: raise_to(term, Term(with_units(0.5))),
    "exp": _of_pure_number(np.exp),
    "log": _of_pure_number(np.log),
    "log10": _of_pure_number(np.log10),
    "sin": _of_angle(np.sin),
    "cos": _of_angle(np.cos),
    "tan": _of_angle(np.tan),
    "asin": _to_angle(np.arcsin),
    "acos": _to_angle(np.arccos),
    "atan": _to_angle(np.arctan),
    "atan2": _direction,
    "round": _of_pure_number(np.round),
    "floor": _of_pure_number(np.floor),
    "ceil": _of_pure_number(np.ceil),
    "min": _extreme(np.min),
    "max": _extreme(np.max),
    "mean": _mean,
    "interp": _interpolate,
}
