"""One task's headline numbers across a study, against whatever the study varies."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from atomatic_wf.calculators.methods import energy_scale
from atomatic_wf.present.html import HeadlineColumn, headline_values
from atomatic_wf.present.labels import Traits, all_traits, differences
from atomatic_wf.prose import unique
from atomatic_wf.quantities import label_of, unit_of
from atomatic_wf.results.rows import ranged_values
from atomatic_wf.results.stored import StoredResult
from atomatic_wf.structures.core.formula import count_atoms
from atomatic_wf.tasks.figure import add_legend, make_figure, series_styles
from atomatic_wf.text import readable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


Values = list[dict[HeadlineColumn, Any]]  # the headline of each result

_MOST_PANELS = 9
_MOST_SERIES = 12
_MOST_NAMED = 16  # materials along an axis
_ARBITRARY = ("seed", "atoms", "file", "job")  # they tell results apart, but order nothing
_OF_MATERIAL = ("formula", "prototype", "structure", *_ARBITRARY)
_ENERGY = (label_of("energy_per_atom_eV"), "energy_per_atom_eV")
_ENTHALPY = (label_of("enthalpy_per_atom_eV"), "enthalpy_per_atom_eV")
_UNTELLING = ("pressure_GPa", "temperature_K", "n_sites", "energy_eV")
_CONSTANTS = ("C11", "C12", "C13", "C33", "C44")  # of up to 21


class _Axis(NamedTuple):
    """The abscissa of all panels."""

    keys: tuple[str, ...]  # the traits that it shows
    label: str
    positions: list[Any]  # of each result: all numbers, or all names

    @property
    def is_named(self) -> bool:
        return isinstance(self.positions[0], str)


def trend_figure(
    results: list[StoredResult], title: str = "", warnings: Iterable[str] = ()
) -> "Figure | None":
    """Draw a panel for each headline number of one task's results, or return None if none can be compared."""
    results = [result for result in results if result.state == "finished" and result.calculator]
    if len(results) < 2:
        return None
    traits = all_traits(results)
    axis = _abscissa(results, traits)
    values = _with_comparable_energies([headline_values(result) for result in results], results, axis)
    left_out = _UNTELLING if _is_one_kind_of_cell(results, values) else (*_UNTELLING, "lattice_A")
    columns = _columns(values, left_out)
    if not columns:
        return None
    series = _series(traits, axis)
    errors = [headline_values(result, "numerical") for result in results]
    return make_figure(lambda figure: _draw(figure, columns, (values, errors), axis, series), title, warnings)


def _is_one_kind_of_cell(results: list[StoredResult], values: Values) -> bool:
    """Lattice constants can be compared only between cells of one kind."""
    if {"seed", "prototype"} & results[0].variant.keys():
        return False
    kinds = set()
    for row in values:
        kinds.add(tuple(label for label, key in row if key == "lattice_A"))
    return len(kinds) == 1


def _draw(
    figure: "Figure",
    columns: list[HeadlineColumn],
    found: tuple[Values, Values],
    axis: _Axis,
    series: dict[str, list[int]],
) -> None:
    values, errors = found
    across = 2 if len(columns) == 4 else min(len(columns), 3)
    down = math.ceil(len(columns) / across)
    figure.set_size_inches(max(3.6 * across, 5.5), 2.7 * down + 0.7)
    names = unique(axis.positions)
    places = [names.index(name) for name in axis.positions] if axis.is_named else axis.positions
    legend = {}
    for panel, column in enumerate(columns, start=1):
        axes = figure.add_subplot(down, across, panel)
        for (name, members), style in zip(series.items(), series_styles(), strict=False):
            points = sorted(
                (places[i], values[i][column], errors[i].get(column) or 0.0)
                for i in members
                if column in values[i]
            )
            if points:
                legend[name] = _draw_series(axes, points, style, axis)
        if axis.is_named:
            _name_ticks(axes, names)
        axes.set_xlabel(axis.label, parse_math=False)
        axes.set_ylabel(_with_unit(*column), parse_math=False)
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.92")
    if len(legend) > 1:
        add_legend(figure, legend.values(), legend)


def _draw_series(
    axes: "Axes", points: list[tuple[Any, Any, float]], style: dict[str, Any], axis: _Axis
) -> Any:
    """A line joins the points only where each x has one y, so several orderings of an alloy stay points."""
    xs, ys, errors = zip(*points, strict=True)
    if any(errors):
        axes.errorbar(xs, ys, errors, fmt="none", ecolor=style["color"], elinewidth=1, capsize=2)
    is_curve = not axis.is_named and axis.keys != _OF_MATERIAL and len(set(xs)) == len(xs)
    style = style | {"linestyle": "-" if is_curve else "", "markersize": 4.5 if len(points) < 60 else 2.5}
    return axes.plot(xs, ys, alpha=0.85, **style)[0]


def _name_ticks(axes: "Axes", names: list[str]) -> None:
    is_crowded = sum(map(len, names)) > 24
    slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if is_crowded else {}
    axes.set_xticks(range(len(names)), map(readable, names), parse_math=False, fontsize=9, **slant)
    axes.set_xlim(-0.5, len(names) - 0.5)


