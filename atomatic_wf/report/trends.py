"""One step's headline numbers across a study, against whatever the study varies."""

import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from atomatic_wf.api.html import headline_values
from atomatic_wf.api.quantities import label_of, unit_of
from atomatic_wf.api.unlike_settings import unlike_settings
from atomatic_wf.prose import listed
from atomatic_wf.structures.formula import count_atoms

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from atomatic_wf import Result

_MOST_PANELS = 6
_MOST_SERIES = 10
_MOST_NAMED = 16  # materials along an axis
_SOURCES = {"atoms", "file", "job"}
_ARBITRARY = ("seed", *_SOURCES)  # they tell results apart, but order nothing
_ENERGY, _ENTHALPY = ((label_of(key), key) for key in ("energy_per_atom_eV", "enthalpy_per_atom_eV"))
_SETTINGS = ("pressure_GPa", "n_sites")


def trend_figure(results: "list[Result]") -> "Figure | None":
    from matplotlib.figure import Figure

    results = [result for result in results if result.state == "finished" and result.calculator]
    if len(results) < 2:
        return None
    values = [headline_values(result) for result in results]
    if any(_ENTHALPY in row for row in values):  # at 0 GPa it is the energy, and not listed apart
        values = [{_ENTHALPY: row.pop(_ENERGY, None)} | row for row in values]
    # Lattice constants can be compared only between cells of one kind.
    kinds = {tuple(label for label, key in row if key == "lattice_A") for row in values}
    comparable = len(kinds) == 1 and "seed" not in results[0].variant
    columns = _columns(values, _SETTINGS if comparable else (*_SETTINGS, "lattice_A"))
    if not columns:
        return None
    key, label, positions = _abscissa(results)
    series = _series(results, key)
    across = 2 if len(columns) == 4 else min(len(columns), 3)
    down = math.ceil(len(columns) / across)
    figure = Figure(figsize=(max(3.9 * across, 5.5), 2.9 * down + 0.4), layout="constrained")
    legend = {}
    for panel, column in enumerate(columns, start=1):
        axes = figure.add_subplot(down, across, panel)
        for colour, (name, members) in enumerate(series.items()):
            points = [(positions[i], values[i][column]) for i in members if column in values[i]]
            if points:
                legend[name] = _draw(axes, points, f"C{colour}")
        axes.set_xlabel(label, parse_math=False)
        axes.set_ylabel(_with_unit(*column), parse_math=False)
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.tick_params(axis="x", labelrotation=45 if isinstance(positions[0], str) else 0)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.92")
    if unlike := listed(key for settings in unlike_settings(results) for key in settings):
        figure.supxlabel(
            f"These points differ in {unlike}: see the table.", fontsize="small", parse_math=False
        )
    if len(legend) > 1:
        names = [name.replace("$", r"\$") for name in legend]
        figure.legend(
            legend.values(), names, loc="outside upper center", ncols=min(len(names), 4), frameon=False
        )
    return figure


def _draw(axes: Any, points: list[tuple[Any, float]], colour: str) -> Any:
    """A line only through one value for each number; several orderings of an alloy stay points."""
    is_curve = not isinstance(points[0][0], str) and len({x for x, _ in points}) == len(points)
    x, y = zip(*(sorted(points) if is_curve else points), strict=True)
    style = "o-" if is_curve and len(points) <= 60 else "o"
    return axes.plot(x, y, style, color=colour, markersize=4.5, alpha=0.8)[0]


def _columns(values: list[dict[tuple[str, str], Any]], left_out: tuple[str, ...]) -> list[tuple[str, str]]:
    """The numbers that most results have. Single constants give way to moduli where there are many."""
    counts: dict[tuple[str, str], int] = defaultdict(int)
    for row in values:
        for column, value in row.items():
            counts[column] += isinstance(value, float) and column[1] not in left_out
    common = [column for column, count in counts.items() if count >= max(2, 0.75 * len(values))]
    return sorted(common, key=lambda column: column[0].startswith("C"))[:_MOST_PANELS]


def _abscissa(results: "list[Result]") -> tuple[str, str, list[Any]]:
    """The ranged number with the most values, else a binary's composition, else the materials."""
    ranged = {
        key: [result.variant.get(key) for result in results]
        for key in results[0].variant
        if key.rpartition(".")[2] not in _ARBITRARY
    }
    numeric = {
        key: found
        for key, found in ranged.items()
        if all(type(value) in (int, float) for value in found) and len(set(found)) > 1
    }
    if numeric:
        key = max(numeric, key=lambda name: len(set(numeric[name])))
        return key, _with_unit(label_of(key, short=False), key), numeric[key]
    formulas = [result.formula or "" for result in results]
    counts: list[dict[str, int]] = [count_atoms(formula) or {} for formula in formulas]
    elements = list(dict.fromkeys(element for count in counts for element in count))
    if len(elements) == 2 and len(set(formulas)) > 2:
        fractions = [count.get(elements[1], 0) / sum(count.values()) for count in counts]
        return "formula", f"fraction of {elements[1]}", fractions
    if len(set(formulas)) <= _MOST_NAMED:
        return "formula", "", formulas
    return "formula", "row of the table", list(range(1, len(results) + 1))


def _series(results: "list[Result]", along: str) -> dict[str, list[int]]:
    """By all else that varies; where that is too much, at least by calculator."""

    def grouped(names: list[str]) -> dict[str, list[int]]:
        groups = defaultdict(list)
        for index, name in enumerate(names):
            groups[name].append(index)
        return groups

    calculators = [str(result.calculator) for result in results]
    ignored = (along, "calculator", *_ARBITRARY)
    names = [
        ", ".join(
            [calculator] * (len(set(calculators)) > 1)
            + [str(result.formula)] * (along != "formula" and not _SOURCES.isdisjoint(result.variant))
            + [
                str(value)[:30] if key in ("formula", "prototype") else f"{key} = {str(value)[:30]}"
                for key, value in result.variant.items()
                if key != along and key.rpartition(".")[2] not in ignored
            ]
        )
        for calculator, result in zip(calculators, results, strict=True)
    ]
    return grouped(names if len(set(names)) <= _MOST_SERIES else calculators)


def _with_unit(label: str, key: str) -> str:
    return f"{label} ({unit_of(key)})" if unit_of(key) else label
