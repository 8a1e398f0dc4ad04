"""The free energy against volume and temperature, and what follows from its minimum."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from ase import units
from numpy.polynomial import Polynomial

from atomatic_wf.calculators.goals import GPA_PER_EV_A3

_EV_PER_J_MOL = units.J / units.mol


@dataclass(frozen=True)
class FreeEnergy:
    """Static enthalpies and volumes per atom, with phonopy's `thermal` properties at each of `volumes`."""

    static_volumes: np.ndarray
    static_enthalpies: np.ndarray
    volumes: np.ndarray
    thermal: list[dict[str, np.ndarray]]
    atoms_per_unit: int

    def at_minimum(self, index: int) -> dict[str, Any] | None:
        """Return the properties at the temperature of that index, if the minimum lies among the volumes.

        The expansion is (∂S/∂V)/B, so nothing is differenced in temperature.
        """
        free = self._per_atom("free_energy_kJ_mol", index, 1e3)
        entropy = self._per_atom("entropy_J_K_mol", index)
        capacity = self._per_atom("heat_capacity_J_K_mol", index)
        degree = 3 if len(self.static_volumes) < 6 else 4
        static = Polynomial.fit(self.static_volumes, self.static_enthalpies, degree)
        grid = np.linspace(self.volumes[0], self.volumes[-1], 2_001)
        lowest = int((static(grid) + free(grid)).argmin())
        if lowest in (0, len(grid) - 1):
            return None
        volume, temperature = grid[lowest], self.thermal[0]["temperatures_K"][index]
        curvature = static.deriv(2)(volume) + free.deriv(2)(volume)
        volume -= (static.deriv()(volume) + free.deriv()(volume)) / curvature
        modulus = volume * curvature
        expansion = entropy.deriv()(volume) / modulus
        to_molar = self.atoms_per_unit / _EV_PER_J_MOL
        return {
            "temperature_K": temperature,
            "volume_per_atom_A3": volume,
            "linear_expansion_per_K": expansion / 3,
            "bulk_modulus_GPa": modulus * GPA_PER_EV_A3,
            "heat_capacity_J_K_mol": (capacity(volume) + temperature * volume * modulus * expansion**2)
            * to_molar,
            "heat_capacity_constant_volume_J_K_mol": capacity(volume) * to_molar,
            "gruneisen_parameter": expansion * modulus * volume / capacity(volume) if temperature else None,
        }

    def _per_atom(self, key: str, index: int, joules: float = 1) -> Polynomial:
        """Fit one of phonopy's molar quantities against the volume, and turn it into eV for one atom."""
        values = [found[key][index] for found in self.thermal]
        fitted = Polynomial.fit(self.volumes, values, 2 if len(self.volumes) < 6 else 3)
        return fitted * (_EV_PER_J_MOL * joules / self.atoms_per_unit)
