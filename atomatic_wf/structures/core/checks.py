"""Refuse structures that no calculation can make sense of."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from ase.data import chemical_symbols, covalent_radii

from atomatic_wf.errors import InputError, suggest
from atomatic_wf.structures.core.neighbours import Pairs, nearest_pairs, reduced_vectors, wrapped_positions
from atomatic_wf.structures.core.spelling import element_symbol
from atomatic_wf.structures.core.value import FIELD_OF_KEY, Structure

_MAX_LENGTH_A = 1e6
# Atoms overlap below half the sum of their covalent radii, kept within these bounds: H2 has 0.74 Å, and
# large atoms under extreme pressure stay above 1.5 Å.
_OVERLAP_BOUNDS_A = (0.5, 1.5)


def parse_structure(stored: Any) -> Structure:
    """Check and return a structure in its stored form. `symbols` may stand for `numbers`."""
    if not isinstance(stored, Mapping):
        raise InputError("A structure must be a mapping with numbers, positions_A and cell_A.")
    given = dict(stored)
    if "numbers" not in given and isinstance(given.get("symbols"), list | tuple | np.ndarray):
        given["numbers"] = [chemical_symbols.index(element_symbol(str(s))) for s in given.pop("symbols")]
    for key in given:
        if key not in FIELD_OF_KEY:
            raise InputError(f"A structure has no key '{key}'. {suggest(str(key), FIELD_OF_KEY)}")
    missing = [key for key in ("numbers", "positions_A", "cell_A") if key not in given]
    if missing:
        raise InputError(f"The structure lacks {' and '.join(missing)}.")
    structure = Structure.from_dict(given)
    validate(structure)
    return structure


def validate(structure: Structure) -> None:
    """Refuse a degenerate cell or overlapping atoms. `Structure` itself ensures finite values and size."""
    if max(np.abs(structure.cell).max(), np.abs(structure.positions).max()) > _MAX_LENGTH_A:
        raise InputError(f"The structure has lengths above {_MAX_LENGTH_A:,.0f} Å. Check its units.")
    if structure.masses is not None and structure.masses.min() <= 0:
        raise InputError("The structure has a mass that is zero or negative.")
    _check_cell(structure)
    _check_overlap(structure)


def close_contact(structure: Structure) -> str | None:
    """Warn if two atoms, though they do not overlap, are far closer than any bond between them."""
    radii = np.minimum(covalent_radii[structure.numbers], 1.4)  # ions of large atoms are much smaller
    pairs = nearest_pairs(structure, 2.0, per_atom=6)
    ratios = pairs.distance / (radii[pairs.first] + radii[pairs.second])
    if ratios.min(initial=1) > 0.7:
        return None
    worst = ratios.argmin()
    i, j = pairs.first[worst], pairs.second[worst]
    return (
        f"Atoms {i} ({structure.symbols[i]}) and {j} ({structure.symbols[j]}) are only "
        f"{pairs.distance[worst]:.2f} Å apart. Check the file's units and coordinates."
    )


def _check_cell(structure: Structure) -> None:
    vectors = structure.cell[structure.pbc]
    if not len(vectors):
        return
    if np.linalg.matrix_rank(vectors, tol=1e-4) < len(vectors):
        raise InputError("The cell is degenerate: its periodic vectors are zero or lie in one line or plane.")
    shortest = np.linalg.norm(reduced_vectors(vectors), axis=1).min()
    if shortest < _OVERLAP_BOUNDS_A[0]:
        raise InputError(
            f"Atoms overlap with their own images: the cell repeats after {shortest:.2f} Å. "
            "Check the cell's units and scale factor."
        )


def _check_overlap(structure: Structure) -> None:
    pairs = _pair_in_one_voxel(structure) or nearest_pairs(structure, _OVERLAP_BOUNDS_A[1], per_atom=6)
    radii = covalent_radii[structure.numbers]
    allowed = np.clip((radii[pairs.first] + radii[pairs.second]) / 2, *_OVERLAP_BOUNDS_A)
    if (pairs.distance < allowed).any():
        worst = (pairs.distance / allowed).argmin()
        i, j = sorted([pairs.first[worst], pairs.second[worst]])
        symbols = structure.symbols
        other = "its own image" if i == j else f"atom {j} ({symbols[j]})"
        raise InputError(
            f"Atoms overlap: atom {i} ({symbols[i]}, counting from 0) and {other} are "
            f"{pairs.distance[worst]:.2f} Å apart. Check the units, the scale factor, whether coordinates "
            "are fractional or Cartesian, and that no site is listed twice or split."
        )


def _pair_in_one_voxel(structure: Structure) -> Pairs | None:
    """Find a heap of atoms by sorting, as a tree search would take quadratic time on it."""
    if len(structure) < 1000:
        return None
    positions = wrapped_positions(structure)
    voxels = np.floor(positions / (_OVERLAP_BOUNDS_A[0] / 2))
    order = np.lexsort(voxels.T)
    repeats = np.flatnonzero(~np.diff(voxels[order], axis=0).any(axis=1))[:1]
    if not len(repeats):
        return None
    first, second = order[repeats], order[repeats + 1]
    return Pairs(
        first, second, np.zeros((1, 3)), np.linalg.norm(positions[first] - positions[second], axis=1)
    )