def _with_comparable_energies(values: Values, results: list[StoredResult], axis: _Axis) -> Values:
    """Total energies share an axis only as differences within one formula and one method."""
    column = _ENTHALPY if any(_ENTHALPY in row for row in values) else _ENERGY
    energies = []
    for row in values:
        energy = row.pop(_ENERGY, None)
        energies.append(row.pop(_ENTHALPY, energy))  # at 0 GPa the two are one
    if None in energies:
        return values
    groups: list[Any] = [(result.formula, _energy_scale(result)) for result in results]
    at_place = list(zip(groups, axis.positions, strict=True))
    if len(set(at_place)) < len(at_place) and not axis.is_named:
        groups = at_place  # rivals, such as phases at one pressure
    elif len(set(groups)) == 1:
        return [{column: energy} | row for energy, row in zip(energies, values, strict=True)]

    by_group = defaultdict(list)
    for group, energy in zip(groups, energies, strict=True):
        by_group[group].append(energy)
    label, key = column
    compared = []
    for group, energy, row in zip(groups, energies, values, strict=True):
        if len(by_group[group]) > 1:
            row = {(f"{label} above the lowest phase", key): energy - min(by_group[group])} | row
        compared.append(row)
    return compared


def _energy_scale(result: StoredResult) -> str:
    method = result.value.get("method")
    scale = energy_scale(method, count_atoms(result.formula or "") or ()) if method else result.id
    return json.dumps(scale, sort_keys=True)


def _columns(values: Values, left_out: tuple[str, ...]) -> list[HeadlineColumn]:
    """Return the columns in which most results have a number."""
    counts: Counter[HeadlineColumn] = Counter()
    for row in values:
        counts.update(column for column, value in row.items() if isinstance(value, float))
    columns = []
    for (label, key), count in counts.items():
        is_minor_constant = label[0] == "C" and label[1:].isdecimal() and label not in _CONSTANTS
        if count >= max(2, 0.75 * len(values)) and key not in left_out and not is_minor_constant:
            columns.append((label, key))
    return columns[:_MOST_PANELS]


def _abscissa(results: list[StoredResult], traits: list[Traits]) -> _Axis:
    """Choose the ranged number with the most values, else a binary's composition, else the materials."""
    return _ranged_axis(results) or _composition_axis(results) or _material_axis(results, traits)


def _ranged_axis(results: list[StoredResult]) -> _Axis | None:
    given = []
    for result in results:
        pressure_GPa = result.planned.pressure_GPa if result.planned else 0
        given.append({"pressure_GPa": pressure_GPa} | ranged_values(result))
    candidates = []
    for key in given[0]:
        positions = [own.get(key) for own in given]
        is_numeric = all(type(position) in (int, float) for position in positions)
        if is_numeric and len(set(positions)) > 1 and key.rpartition(".")[2] not in _ARBITRARY:
            candidates.append(_Axis((key,), _with_unit(label_of(key, short=False), key), positions))
    return max(candidates, key=lambda axis: len(set(axis.positions)), default=None)


def _composition_axis(results: list[StoredResult]) -> _Axis | None:
    formulas = [result.formula or "" for result in results]
    counts: list[dict[str, int]] = [count_atoms(formula) or {} for formula in formulas]
    elements = unique(element for count in counts for element in count)
    if len(elements) != 2 or len(set(formulas)) <= 2:
        return None
    fractions = [count.get(elements[1], 0) / sum(count.values()) for count in counts]
    return _Axis(("formula", *_ARBITRARY), f"fraction of {elements[1]}", fractions)


def _material_axis(results: list[StoredResult], traits: list[Traits]) -> _Axis:
    """Name the formulas, or the phases of a single formula. Where they are too many, count them."""
    formulas = [result.formula or "" for result in results]
    if len(set(formulas)) > 1:
        axis = _Axis(("formula", *_ARBITRARY), "", formulas)
    else:
        other_keys = {key for own in traits for key in own}.difference(_OF_MATERIAL)
        axis = _Axis(_OF_MATERIAL, "", differences(traits, ignored=other_keys))
    if len(set(axis.positions)) <= _MOST_NAMED:
        return axis
    return _Axis(_OF_MATERIAL, "row of the table", list(range(1, len(results) + 1)))


def _series(traits: list[Traits], axis: _Axis) -> dict[str, list[int]]:
    """Group the results' positions by all else that varies, or where that is too much, by calculator."""
    seeds = [key for own in traits for key in own if key.rpartition(".")[2] == "seed"]
    names = differences(traits, [*axis.keys, *seeds], blank="default")
    if len(set(names)) > _MOST_SERIES:
        names = [own["calculator"] for own in traits]
    groups = defaultdict(list)
    for index, name in enumerate(names):
        groups[name].append(index)
    return groups


def _with_unit(label: str, key: str) -> str:
    return f"{label} ({unit_of(key)})" if unit_of(key) else label
