"""The plots of `phonons`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from atomatic_wf.physics.band_path import draw_bands, mark_path
from atomatic_wf.tasks.figure import add_legend, series_styles
from atomatic_wf.workflow.task import Values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_YLABEL = "Frequency (THz)"


def plot_phonons(figure: "Figure", output: Values) -> None:
    """Draw the bands beside the density of states, and a stable crystal's heat below them."""
    bands, dos, thermal = output["bands"], output["dos"], output["thermal"]
    heights = [5, 2] if thermal else [5]
    grid = figure.add_gridspec(len(heights), 2, width_ratios=[5, 1], height_ratios=heights)
    main = figure.add_subplot(grid[0, 0])
    draw_bands(main, bands, bands["frequencies_THz"], color="C0")
    mark_path(main, bands, _YLABEL)
    if not output["stable"]:
        main.axhspan(1.1 * output["lowest_frequency_THz"], 0, color="firebrick", alpha=0.1, label="imaginary")
        main.legend(loc="lower right", fontsize=8)

    side = figure.add_subplot(grid[0, 1], sharey=main, xlabel="DOS", xticks=[])
    side.fill_betweenx(dos["frequencies_THz"], dos["states_per_THz"], color="C0", alpha=0.5, linewidth=0)
    side.set_xlim(left=0)
    side.tick_params(labelleft=False)

    if thermal:
        below = figure.add_subplot(grid[1, :], xlabel="Temperature (K)", ylabel="J/K/mol", xmargin=0)
        for key, label, colour in ("heat_capacity", "Heat capacity", "C1"), ("entropy", "Entropy", "C2"):
            below.plot(thermal["temperatures_K"], thermal[f"{key}_J_K_mol"], label=label, color=colour)
        below.legend(fontsize=8, frameon=False, ncols=2, loc="upper left")


def overlay_phonons(figure: "Figure", outputs: Mapping[str, Values]) -> None:
    """Draw the densities of states, and the bands where all have one path, stretched to the first's."""
    first = next(iter(outputs.values()))["bands"]
    is_one_path = all(output["bands"]["labels"] == first["labels"] for output in outputs.values())
    main, side = (
        figure.subplots(1, 2, sharey=True, width_ratios=[5, 1]) if is_one_path else (None, figure.subplots())
    )
    for (label, output), style in zip(outputs.items(), series_styles(), strict=False):
        bands, dos = output["bands"], output["dos"]
        if main:
            draw_bands(main, bands, bands["frequencies_THz"], first, color=style["color"])
        curve = (dos["states_per_THz"], dos["frequencies_THz"])
        side.plot(*(curve if main else curve[::-1]), color=style["color"], linewidth=1.1, label=label)
    if main:
        mark_path(main, first, _YLABEL)
        side.set(xlabel="DOS", xticks=[], xlim=(0, None))
    else:
        side.set(xlabel=_YLABEL, ylabel="States per THz and atom", ylim=(0, None))
    add_legend(figure, *side.get_legend_handles_labels())
