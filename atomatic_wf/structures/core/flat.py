"""A layer in one standard cell, whatever its vacuum and whichever way it lies."""

import math

import numpy as np

from atomatic_wf.structures.core.formula import NONMETALS
from atomatic_wf.structures.core.neighbours import reduced_vectors
from atomatic_wf.structures.core.reduction import Reduction, bare, distinct_sites, reduce_cell
from atomatic_wf.structures.core.shapes import periodic_dimensions, plane_of
from atomatic_wf.structures.core.symmetry import dataset
from atomatic_wf.structures.core.value import Structure

VACUUM_A = 15.0
_THIN_A = 8.0
_NEXT_PLANE_A = 1.0


def is_layer(structure: Structure) -> bool:
    """Tell whether its atoms go on for ever in exactly two directions, whatever its cell."""
    return periodic_dimensions(structure) == 2


def is_free_standing(structure: Structure) -> bool:
    """Tell whether it is a thin sheet with a lattice of its own, and no slab that stands for a surface."""
    return (
        is_layer(structure)
        and structure.fixed is None
        and plane_of(structure).thickness < _THIN_A
        and not NONMETALS.isdisjoint(structure.elements)
        and not _rests_on_metal(structure)
    )


def _rests_on_metal(layer: Structure) -> bool:
    """Tell whether two planes or more of metal lie beyond its non-metals, as under an adsorbate."""
    standing = _with_standard_vacuum(layer)
    heights = standing.positions @ standing.cell[2] / np.linalg.norm(standing.cell[2])
    of_nonmetals = heights[np.isin(layer.symbols, list(NONMETALS))]
    sides = heights[heights < of_nonmetals.min()], heights[heights > of_nonmetals.max()]
    return any(len(side) and np.ptp(side) > _NEXT_PLANE_A for side in sides)


def reduce_layer(layer: Structure, types: np.ndarray | None = None) -> Reduction:
    """Reduce a layer to a primitive cell in the xy plane, with an axis along x, and periodic along z too."""
    types = distinct_sites(layer) if types is None else types
    standing = _with_standard_vacuum(layer)
    whole = reduce_cell(standing, types)
    symmetric = whole.expand(whole.primitive)
    normal = symmetric.cell[2] / np.linalg.norm(symmetric.cell[2])
    vectors = _in_plane(whole.primitive.cell @ whole.rotation, normal)
    axis = _conventional_vectors(symmetric, types, normal)[0]
    rotation = np.array([axis / np.linalg.norm(axis), np.cross(normal, axis) / np.linalg.norm(axis), normal])

    cell = np.eye(3) * np.linalg.norm(standing.cell[2])
    cell[:2, :2] = _ordered(vectors @ rotation.T)[:, :2]
    positions, to_scaled = symmetric.positions @ rotation.T, np.linalg.inv(cell)
    firsts = whole.firsts
    scaled = (positions[firsts] - positions[firsts[0]]) @ to_scaled
    scaled[:, :2] = np.round(scaled[:, :2], 10) % 1
    scaled[:, 2] += 0.5 - (scaled[:, 2].max() + scaled[:, 2].min()) / 2
    primitive = symmetric.take(firsts).replace(cell=cell, positions=scaled @ cell)

    # From the given frame to the primitive cell's fractions, through the symmetrised lattice.
    to_fractions = np.linalg.solve(standing.cell, symmetric.cell) @ rotation.T @ to_scaled
    offsets = (
        positions @ to_scaled - scaled[whole.sites] + (layer.positions - standing.positions) @ to_fractions
    )
    return Reduction(layer, primitive, rotation, whole.sites, offsets, layer.cell @ to_fractions)


def plane_constants(layer: Structure) -> list[float]:
    """Return a and b of the layer's conventional cell, in Å."""
    standing = _with_standard_vacuum(layer)
    normal = standing.cell[2] / np.linalg.norm(standing.cell[2])
    return np.linalg.norm(_conventional_vectors(standing, standing.numbers, normal), axis=1).tolist()


def _with_standard_vacuum(layer: Structure) -> Structure:
    """Return the layer with the standard vacuum, in the given frame and with its atoms in one piece."""
    plane, positions = plane_of(layer), layer.positions
    normal, vectors = plane.normal, layer.cell[layer.pbc]
    if len(vectors) == 3:
        vectors, across = _split(vectors, normal)
        period = across @ normal
        heights = np.sort(positions @ normal / period % 1)
        gaps = np.diff(heights, append=heights[0] + 1)
        # Cut the cell in the middle of its widest gap.
        periods = np.floor(positions @ normal / period - heights[gaps.argmax()] - gaps.max() / 2)
        positions = positions - periods[:, None] * across
    vectors = reduced_vectors(vectors)
    vectors[1] *= np.sign(np.cross(*vectors) @ normal)
    height = math.ceil(round(plane.thickness, 3)) + VACUUM_A
    return bare(layer).replace(
        cell=np.vstack([vectors, height * normal]), positions=positions, pbc=[True] * 3
    )


def _split(cell: np.ndarray, normal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two lattice vectors in the plane and one across it, by Euclid's algorithm on their heights."""
    rows = list(reduced_vectors(cell))
    while True:
        rows.sort(key=lambda row: abs(row @ normal))
        if abs(rows[1] @ normal) < 0.1:
            return np.array(rows[:2]), rows[2]
        rows[2] = rows[2] - np.rint((rows[2] @ normal) / (rows[1] @ normal)) * rows[1]


def _in_plane(cell: np.ndarray, normal: np.ndarray) -> np.ndarray:
    return reduced_vectors(_split(cell, normal)[0])


def _conventional_vectors(standing: Structure, types: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Return the conventional cell's two vectors in the plane, the shorter first."""
    found = dataset(standing, types)
    cell = standing.cell if found is None else np.linalg.inv(found.transformation_matrix).T @ standing.cell
    return np.array(sorted(_in_plane(cell, normal), key=lambda vector: round(float(vector @ vector), 6)))


def _ordered(vectors: np.ndarray) -> np.ndarray:
    """Choose among equally short vectors: a nearest to x, and b at a right or obtuse angle to its left."""
    a, b = vectors
    choices = []
    for vector in (a, b, a + b, a - b):
        choices += [vector, -vector]
    first = min(choices, key=lambda v: (round(float(v @ v), 5), -round(v[0], 5), round(v[1], 5)))
    left = [v for v in choices if np.cross(first, v)[2] > 1e-6]
    return np.array([first, min(left, key=lambda v: (round(float(v @ v), 5), round(float(v @ first), 5)))])
