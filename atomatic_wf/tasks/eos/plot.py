"""The plots of `eos`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from atomatic_wf.calculators.goals import GPA_PER_EV_A3
from atomatic_wf.physics.volumes.fit import Fit, fit_of
from atomatic_wf.tasks.figure import add_legend, series_styles
from atomatic_wf.workflow.task import Values

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_eos(figure: "Figure", output: Values) -> None:
    """Draw the points and the fit, with the residuals below them."""
    fit = fit_of(output)
    volumes = np.array(output["volumes_per_atom_A3"])
    smooth = np.linspace(volumes.min(), volumes.max(), 200)
    main, below = figure.subplots(2, sharex=True, height_ratios=[4, 1])

    form = "–".join(name.capitalize() for name in fit.form.split("_"))
    main.plot(smooth, 1e3 * (fit.energies(smooth) - fit.energy), label=f"{form} fit")
    main.plot(volumes, 1e3 * (np.array(output["energies_per_atom_eV"]) - fit.energy), "o", label="calculated")
    main.axvline(fit.volume, color="0.7", linestyle=":")
    at = f" at {fit.pressure:g} GPa" if fit.pressure else ""
    main.legend(
        title=f"V = {fit.volume:.3f} Å³/atom{at}\nB = {fit.modulus:.1f} GPa, B′ = {fit.derivative:.2f}"
    )
    main.set_ylabel("E − E(V) (meV/atom)" if fit.pressure else "E − E₀ (meV/atom)")

    below.axhline(0, color="0.7")
    below.plot(volumes, 1e6 * np.array(output["residuals_eV"]), "o", color="C1", markersize=4)
    below.margins(y=0.25)
    below.set(xlabel="Volume (Å³/atom)", ylabel="Residual\n(μeV/atom)")


def overlay_eos(figure: "Figure", outputs: Mapping[str, Values]) -> None:
    """Draw each curve from its own minimum, as the zeros of unlike methods and materials mean nothing."""
    energy, pressure = figure.subplots(2, sharex=True, height_ratios=[3, 2])
    for (label, output), style in zip(outputs.items(), series_styles(), strict=False):
        fit, volumes = fit_of(output), np.array(output["volumes_per_atom_A3"])
        smooth = np.linspace(volumes.min(), volumes.max(), 200)
        energies = _above_minimum(fit, volumes, np.array(output["energies_per_atom_eV"]))
        fitted = _above_minimum(fit, smooth, fit.energies(smooth))
        energy.plot(smooth, fitted, color=style["color"])
        energy.plot(volumes, energies, linestyle="", label=f"{label}: B = {fit.modulus:.1f} GPa", **style)
        pressure.plot(smooth, fit.pressures(smooth), color=style["color"])
    symbol = "H" if any(output["pressure_GPa"] for output in outputs.values()) else "E"
    energy.set_ylabel(f"{symbol} − its own minimum (meV/atom)")
    pressure.set(xlabel="Volume (Å³/atom)", ylabel="Pressure (GPa)")
    add_legend(figure, *energy.get_legend_handles_labels())


def _above_minimum(fit: Fit, volumes: np.ndarray, energies: np.ndarray) -> np.ndarray:
    """Return the enthalpies in meV above that at the fit's minimum."""
    return 1e3 * (energies - fit.energy + fit.pressure * (volumes - fit.volume) / GPA_PER_EV_A3)
