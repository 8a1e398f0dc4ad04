"""One task's headline numbers across a study, against whatever the study varies."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from atomatic_wf.calculators.methods import energy_scale
from atomatic_wf.present.html import headline_values
from atomatic_wf.present.labels import Traits, all_traits, differences
from atomatic_wf.quantities import label_of, unit_of
from atomatic_wf.results.rows import ranged_values
from atomatic_wf.results.stored import StoredResult
from atomatic_wf.structures.core.formula import count_atoms
from atomatic_wf.tasks.figure import add_legend, make_figure, series_styles
from atomatic_wf.text import readable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


Column = tuple[str, str]  # a label, and the key that gives its unit
Values = list[dict[Column, Any]]

_MOST_PANELS = 9
_MOST_SERIES = 12
_MOST_NAMED = 16  # materials along an axis
_ARBITRARY = ("seed", "atoms", "file", "job")  # they tell results apart, but order nothing
_OF_MATERIAL = ("formula", "prototype", "structure", *_ARBITRARY)
_ENERGY, _ENTHALPY = ((label_of(key), key) for key in ("energy_per_atom_eV", "enthalpy_per_atom_eV"))
_UNTELLING = ("pressure_GPa", "temperature_K", "n_sites", "energy_eV")
_CONSTANTS = ("C11", "C12", "C13", "C33", "C44")  # of up to 21


class _Axis(NamedTuple):
    keys: tuple[str, ...]  # the traits that it shows
    label: str
    positions: list[Any]


def trend_figure(
    results: list[StoredResult], title: str = "", warnings: Iterable[str] = ()
) -> "Figure | None":
    results = [result for result in results if result.state == "finished" and result.calculator]
    if len(results) < 2:
        return None
    traits = all_traits(results)
    axis = _abscissa(results, traits)
    values = _with_comparable_energies([headline_values(result) for result in results], results, axis)
    # Lattice constants can be compared only between cells of one kind.
    kinds = {tuple(label for label, key in row if key == "lattice_A") for row in values}
    is_one_kind = len(kinds) == 1 and not {"seed", "prototype"} & results[0].variant.keys()
    if not (columns := _columns(values, _UNTELLING if is_one_kind else (*_UNTELLING, "lattice_A"))):
        return None
    series = _series(traits, axis)
    return make_figure(lambda figure: _draw(figure, columns, values, axis, series), title, warnings)


def _draw(
    figure: "Figure", columns: list[Column], values: Values, axis: _Axis, series: dict[str, list[int]]
) -> None:
    across = 2 if len(columns) == 4 else min(len(columns), 3)
    down, is_named = math.ceil(len(columns) / across), isinstance(axis.positions[0], str)
    figure.set_size_inches(max(3.6 * across, 5.5), 2.7 * down + 0.7)
    names = list(dict.fromkeys(axis.positions))
    places = [names.index(name) for name in axis.positions] if is_named else axis.positions
    legend = {}
    for panel, column in enumerate(columns, start=1):
        axes = figure.add_subplot(down, across, panel)
        for (name, members), style in zip(series.items(), series_styles(), strict=False):
            if points := sorted((places[i], values[i][column]) for i in members if column in values[i]):
                # A line only through one value for each number; several orderings of an alloy stay points.
                is_curve = not is_named and axis.keys != _OF_MATERIAL and len(dict(points)) == len(points)
                style |= {
                    "linestyle": "-" if is_curve else "",
                    "markersize": 4.5 if len(points) < 60 else 2.5,
                }
                legend[name] = axes.plot(*zip(*points, strict=True), alpha=0.85, **style)[0]
        if is_named:
            is_crowded = sum(map(len, names)) > 24
            slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if is_crowded else {}
            axes.set_xticks(range(len(names)), map(readable, names), parse_math=False, fontsize=9, **slant)
            axes.set_xlim(-0.5, len(names) - 0.5)
        axes.set_xlabel(axis.label, parse_math=False)
        axes.set_ylabel(_with_unit(*column), parse_math=False)
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.92")
    if len(legend) > 1:
        add_legend(figure, legend.values(), legend)


def _with_comparable_energies(values: Values, results: list[StoredResult], axis: _Axis) -> Values:
    """Total energies share an axis only as differences within one formula and one method."""
    column = _ENTHALPY if any(_ENTHALPY in row for row in values) else _ENERGY
    energies = [row.pop(_ENTHALPY, row.pop(_ENERGY, None)) for row in values]  # at 0 GPa the two are one
    if None in energies:
        return values
    groups: list[Any] = [(result.formula, _energy_scale(result)) for result in results]
    at_place = list(zip(groups, axis.positions, strict=True))
    if len(set(at_place)) < len(at_place) and not isinstance(axis.positions[0], str):
        groups = at_place  # rivals, such as phases at one pressure
    elif len(set(groups)) == 1:
        return [{column: energy} | row for energy, row in zip(energies, values, strict=True)]
    sizes, lowest = (
        Counter(groups),
        dict(sorted(zip(groups, energies, strict=True), key=lambda pair: -pair[1])),
    )
    above = (f"{column[0]} above the lowest phase", column[1])
    return [
        ({above: energy - lowest[group]} if sizes[group] > 1 else {}) | row
        for group, energy, row in zip(groups, energies, values, strict=True)
    ]


def _energy_scale(result: StoredResult) -> str:
    method = result.value.get("method")
    scale = energy_scale(method) if method else result.id
    return json.dumps(scale, sort_keys=True)


def _columns(values: Values, left_out: tuple[str, ...]) -> list[Column]:
    """The numbers that most results have."""
    counts = Counter(column for row in values for column, value in row.items() if isinstance(value, float))
    return [
        (label, key)
        for (label, key), count in counts.items()
        if count >= max(2, 0.75 * len(values))
        and key not in left_out
        and (label in _CONSTANTS or not (label[0] == "C" and label[1:].isdecimal()))
    ][:_MOST_PANELS]


def _abscissa(results: list[StoredResult], traits: list[Traits]) -> _Axis:
    """The ranged number with the most values, else a binary's composition, else the materials."""
    given = [{"pressure_GPa": r.planned.pressure_GPa if r.planned else 0} | ranged_values(r) for r in results]
    ranged = {
        key: [own.get(key) for own in given] for key in given[0] if key.rpartition(".")[2] not in _ARBITRARY
    }
    numeric = {
        key: found
        for key, found in ranged.items()
        if all(type(value) in (int, float) for value in found) and len(set(found)) > 1
    }
    if numeric:
        key = max(numeric, key=lambda name: len(set(numeric[name])))
        return _Axis((key,), _with_unit(label_of(key, short=False), key), numeric[key])
    formulas = [result.formula or "" for result in results]
    counts: list[dict[str, int]] = [count_atoms(formula) or {} for formula in formulas]
    elements = list(dict.fromkeys(element for count in counts for element in count))
    if len(elements) == 2 and len(set(formulas)) > 2:
        fractions = [count.get(elements[1], 0) / sum(count.values()) for count in counts]
        return _Axis(("formula", *_ARBITRARY), f"fraction of {elements[1]}", fractions)
    if len(set(formulas)) == 1:
        phases = differences([{key: own[key] for key in own if key in _OF_MATERIAL} for own in traits])
        if len(set(phases)) <= _MOST_NAMED:
            return _Axis(_OF_MATERIAL, "", phases)
    elif len(set(formulas)) <= _MOST_NAMED:
        return _Axis(("formula", *_ARBITRARY), "", formulas)
    return _Axis(_OF_MATERIAL, "row of the table", list(range(1, len(results) + 1)))


def _series(traits: list[Traits], axis: _Axis) -> dict[str, list[int]]:
    """By all else that varies; where that is too much, at least by calculator."""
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
