"""What is different in a run of a slab or a layer, whose vacuum must not count as its volume."""

from typing import Any

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.physics.slabs.given import USUAL_VACUUM_A, laid_flat, vacuum_of, with_vacuum
from atomatic_wf.physics.slabs.parts import is_adsorbed
from atomatic_wf.structures.core.edit import supercell
from atomatic_wf.structures.core.value import Structure

# Each of these would depend on the amount of vacuum, or is not free to change.
_OF_BULK = (
    "pressure_GPa",
    "pressure_error_GPa",
    "volume_per_atom_A3",
    "volume_error_per_atom_A3",
    "lattice_A",
    "lattice_error_A",
    "angles_deg",
    "angles_error_deg",
)


def running_slab(given: Structure, repeat: tuple[int, int, int] | None, least_A: float) -> Structure:
    """Return the slab in a periodic cell, repeated in its plane. It keeps its fixed atoms."""
    if given.has_partly_fixed_atoms:
        raise InputError("In dynamics an atom is either fixed or free. Use `fix` along all three axes.")
    flat = laid_flat(given).replace(pbc=[True] * 3)
    if vacuum_of(flat) < USUAL_VACUUM_A - 1e-6:
        flat = with_vacuum(flat, USUAL_VACUUM_A)
    edges = np.round(np.linalg.norm(flat.cell[:2], axis=1), 4)
    counts = repeat[:2] if repeat else np.ceil(least_A / edges).astype(int)
    cell = supercell(flat, [*counts, 1])
    if len(cell) < 2 or (cell.fixed is not None and cell.fixed.all()):
        raise InputError("No atom is free to move against another. Free some, or give a larger supercell.")
    return cell


def open_along_z(cell: Structure) -> Structure:
    """Return the cell as the analysis takes it, which tells a slab by this."""
    return cell.replace(pbc=[True, True, False])


def adsorbate_moves(first: Structure, last: Structure) -> dict[str, float]:
    """Return for each adsorbed element how far along the slab its farthest atom ended from its start."""
    is_on_top = is_adsorbed(first.replace(fixed=None))
    ways = last.scaled_positions - first.scaled_positions
    ways -= np.rint(ways)
    ways -= ways[~is_on_top].mean(axis=0)
    lengths, symbols = np.linalg.norm((ways @ last.cell)[:, :2], axis=1), np.array(first.symbols)
    return {
        str(own): float(lengths[is_on_top & (symbols == own)].max()) for own in np.unique(symbols[is_on_top])
    }


def without_bulk_values(output: dict[str, Any]) -> dict[str, Any]:
    """Return the output without its pressure, its volume and its lattice."""
    series = {key: values for key, values in output["series"].items() if key not in _OF_BULK}
    return output | dict.fromkeys(_OF_BULK) | {"series": series}
