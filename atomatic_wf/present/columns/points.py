"""Pairs the values of two columns, or of two curves, into the points of a figure."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from atomatic_wf.errors import InputError
from atomatic_wf.present.columns.branches import Partners
from atomatic_wf.present.columns.cells import TableCell, is_number
from atomatic_wf.present.columns.names import Column, Study
from atomatic_wf.prose import unique
from atomatic_wf.quantities import material_text
from atomatic_wf.results.stored import StoredResult

_MOST_NAMED = 5


class AxisQuantity(NamedTuple):
    """What an axis shows."""

    name: str  # as it was typed
    label: str
    unit: str


class Point(NamedTuple):
    """A pair of values, each with the result that it is from."""

    x: Any
    y: float
    x_result: StoredResult
    y_result: StoredResult
    y_error: float | None = None


@dataclass
class Points:
    """All that one figure shows: for each y its points, and the results that gave none."""

    x: AxisQuantity
    by_y: dict[AxisQuantity, list[Point]] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # the results, by the reason
    x_is_set: bool = False  # by the document or along a curve, and not found by a calculation
    are_curves: bool = False

    def leave_out(self, result: StoredResult, missing: str) -> None:
        """Note that a result gives no point, because it did not finish or has no such value."""
        if result.state == "finished":
            reason = f"no {missing}"
        elif result.state == "skipped":
            reason = "a step before it did not finish"
        else:
            reason = (
                f"{result.step} failed" if result.state == "failed" else f"{result.step} is {result.state}"
            )
        material = material_text(result.formula, result.variant) or result.step
        self.left_out.setdefault(reason, []).append(f"{material} (job {result.id})")

    @property
    def warnings(self) -> list[str]:
        """Return a sentence for each reason why results were left out, which names the first few."""
        sentences = []
        for reason, results in self.left_out.items():
            names = unique(results)
            rest = f", and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
            sentences.append(f"Left out ({reason}): {', '.join(names[:_MOST_NAMED])}{rest}.")
        return sentences


def find_points(study: Study, x: str, ys: list[str]) -> Points:
    """Return the points of each y against x: along curves, or else one for each branch of the study."""
    xs = study.expanded(x, study.with_ancestors())
    if len(xs) > 1:
        raise InputError(f"'{x}' has several parts. Name one of: {', '.join(xs)}.")
    ys = unique(name for y in ys for name in study.expanded(y, study.results))
    points = _along_curves(study, xs[0], ys) or _across_branches(study, xs[0], ys)
    for y, found in points.by_y.items():
        if not found:
            raise InputError(" ".join([f"No branch has both {x} and {y.name}.", *points.warnings]))
    return points


def _across_branches(study: Study, x: str, ys: list[str]) -> Points:
    columns = [study.column(y, study.results, against=x) for y in ys]
    for column in columns:
        if not all(is_number(cell.value) for cell in column.cells.values()):
            raise InputError(f"'{column.name}' is no number, so it can be x but not y.")
    abscissa = _abscissa(study, x, columns)
    points = Points(AxisQuantity(x, abscissa.label, abscissa.unit))
    points.x_is_set = any(study.cells(result).is_ranged(x) for result in abscissa.results)
    for column in columns:
        partners = Partners(study.family, column.results, abscissa.results)
        found = points.by_y[AxisQuantity(column.name, column.label, column.unit)] = []
        for result in column.results:
            if not _is_plottable(column.cells.get(result.id)):
                points.leave_out(result, column.name)
                continue
            cell, others = column.cells[result.id], partners.of(result)
            if not others:
                points.leave_out(result, f"{x} on its branch")
            for other in others:
                if _is_plottable(abscissa.cells.get(other.id)):
                    error = study.cells(result).standard_error(cell)
                    found.append(Point(abscissa.cells[other.id].value, cell.value, other, result, error))
                else:
                    points.leave_out(other, x)
    return points


def _abscissa(study: Study, x: str, ys: list[Column]) -> Column:
    """Take x from the rows that hold the y, as a table has them side by side, and else from its own step."""
    rows = list({result.id: result for column in ys for result in column.results}.values())
    if x not in {result.step for result in study.results} and all(study.steps_with(x, y.results) for y in ys):
        return study.column_of(x, x, rows)
    return study.column(x, study.with_ancestors())


def _is_plottable(cell: TableCell | None) -> bool:
    return cell is not None and (not is_number(cell.value) or math.isfinite(cell.value))


def _along_curves(study: Study, x: str, ys: list[str]) -> Points | None:
    """Return None unless each y is a curve beside x. Single values of those names win if their x varies."""
    x_key, x_results = study.narrowed(x, study.results)
    with_x = {result.id for result in x_results}
    points = None
    for y in ys:
        y_key, y_results = study.narrowed(y, study.results)
        results = [result for result in y_results if result.id in with_x]
        pairs = {result: _curve_pair(study, result, x_key, y_key) for result in results}
        drawn = {result: pair for result, pair in pairs.items() if pair is not None}
        if not drawn or _vary_as_single_values(study, list(drawn), x_key, y_key):
            return None
        first_x, first_y = next(iter(drawn.values()))
        if points is None:
            points = Points(AxisQuantity(x, first_x.label, first_x.unit), x_is_set=True, are_curves=True)
        found = points.by_y[AxisQuantity(y, first_y.label, first_y.unit)] = []
        steps = {result.step for result in drawn}
        for result in results:
            if result in drawn:
                found += _points_of_curve(result, *drawn[result], points)
            elif result.step in steps:
                points.leave_out(result, y)
    return points


def _points_of_curve(result: StoredResult, xs: TableCell, ys: TableCell, points: Points) -> list[Point]:
    found = []
    for x, y in zip(xs.value, ys.value, strict=True):
        if None not in (x, y) and math.isfinite(x) and math.isfinite(y):
            found.append(Point(x, y, result, result))
    if len(found) < len(xs.value):
        points.leave_out(result, f"{ys.path[-1]} at {len(xs.value) - len(found)} of its points")
    return found


def _curve_pair(study: Study, result: StoredResult, x: str, y: str) -> tuple[TableCell, TableCell] | None:
    """Return the result's two lists of those names and of equal length. Two in one mapping go together."""
    cells = study.cells(result)
    pairs = itertools.product(cells.curves_named(x), cells.curves_named(y))
    fitting = [(xs, ys) for xs, ys in pairs if len(xs.value) == len(ys.value)]
    fitting = [(xs, ys) for xs, ys in fitting if xs.path[:-1] == ys.path[:-1]] or fitting
    if len({(tuple(xs.value), tuple(ys.value)) for xs, ys in fitting}) > 1:
        choices = "; ".join(f"{'.'.join(ys.path)} against {'.'.join(xs.path)}" for xs, ys in fitting)
        raise InputError(f"Job {result.id} has several such curves. Name one of: {choices}.")
    return fitting[0] if fitting else None


def _vary_as_single_values(study: Study, results: list[StoredResult], x: str, y: str) -> bool:
    values = set()
    for result in results:
        x_cell, y_cell = study.cells(result).single(x), study.cells(result).single(y)
        if x_cell is None or y_cell is None:
            return False
        values.add(x_cell.value)
    return len(values) > 1
