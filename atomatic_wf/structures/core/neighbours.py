"""Nearest neighbours in any cell, however skewed, in time and memory proportional to the atoms."""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from atomatic_wf.structures.core.value import Structure

# Up to this many distances, computing them all is quicker than importing SciPy.
_MAX_BRUTE_FORCE = 1_000_000


class Pairs(NamedTuple):
    """Pairs of atoms as columns, in which each pair stands once from either end."""

    first: np.ndarray
    second: np.ndarray
    shift: np.ndarray  # the image of `second`, in the reduced cell and between wrapped positions
    distance: np.ndarray


def reduced_vectors(vectors: np.ndarray) -> np.ndarray:
    """Return a basis of the same lattice (up to three vectors), each as short as it can be."""
    return _reduced(np.asarray(vectors, dtype=float).tobytes()).copy()


@lru_cache(maxsize=64)
def _reduced(vectors: bytes) -> np.ndarray:
    basis = np.frombuffer(vectors).reshape(-1, 3).copy()
    steps = np.array(list(product((0, -1, 1), repeat=2)))
    while len(basis) > 1:
        basis = basis[np.argsort((basis**2).sum(axis=1))]
        before = (basis**2).sum()
        for index in range(1, len(basis)):
            shorter = basis[:index]
            nearest = np.rint(basis[index] @ np.linalg.pinv(shorter))
            candidates = basis[index] - np.vstack([0 * nearest, nearest + steps[:, :index]]) @ shorter
            basis[index] = candidates[(candidates**2).sum(axis=1).argmin()]
        if (basis**2).sum() > before * (1 - 1e-9):
            break
    return basis


def nearest_pairs(structure: Structure, cutoff: float, per_atom: int) -> Pairs:
    """Return the pairs within the cutoff. A large structure gives only each atom's `per_atom` nearest."""
    points, atom, shift = _with_images(structure, cutoff)
    count = len(structure)
    if count * len(points) <= _MAX_BRUTE_FORCE:
        distances = np.linalg.norm(points[:count, None] - points, axis=2)
        first, image = np.nonzero(distances < cutoff)
        distance = distances[first, image]
    else:
        from scipy.spatial import KDTree

        distances, images = KDTree(points).query(points[:count], k=per_atom + 1, distance_upper_bound=cutoff)
        first, rank = np.nonzero(distances < cutoff)
        image, distance = images[first, rank], distances[first, rank]
    other = first != image
    return Pairs(first[other], atom[image[other]], shift[image[other]], distance[other])


def pair_vectors(structure: Structure, pairs: Pairs) -> np.ndarray:
    """Return the vector from the first atom of each pair to the image of the second."""
    positions, basis = wrapped_positions(structure), reduced_vectors(structure.cell[structure.pbc])
    return positions[pairs.second] - positions[pairs.first] + pairs.shift[:, : len(basis)] @ basis


def wrapped_positions(structure: Structure) -> np.ndarray:
    """Return the Cartesian positions, moved into the reduced cell along the periodic directions."""
    if not structure.pbc.any():
        return structure.positions
    basis = reduced_vectors(structure.cell[structure.pbc])
    return structure.positions - np.floor(structure.positions @ np.linalg.pinv(basis)) @ basis


def _with_images(structure: Structure, margin: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the atoms, followed by their periodic images within a margin of the cell."""
    points, atom = wrapped_positions(structure), np.arange(len(structure))
    shift = np.zeros((len(structure), 3), dtype=np.int16)
    if not structure.pbc.any():
        return points, atom, shift
    basis = reduced_vectors(structure.cell[structure.pbc])
    reciprocal = np.linalg.pinv(basis).T
    for axis in range(len(basis)):
        reach = margin * np.linalg.norm(reciprocal[axis])
        steps = np.array(sorted(range(-int(np.ceil(reach)), int(np.ceil(reach)) + 1), key=abs))
        moved = steps[:, None] + points @ reciprocal[axis]
        step, source = np.nonzero((np.abs(moved - 0.5) <= 0.5 + reach) | (steps[:, None] == 0))
        points, atom, shift = points[source] + steps[step, None] * basis[axis], atom[source], shift[source]
        shift[:, axis] = steps[step]
    return points, atom, shift
