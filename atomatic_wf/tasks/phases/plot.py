"""The figure of ranked phases."""

from typing import TYPE_CHECKING

import numpy as np

from atomatic_wf.tasks.figure import add_legend, series_styles
from atomatic_wf.workflow.task import Values

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_phases(figure: "Figure", output: Values) -> None:
    """Draw the enthalpies against pressure, or bars where only one pressure was computed."""
    axes, phases = figure.subplots(), output["phases"]
    if not (curves := output["enthalpies"]):
        heights = [1e3 * phase["enthalpy_above_lowest_per_atom_eV"] for phase in phases]
        errors = [1e3 * (phase["mesh_error_per_atom_eV"] or 0) for phase in phases]
        bars = axes.barh(range(len(phases)), heights, height=0.55, xerr=errors if any(errors) else None)
        axes.bar_label(bars, fmt="%.1f", padding=3)
        axes.set_yticks(range(len(phases)), [phase["label"][:50] for phase in phases], parse_math=False)
        axes.set(xlabel="Enthalpy above the lowest (meV/atom)", ylim=(len(phases) - 0.3, -0.7), xmargin=0.12)
        return
    for (label, above), style in zip(
        curves["above_first_per_atom_eV"].items(), series_styles(), strict=False
    ):
        axes.plot(curves["pressures_GPa"], 1e3 * np.array(above), label=label, markevery=8, **style)
    for pressure in (transition["pressure_GPa"] for transition in output["transitions"]):
        axes.axvline(pressure, color="0.6", linestyle=":")
        place = axes.get_xaxis_transform()
        axes.text(pressure, 0.97, f"{pressure:.1f} GPa ", transform=place, ha="right", va="top", rotation=90)
    axes.set(xlabel="Pressure (GPa)", xmargin=0)
    axes.set_ylabel(f"H − H({phases[0]['label'][:30]}) (meV/atom)", parse_math=False)
    add_legend(figure, *axes.get_legend_handles_labels())
