"""Whether two cells hold one crystal, whatever their axes, origins and sizes."""

import numpy as np

from atomatic_wf.structures.core.neighbours import nearest_pairs
from atomatic_wf.structures.core.reduction import reduce_cell
from atomatic_wf.structures.core.symmetry import space_group
from atomatic_wf.structures.core.value import Structure

_SAME_A = 2e-3
_REACH_A = 6.0
_MOST_ATOMS = 150


def is_same_crystal(first: Structure, second: Structure) -> bool:
    """Compare two crystals by space group, and by all distances between each two kinds of atom."""
    groups = [space_group(first), space_group(second)]
    if not (groups[0] and groups[1]) or groups[0].number != groups[1].number:
        return False
    if first.masses is not None or second.masses is not None:
        return False
    cells = [reduce_cell(structure).primitive for structure in (first, second)]
    if cells[0].composition != cells[1].composition or len(cells[0]) > _MOST_ATOMS:
        return False
    ours, theirs = map(_distances, cells)
    if abs(cells[0].volume / cells[1].volume - 1) >= _SAME_A or ours.keys() != theirs.keys():
        return False
    return all(np.allclose(*_common(ours[key], theirs[key]), atol=_SAME_A) for key in ours)


def _distances(cell: Structure) -> dict[tuple[float, ...], np.ndarray]:
    pairs = nearest_pairs(cell, _REACH_A, per_atom=200)
    moments = np.zeros(len(cell)) if cell.magmoms is None else np.round(cell.magmoms, 2)
    sites = np.column_stack([cell.numbers, moments])
    kinds = np.hstack([sites[pairs.first], sites[pairs.second]])
    return {
        tuple(kind): np.sort(pairs.distance[(kinds == kind).all(axis=1)]) for kind in np.unique(kinds, axis=0)
    }


def _common(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A shell at the very edge may be in only one."""
    count = min(len(ours), len(theirs))
    return ours[:count], theirs[:count]
