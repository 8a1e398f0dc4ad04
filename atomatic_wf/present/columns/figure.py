"""Draws series and their fits, in one panel for each unit."""

import re
import textwrap
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from atomatic_wf.present.columns.cells import is_number
from atomatic_wf.present.columns.fits import SeriesFit
from atomatic_wf.present.columns.points import AxisQuantity
from atomatic_wf.present.columns.series import Series
from atomatic_wf.prose import unique
from atomatic_wf.quantities import format_value
from atomatic_wf.tasks.figure import series_styles
from atomatic_wf.text import readable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_IN_LEGEND = 48
_MOST_NAMED = 24  # points of a panel
_MOST_MARKED = 40  # points of a line
_MARKERS = "osD^vP"
_LINES = ("-", "--", "-.", ":")


class Drawing:
    """The layout of one figure. A series keeps its colour from panel to panel."""

    def __init__(self, x: AxisQuantity, all_series: list[Series], fits: list[SeriesFit]) -> None:
        self._x, self._series = x, all_series
        self._fits = {id(fit.series): fit for fit in fits}
        self._is_arrhenius = any(fit.kind == "arrhenius" for fit in fits)
        xs = unique(point.x for series in all_series for point in series.points)
        self._categories = [] if all(map(is_number, xs)) else xs
        self._styles = dict(zip(unique(series.label for series in all_series), series_styles(), strict=False))

    def draw(self, figure: "Figure") -> None:
        """Stack the panels above one x axis, each with its legend beside it."""
        panels = defaultdict(list)
        for series in self._series:
            panels[series.y.unit].append(series)
        legends = [self._legend_texts(own) for own in panels.values()]
        least_height = 4.0 if len(panels) == 1 else 2.6
        heights = [max(least_height, _legend_height(texts)) for texts in legends]
        plot_width = max(5.6, 0.16 * len(self._categories))
        figure.set_size_inches(plot_width + max(map(_legend_width, legends)), sum(heights) + 0.5)
        grid = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)
        for axes, own, texts in zip(grid[:, 0], panels.values(), legends, strict=True):
            self._draw_panel(axes, own, texts)
        self._label_x(grid[0, 0], grid[-1, 0])

    def _draw_panel(self, axes: "Axes", own: list[Series], legend: list[str]) -> None:
        ys = unique(series.y for series in own)
        handles = [self._draw_series(axes, series, own) for series in own]
        named = [series for series in own if series.y == ys[0]]
        if sum(len(series.names) for series in named) <= _MOST_NAMED:
            for series in named:
                self._name_points(axes, series)
        if legend:
            axes.legend(
                handles, legend, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=9
            )
        label = _with_unit(_common_label(ys), ys[0].unit)
        axes.set_ylabel(textwrap.fill(label, 36), parse_math=False)
        if self._is_arrhenius:
            _use_logarithmic_y(axes)
        else:
            axes.ticklabel_format(axis="y", useOffset=False, scilimits=(-3, 6), useMathText=True)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.92")
        axes.set_axisbelow(True)

    def _draw_series(self, axes: "Axes", series: Series, own: list[Series]) -> Any:
        style, fit = self._style(series, own), self._fits.get(id(series))
        places = self._places([point.x for point in series.points])
        if self._categories:  # side by side, so that none hides another
            places += min(0.12, 0.7 / len(own)) * (own.index(series) - (len(own) - 1) / 2)
        values = [point.y for point in series.points]
        if fit:
            xs = [point.x for point in series.points]
            ends = np.array([min(xs), max(xs)], dtype=float)
            axes.plot(
                self._places(ends), fit.at(ends), color=style["color"], linestyle=style["linestyle"], lw=1
            )
        if fit or not series.is_path:
            style["linestyle"] = ""
        if len(values) > _MOST_MARKED:
            style["markersize"] = 0 if style["linestyle"] else 2.5
        errors = [point.y_error or 0 for point in series.points]
        if any(errors):
            axes.errorbar(places, values, errors, fmt="none", ecolor=style["color"], elinewidth=1, capsize=2)
        return axes.plot(places, values, **style)[0]

    def _style(self, series: Series, own: list[Series]) -> dict[str, Any]:
        """Colour tells the series apart and shape the columns, unless there is only one of either."""
        ys = unique(other.y for other in own)
        number = ys.index(series.y)
        if len(self._styles) == 1:
            return dict(zip(ys, series_styles(), strict=False))[series.y] | {"linestyle": "-"}
        style = self._styles[series.label] | {"linestyle": _LINES[number % len(_LINES)]}
        return style | {"marker": _MARKERS[number % len(_MARKERS)]} if len(ys) > 1 else style

    def _name_points(self, axes: "Axes", series: Series) -> None:
        places = self._places([point.x for point in series.points])
        for name, place, point in zip(series.names, places, series.points, strict=False):
            offset: dict[str, Any] = {"xytext": (4, 4), "textcoords": "offset points"}
            axes.annotate(readable(name), (place, point.y), fontsize=8, parse_math=False, **offset)
        if series.names:
            axes.margins(0.1)

    def _legend_texts(self, own: list[Series]) -> list[str]:
        has_several_ys = len({series.y for series in own}) > 1
        texts = []
        for series in own:
            name = ", ".join(filter(None, [series.y.label if has_several_ys else "", series.label]))
            fit = self._fits.get(id(series))
            lines = [*textwrap.wrap(readable(name), 40), *(fit.lines if fit else [])]
            texts.append("\n".join(lines).replace("$", r"\$"))
        return texts if any(texts) and len(texts) <= MOST_IN_LEGEND else []

    def _places(self, xs: Any) -> np.ndarray:
        if self._categories:
            return np.array([self._categories.index(x) for x in xs], dtype=float)
        return _thousand_over(xs) if self._is_arrhenius else np.array(xs, dtype=float)

    def _label_x(self, top: "Axes", bottom: "Axes") -> None:
        label = _with_unit(self._x.label, self._x.unit)
        if self._is_arrhenius:
            top.secondary_xaxis("top", (_thousand_over, _thousand_over)).set_xlabel(label, parse_math=False)
            label = "1000/T (1/K)"
        elif self._categories:
            names = [readable(format_value(self._x.name, category)) for category in self._categories]
            slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if sum(map(len, names)) > 40 else {}
            bottom.set_xticks(range(len(names)), names, parse_math=False, fontsize=9, **slant)
            bottom.set_xlim(-0.5, len(names) - 0.5)
        else:
            bottom.ticklabel_format(axis="x", useOffset=False, scilimits=(-3, 6), useMathText=True)
        bottom.set_xlabel(label, parse_math=False)


