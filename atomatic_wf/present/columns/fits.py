"""Straight lines through a series, as it is or as an Arrhenius plot, with standard errors."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.present.columns.cells import is_number
from atomatic_wf.present.columns.points import AxisQuantity
from atomatic_wf.present.columns.series import Series
from atomatic_wf.prose import unique
from atomatic_wf.quantities import with_symbol

KINDS = ("linear", "arrhenius")
FEWEST_POINTS = 3  # two would fit exactly, and leave nothing to estimate an error from


class FittedValue(NamedTuple):
    """One of the two numbers of a fit."""

    value: float
    error: float  # its standard error
    unit: str

    def __str__(self) -> str:
        """Give the error two digits, and the value as many decimals, up to six digits in all."""
        size = max(abs(self.value), self.error)
        power = math.floor(math.log10(size)) if size else 0
        exponent = 0 if -3 <= power < 6 else power
        last_digit = power - 5
        if self.error:
            last_digit = max(last_digit, math.floor(math.log10(self.error)) - 1)
        decimals, scale = max(0, exponent - last_digit), 10.0**exponent
        suffix = f"e{exponent}" if exponent else ""
        value, error = (f"{number / scale:.{decimals}f}{suffix}" for number in (self.value, self.error))
        return with_symbol(f"{value} ± {error}", self.unit)


@dataclass
class SeriesFit:
    """An unweighted least-squares line through one series: y against x, or ln y against 1/x."""

    kind: str
    x: AxisQuantity
    series: Series
    slope: float
    intercept: float
    r_squared: float
    values: dict[str, FittedValue]  # slope and intercept, or activation_energy and prefactor

    @property
    def subject(self) -> str:
        """Return what was fitted, such as "C11 against pressure (Cu)"."""
        whose = f" ({self.series.label})" if self.series.label else ""
        return f"{self.series.y.label} against {self.x.label}{whose}"

    @property
    def lines(self) -> list[str]:
        """Return a text for each fitted number, with its error and unit."""
        return [f"{name.replace('_', ' ')} = {value}" for name, value in self.values.items()]

    def __str__(self) -> str:
        count = len(self.series.points)
        return f"{self.kind.capitalize()} fit of {self.subject}, {count} points: {', '.join(self.lines)}"

    def at(self, x: np.ndarray) -> np.ndarray:
        """Return the fitted y at these x."""
        if self.kind == "arrhenius":
            return np.exp(self.intercept + self.slope / x)
        return self.intercept + self.slope * x

    def to_dict(self) -> dict[str, Any]:
        """Return what `atomatic plot --json` prints for this fit."""
        results = [result for point in self.series.points for result in (point.y_result, point.x_result)]
        described = {
            "kind": self.kind,
            "x": self.x.name,
            "y": self.series.y.name,
            "series": self.series.label,
        }
        return {
            **described,
            **{name: value._asdict() for name, value in self.values.items()},
            "r_squared": self.r_squared,
            "text": str(self),
            "n_points": len(self.series.points),
            "job_ids": unique(result.id for result in results),
        }


def fit_each(kind: str, x: AxisQuantity, all_series: list[Series]) -> tuple[list[SeriesFit], list[str]]:
    """Return a fit for each series that has enough points, and a warning for each other one.

    The fit is refused if it suits none of them.
    """
    fits, warnings = [], []
    for series in all_series:
        _check_values(kind, x, series)
        count = len({point.x for point in series.points})
        if len(series.points) >= FEWEST_POINTS and count > 1:
            fits.append(_fit(kind, x, series))
        else:
            whose = f" of {series.label}" if series.label else ""
            warnings.append(
                f"No fit for {series.y.name}{whose}: it has {len(series.points)} points at {count} "
                f"values of {x.name}, and standard errors need at least {FEWEST_POINTS} points at 2 values."
            )
    if not fits:
        raise InputError(f"{warnings[0]} Add points, or leave the fit out.")
    return fits, warnings


def _check_values(kind: str, x: AxisQuantity, series: Series) -> None:
    if not all(is_number(point.x) for point in series.points):
        raise InputError(f"'{x.name}' is no number, so nothing can be fitted against it.")
    if kind != "arrhenius":
        return
    if x.unit != "K":
        raise InputError(f"An Arrhenius fit needs a temperature in K as x, and '{x.name}' is none.")
    for point in series.points:
        if point.x <= 0 or point.y <= 0:
            raise InputError(
                f"An Arrhenius fit needs positive values, and {series.y.name} of job {point.y_result.id} is "
                f"{point.y:.3g} at {point.x:g} K."
            )


def _fit(kind: str, x: AxisQuantity, series: Series) -> SeriesFit:
    from ase.units import kB
    from scipy.stats import linregress

    xs = np.array([point.x for point in series.points], dtype=float)
    ys = np.array([point.y for point in series.points], dtype=float)
    line = linregress(1 / xs, np.log(ys)) if kind == "arrhenius" else linregress(xs, ys)
    # For a constant y, SciPy gives NaN where the errors are 0.
    slope_error, intercept_error, r = np.nan_to_num(
        [line.stderr, line.intercept_stderr, line.rvalue]
    ).tolist()
    slope, intercept, unit = float(line.slope), float(line.intercept), series.y.unit
    if kind == "arrhenius":
        try:
            prefactor = math.exp(intercept)
        except OverflowError:
            raise InputError(f"{series.y.name} follows no Arrhenius law: its prefactor overflows.") from None
        values = {
            "activation_energy": FittedValue(-slope * kB, slope_error * kB, "eV"),
            "prefactor": FittedValue(prefactor, prefactor * intercept_error, unit),
        }
    else:
        values = {
            "slope": FittedValue(slope, slope_error, _unit_of_slope(unit, x.unit)),
            "intercept": FittedValue(intercept, intercept_error, unit),
        }
    return SeriesFit(kind, x, series, slope, intercept, r**2, values)


def _unit_of_slope(y_unit: str, x_unit: str) -> str:
    from atomatic_wf.workflow.expressions.conversion import unit_text, with_units

    try:
        return unit_text(with_units(1, y_unit) / with_units(1, x_unit))
    except InputError:  # a plug-in may declare any unit
        return f"({y_unit or 1})/({x_unit})" if x_unit else y_unit
