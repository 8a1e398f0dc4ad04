from typing import TYPE_CHECKING

import numpy as np

from atomatic_wf.tasks.base import Values
from atomatic_wf.tasks.eos.fit import Fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_eos(figure: "Figure", output: Values) -> None:
    keys = ("form", "pressure_GPa", "energy_per_atom_eV", "volume_per_atom_A3", "bulk_modulus_GPa")
    fit = Fit(*(output[key] for key in (*keys, "bulk_modulus_derivative")))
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
