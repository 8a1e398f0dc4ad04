"""What can be read from the outputs of other people's jobs, such as atomate2's and quacc's.

They are read as plain data, so neither package is needed, and nothing that they name is imported.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from atomatic_wf.errors import InputError

if TYPE_CHECKING:
    from atomatic_wf.structures.core.value import Imported

_STRUCTURES = ("", "output.structure", "output.mol_or_struct", "structure", "molecule", "atoms")
# Only where the unit is known. Their stresses differ in unit and sign from code to code.
_NUMBERS = {
    "energy_eV": ("output.energy", "results.energy"),
    "gap_eV": ("output.bandgap",),
    "bulk_modulus_GPa": ("derived_properties.k_vrh",),
    "shear_modulus_GPa": ("derived_properties.g_vrh",),
    "poisson_ratio": ("derived_properties.homogeneous_poisson",),
    "debye_temperature_K": ("derived_properties.debye_temperature",),
}
_MOST_NUMBERS = 6
_CODES = ("forcefield_name", "ase_calculator_name")
_FAULTS = {"converged": False, "is_force_converged": False, "state": "failed", "has_imaginary_modes": True}


class ForeignOutput:
    """The output of a job of a plain jobflow Flow, searched where known packages put things."""

    def __init__(self, output: Any) -> None:
        self._output = output

    @cached_property
    def imported(self) -> "Imported | None":
        """Its final structure, if it holds one that can be read."""
        for entry in self._at(*_STRUCTURES):
            if isinstance(entry, dict) and {"atoms_json", "sites", "positions_A"} & entry.keys():
                from atomatic_wf.structures.io.formats.common import Choices
                from atomatic_wf.structures.io.formats.pymatgen_json import read

                with suppress(InputError, KeyError, TypeError, ValueError):
                    return read(entry.get("atoms_json") or json.dumps(entry, default=str), Choices())
        return None

    @property
    def calculator(self) -> str | None:
        """The name of the potential or the ASE calculator that it reports."""
        return next((name for name in self._at(*_CODES) if isinstance(name, str)), None)

    @property
    def warnings(self) -> list[str]:
        """The faults that the job reports of itself, and the doubts about its structure."""
        warnings = []
        for key, bad in _FAULTS.items():
            value = next(self._at(key), None)
            if type(value) is type(bad) and value == bad:  # by type too, since 0 == False
                warnings.append(f"The job that computed this reports {key} = {bad}.")
        if self.imported:
            warnings += self.imported.warnings
        return warnings

    @property
    def summary(self) -> dict[str, Any]:
        """The numbers whose meaning is known, or for an output without a structure its first few numbers."""
        if not self.imported:
            items = self._output.items() if isinstance(self._output, dict) else [("output", self._output)]
            numbers = [(key, value) for key, value in items if type(value) in (int, float)]
            return dict(numbers[:_MOST_NUMBERS])
        structure = self.imported.structure
        found: dict[str, Any] = {"n_atoms": len(structure)}
        if structure.pbc.all():
            found["volume_per_atom_A3"] = structure.volume / len(structure)
        for key, paths in _NUMBERS.items():
            value = next(self._at(*paths), None)
            if isinstance(value, float):
                found[key] = value
        if "energy_eV" in found:
            found["energy_per_atom_eV"] = found["energy_eV"] / len(structure)
        return found

    def _at(self, *paths: str) -> Iterator[Any]:
        """Yield the value at each dotted path that has one. The empty path is the whole output."""
        for path in paths:
            value = self._output
            for key in filter(None, path.split(".")):
                value = value.get(key) if isinstance(value, dict) else None
            if value is not None:
                yield value
