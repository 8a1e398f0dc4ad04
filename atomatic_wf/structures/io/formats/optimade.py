"""An entry of the OPTIMADE API's `structures`."""

from typing import Any

import numpy as np
from ase.data import atomic_numbers

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.ase_atoms import DISORDER_ADVICE, OCCUPANCY_TOLERANCE
from atomatic_wf.structures.core.value import Imported, Structure, check_atom_count

_WHOLE_CELL = ("unit_cell", "molecular_unit_cell")
_TO_EXPAND = (
    "asymmetric_unit",
    "fundamental_domain",
    "molecular_asymmetric_unit",
    "molecular_fundamental_domain",
)


def from_entry(entry: dict[str, Any]) -> Imported:
    """Return the entry's whole cell, or raise InputError if it is disordered or incomplete."""
    try:
        return Imported(_structure(entry["attributes"]))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError):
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
    listed = Structure(
        np.array([atomic_numbers[kind["chemical_symbols"][0]] for kind in kinds]),
        np.array(given["cartesian_site_positions"], dtype=float),
        np.array(cell, dtype=float),
        np.array(given.get("dimension_types") or [1, 1, 1], dtype=bool),
    )
    span = given.get("site_coordinate_span") or "unit_cell"
    if span in _WHOLE_CELL or (span == "molecular_entities" and not listed.pbc.any()):
        return listed
    operations = given.get("space_group_symmetry_operations_xyz")
    if span not in _TO_EXPAND or not operations or not listed.pbc.all():
        raise InputError(
            f"Its sites are not those of a whole cell (site_coordinate_span is {str(span)[:40]}), and it "
            "gives no symmetry operations that would complete it. Download its CIF file instead."
        )
    return _expanded(listed, operations)


def _expanded(part: Structure, operations: list[str]) -> Structure:
    """Fill the cell with the images of the listed sites."""
    from atomatic_wf.structures.io.formats.cif_symmetry import point_keys, symmetry_of

    symmetry = symmetry_of(operations)
    if not symmetry.fits(part.cell):
        raise InputError("Its symmetry operations do not fit its cell. Download its CIF file instead.")
    atoms: dict[tuple[int, int], np.ndarray] = {}  # a site that is listed twice counts once
    for number, site in zip(part.numbers, part.positions @ np.linalg.inv(part.cell), strict=True):
        images, _ = symmetry.orbit(site, part.cell)
        for key, image in zip(point_keys(images), images, strict=True):
            atoms[number, key] = image @ part.cell
        check_atom_count(len(atoms))
    numbers = np.array([number for number, _ in atoms])
    return Structure(numbers, np.array(list(atoms.values())), part.cell, part.pbc)