def _common_label(ys: list[AxisQuantity]) -> str:
    """Leave the steps and parts of several columns to the legend."""
    if len(ys) == 1:
        return ys[0].label
    return ", ".join(unique(re.sub(r"^\S+: | \[.*\]$", "", y.label) for y in ys))


def _use_logarithmic_y(axes: "Axes") -> None:
    from matplotlib.ticker import MaxNLocator, NullLocator

    axes.set_yscale("log")
    lowest, highest = axes.get_ylim()
    if highest < 5 * lowest:  # too few powers of ten to read values from
        axes.yaxis.set_major_locator(MaxNLocator(6))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_locator(NullLocator())


def _thousand_over(values: Any) -> np.ndarray:
    """Matplotlib also asks for the value at 0, which lies far outside the axes."""
    return 1000 / np.maximum(np.asarray(values, dtype=float), 1e-9)


def _with_unit(label: str, unit: str) -> str:
    return readable(f"{label} ({unit})" if unit else label)


def _legend_width(texts: list[str]) -> float:
    lines = "\n".join(texts).splitlines()
    return 0.6 + 0.072 * max(map(len, lines)) if lines else 0


def _legend_height(texts: list[str]) -> float:
    return 0.5 + sum(0.07 + 0.15 * len(text.splitlines()) for text in texts)
