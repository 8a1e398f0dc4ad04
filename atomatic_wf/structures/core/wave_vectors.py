"""Wave vectors and the supercells that hold them. They are in fractions of the reciprocal vectors."""

import math
from itertools import product

import numpy as np

from atomatic_wf.structures.core.neighbours import reduced_vectors


def held_wave_vectors(matrix: np.ndarray) -> tuple[np.ndarray, int]:
    """Return those that are periodic in the supercell of this matrix, as numerators and their denominator.

    They are sorted, and Γ is the first.
    """
    count = round(abs(np.linalg.det(matrix)))
    points = np.zeros((1, 3), dtype=int)
    for generator in np.rint(np.linalg.inv(matrix).T * count).astype(int):
        multiples = np.arange(count // math.gcd(count, *generator))[:, None] * generator
        points = np.unique((points[:, None] + multiples).reshape(-1, 3) % count, axis=0)
    return points, count


def smallest_supercell(numerators: np.ndarray, denominator: int, cell: np.ndarray) -> np.ndarray:
    """Return the matrix of the smallest supercell that holds one wave vector, with the shortest vectors.

    It has as many cells as the wave vector's lowest denominator, and need not be diagonal.
    """
    order = denominator // math.gcd(denominator, *numerators)
    rows = []
    for axis in range(3):  # the first vector that ends on each axis gives a triangular basis
        ranges = [range(1, order + 1), *[range(order)] * axis]
        vectors = ([*reversed(steps), 0, 0][:3] for steps in product(*ranges))
        rows.append(next(vector for vector in vectors if np.dot(vector, numerators) % denominator == 0))
    shortest = reduced_vectors(np.round(np.array(rows) @ cell, 6))
    matrix = np.rint(shortest @ np.linalg.inv(cell)).astype(int)
    return matrix if np.linalg.det(matrix) > 0 else -matrix


def keeps_supercell(rotations: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Tell for each integer rotation of the cell whether it maps the supercell's lattice onto itself."""
    in_supercell = np.linalg.inv(matrix.T) @ rotations @ matrix.T
    return np.abs(in_supercell - np.rint(in_supercell)).max(axis=(1, 2)) < 1e-6
