"""Print the table of GPAW's PAW datasets. Run it with GPAW's own Python.

An element's cutoff is a quarter above where its atom's smooth orbitals have only a little kinetic energy left
in shorter waves. Differences of energy converge far sooner than that. The datasets that are made for each
run take the highest cutoff.
"""

import numpy as np
from ase.data import chemical_symbols
from ase.units import Hartree
from gpaw.setup_data import SetupData
from scipy.interpolate import CubicSpline
from scipy.special import spherical_jn

LEFT_EV = 0.01  # for each electron
LEAST_EV, MOST_EV = 400, 700
MADE = {"Cu": 19}  # as in atomatic_wf/calculators/gpaw/datasets.py


def cutoff_eV(dataset: SetupData) -> int:
    waves = np.linspace(0, 14, 700)
    radii = np.linspace(0, 12, 1200)
    kinetic = np.zeros_like(waves)
    for momentum, filling, orbital in zip(dataset.l_j, dataset.f_j, dataset.phit_jg, strict=True):
        if filling > 0:
            smooth = (
                CubicSpline(dataset.rgd.r_g, orbital)(radii)
                * radii**2
                * radii[1]
                * np.exp(-((radii / 7) ** 8))
            )
            transform = spherical_jn(momentum, np.outer(waves, radii)) @ smooth
            kinetic += filling * transform**2 * waves**4 / np.pi * waves[1]
    left = Hartree * np.cumsum(kinetic[::-1])[::-1] / dataset.Nv
    cutoff = 1.25 * Hartree * waves[np.argmax(left < LEFT_EV)] ** 2 / 2
    return int(np.clip(50 * np.ceil(cutoff / 50), LEAST_EV, MOST_EV))


def main() -> None:
    print("element,valence,cutoff_eV")
    for symbol in chemical_symbols[1:87]:
        try:
            dataset = SetupData(symbol, "PBE")
        except FileNotFoundError:
            continue
        valence, cutoff = (MADE[symbol], MOST_EV) if symbol in MADE else (dataset.Nv, cutoff_eV(dataset))
        print(f"{symbol},{valence:g},{cutoff}")


if __name__ == "__main__":
    main()
