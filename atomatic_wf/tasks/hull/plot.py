"""The figure of a convex hull."""

from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from atomatic_wf.prose import with_subscripts
from atomatic_wf.workflow.task import Values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CORNERS = np.array([[0, 0], [1, 0], [0.5, 3**0.5 / 2]])
_MOST_BARS = 25


def plot_hull(figure: "Figure", output: Values) -> None:
    """Draw the hull of two or three elements, or else bars of the energies above it."""
    axes, entries, names = figure.subplots(), output["entries"], output["elements"]
    fractions = np.array([entry["fractions"] for entry in entries])
    formation, above = (
        1e3 * np.array([entry[f"{key}_per_atom_eV"] for entry in entries])
        for key in ("formation_energy", "energy_above_hull")
    )
    if len(names) == 2:
        places = np.column_stack([fractions[:, 1], formation])
        _draw_hull(axes, places, output)
        axes.plot(*places[above > 0].T, "x", color="#d55e00", label="above it")
        axes.axhline(0, color="0.85", linewidth=0.8, zorder=0)
        axes.set(
            xlabel=f"Fraction of {names[1]}", ylabel="Formation energy (meV/atom)", xmargin=0.06, ymargin=0.12
        )
        axes.legend(frameon=False)
    elif len(names) == 3:
        places = fractions @ _CORNERS
        _draw_hull(axes, places, output)
        if len(order := [index for index in np.argsort(-above) if above[index] > 0]):
            x, y = places[order].T
            marks = axes.scatter(
                x, y, c=above[order], marker="s", s=28, cmap="YlOrRd", vmin=0, edgecolors="0.4"
            )
            figure.colorbar(marks, label="Energy above the hull (meV/atom)", shrink=0.7)
        axes.set(aspect="equal", xmargin=0.08, ymargin=0.08)
        axes.set_axis_off()
    else:
        order = list(np.argsort(above, kind="stable")[:_MOST_BARS])
        axes.bar_label(
            axes.barh(range(len(order)), above[order], height=0.6), fmt="%.1f", padding=3, fontsize=8
        )
        axes.set_yticks(
            range(len(order)), [entries[i]["label"][:50] for i in order], parse_math=False, fontsize=8
        )
        axes.set(xlabel="Energy above the hull (meV/atom)", ylim=(len(order) - 0.3, -0.7), xmargin=0.1)


def _draw_hull(axes: Any, places: np.ndarray, output: Values) -> None:
    for pair in {pair for facet in output["facets"] for pair in combinations(facet, 2)}:
        axes.plot(*places[list(pair)].T, color="#0072b2", linewidth=1.1)
    stable = np.unique(output["facets"])
    axes.plot(*places[stable].T, "o", color="#0072b2", label="on the hull", zorder=3)
    for index in stable:
        formula = with_subscripts(output["entries"][index]["formula"])
        backing = {"facecolor": "white", "alpha": 0.8, "edgecolor": "none", "pad": 1}
        axes.annotate(formula, places[index], (0, -16), textcoords="offset points", ha="center", bbox=backing)
