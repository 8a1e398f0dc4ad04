"""An entry of the OPTIMADE API's `structures`."""

from typing import Any

import numpy as np
from ase.data import atomic_numbers

from atomatic_wf.errors import InputError
from atomatic_wf.structures.ase_atoms import DISORDER_ADVICE, OCCUPANCY_TOLERANCE
from atomatic_wf.structures.value import Imported, Structure


def from_entry(entry: dict[str, Any]) -> Imported:
    try:
        return Imported(_structure(entry["attributes"]))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError, AttributeError):
        raise InputError(
            "The entry lacks its lattice, sites or species. Download its file instead."
        ) from None


def _structure(given: dict[str, Any]) -> Structure:
    features = set(given.get("structure_features") or ())
    species = {kind["name"]: kind for kind in given["species"]}
    kinds = [species[name] for name in given["species_at_sites"]]
    is_mixed = any(
        len(k["chemical_symbols"]) > 1 or abs(k["concentration"][0] - 1) > OCCUPANCY_TOLERANCE for k in kinds
    )
    if is_mixed or features & {"disorder", "assemblies"}:
        raise InputError(f"It is disordered: a site is mixed or has partial occupancy. {DISORDER_ADVICE}")
    if features & {"implicit_atoms", "site_attachments"}:
        raise InputError("Some of its atoms, often hydrogen, have no positions. Choose another entry.")
    cell = [[0.0] * 3 if None in vector else vector for vector in given["lattice_vectors"]]
    return Structure(
        np.array([atomic_numbers[kind["chemical_symbols"][0]] for kind in kinds]),
        np.array(given["cartesian_site_positions"], dtype=float),
        np.array(cell, dtype=float),
        np.array(given.get("dimension_types") or [1, 1, 1], dtype=bool),
    )
