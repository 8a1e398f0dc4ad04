"""Structures in JSON: pymatgen's (also inside a Materials Project document), OPTIMADE's and our own.

The text is read as plain data. Its `@module` entries are never imported.
"""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.limits import MAX_ATOMS, MAX_NESTING
from atomatic_wf.structures.core.ase_atoms import (
    DISORDER_ADVICE,
    OCCUPANCY_TOLERANCE,
    collinear_moments,
)
from atomatic_wf.structures.core.checks import parse_structure
from atomatic_wf.structures.core.value import Imported, Structure, check_atom_count
from atomatic_wf.structures.io.formats.common import Choices, choose_frame, label_element, shown, to_numbers
from atomatic_wf.structures.io.formats.optimade import from_entry
from atomatic_wf.structures.io.formats.through_ase import read_ase_json

_MAX_VALUES = 30 * MAX_ATOMS


def read(text: str, choices: Choices) -> Imported:
    """Find the structures at any depth of the JSON, and read the only one or the chosen one."""
    if sum(map(text.count, ",[{")) > _MAX_VALUES:
        raise InputError(f"It holds more than {_MAX_VALUES:,} values, which is the limit.")
    try:
        found = list(_structures(json.loads(text), MAX_NESTING))
    except RecursionError:
        raise InputError(f"It is nested more than {MAX_NESTING} deep, which is the limit.") from None
    except ValueError as error:
        raise InputError(f"It is not valid JSON: {error}.") from None
    if not found and '"numbers"' in text and '"positions"' in text:
        return read_ase_json(text, choices)
    if not found:
        raise InputError("It is JSON, but holds no structure of ASE or of pymatgen (with lattice and sites).")
    if len(found) > 1 and choices.frame is None:
        raise InputError(f"It holds {len(found)} structures. Choose one with `frame`, counting from 0.")
    entry = found[choose_frame(len(found), choices.frame)[0]]
    if entry.get("type") == "structures":
        return from_entry(entry)
    return Imported(parse_structure(entry)) if "positions_A" in entry else _from_pymatgen(entry)


def _structures(node: Any, depth: int) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict) and (
        isinstance(node.get("sites"), list) or "positions_A" in node or node.get("type") == "structures"
    ):
        yield node
    elif isinstance(node, dict | list) and depth:
        for child in node.values() if isinstance(node, dict) else node:
            yield from _structures(child, depth - 1)


def _from_pymatgen(entry: dict[str, Any]) -> Imported:
    sites, lattice = entry["sites"], entry.get("lattice")
    check_atom_count(len(sites))
    if not all(isinstance(site, dict) and site.get("species") for site in sites):
        raise InputError("Each of its sites needs species.")
    if lattice is None:
        cell, pbc = np.zeros((3, 3)), [False] * 3
    elif "matrix" in lattice:
        cell, pbc = np.array(lattice["matrix"], dtype=float), lattice.get("pbc", [True] * 3)
    else:
        raise InputError("Its lattice has no matrix.")
    if lattice and all("abc" in site for site in sites):
        positions = np.array([site["abc"] for site in sites], dtype=float) @ cell
    else:
        positions = np.array([site["xyz"] for site in sites], dtype=float)
    numbers = to_numbers([_element(index, site["species"]) for index, site in enumerate(sites)])
    properties = [site.get("properties") or {} for site in sites]
    free = np.array([values.get("selective_dynamics") or [True] * 3 for values in properties])
    if free.dtype.kind not in "bi":
        raise InputError("Its selective_dynamics should be true or false for each axis.")
    names = set().union(*properties)
    structure = Structure(
        numbers,
        positions,
        cell,
        np.array(pbc),
        magmoms=_moments(sites, properties),
        tags=np.array([values.get("tags") or 0 for values in properties]) if "tags" in names else None,
        fixed=~free.astype(bool),
        fixed_along="lattice" if lattice else "cartesian",
    )
    unused = sorted(names - {"magmom", "tags", "selective_dynamics"})
    notes = [f"These site properties were left out: {', '.join(unused)[:200]}."] if unused else []
    return Imported(structure, notes)


def _element(index: int, species: list[dict[str, Any]]) -> str:
    if len(species) > 1 or not abs(species[0].get("occu", 1) - 1) <= OCCUPANCY_TOLERANCE:
        raise InputError(
            f"It is disordered: site {index} is mixed or has partial occupancy. {DISORDER_ADVICE}"
        )
    symbol = label_element(species[0].get("element", ""))
    if symbol is None:
        raise InputError(f"Site {index} holds {shown(species[0].get('element'))}, which is no element.")
    return symbol


def _moments(sites: list[dict[str, Any]], properties: list[dict[str, Any]]) -> np.ndarray | None:
    moments = []
    for site, values in zip(sites, properties, strict=True):
        species = site["species"][0]
        spin = species.get("spin", (species.get("properties") or {}).get("spin"))
        moment = values.get("magmom", spin or None)
        moments.append(moment["moment"] if isinstance(moment, dict) else moment)
    if all(moment is None for moment in moments):
        return None
    vectors = [moment if isinstance(moment, list) else [0, 0, moment or 0] for moment in moments]
    return collinear_moments(np.array(vectors, dtype=float))
