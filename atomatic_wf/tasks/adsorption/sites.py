"""The distinct sites of a slab's upper face."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from atomatic_wf.structures.symmetry import operations
from atomatic_wf.structures.value import Structure

_RUMPLING_A = 0.7
_SAME_A = 0.1


@dataclass(frozen=True)
class SurfaceSite:
    name: str
    copies: np.ndarray  # x and y of all that symmetry makes of it, in one cell

    @property
    def place(self) -> np.ndarray:
        return np.asarray(self.copies[0])


def find_sites(slab: Structure) -> list[SurfaceSite]:
    """`slab` is one cell wide. A name gains its atoms' elements in a compound, and a number if it repeats."""
    symmetry, plane = operations(slab), slab.cell[:2, :2]
    is_upright = symmetry.cartesian[:, 2, 2] > 0.99
    turns, shifts = symmetry.cartesian[is_upright, :2, :2], symmetry.translations[is_upright, :2] @ plane
    sites: list[SurfaceSite] = []
    counts: Counter[str] = Counter()
    for name, place in _candidates(slab):
        if all(lateral_distances(site.copies, place, plane).min() > _SAME_A for site in sites):
            counts[name] += 1
            copies = np.vstack([place, turns @ place + shifts])
            sites.append(SurfaceSite(f"{name}_{counts[name]}" if counts[name] > 1 else name, copies))
    return sites


def lateral_distances(points: np.ndarray, place: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """To the nearest image of each."""
    offsets = (points[:, :2] - place[:2]) @ np.linalg.inv(plane)
    images = (offsets - np.rint(offsets))[:, None] + list(product((-1, 0, 1), repeat=2))
    return np.asarray(np.linalg.norm(images @ plane, axis=2).min(axis=1))


def _candidates(slab: Structure) -> Iterator[tuple[str, np.ndarray]]:
    """On the atoms, edges and triangles of a Delaunay net of the outermost atoms."""
    from scipy.spatial import Delaunay

    plane, heights = slab.cell[:2, :2], slab.positions[:, 2]
    is_outer = heights > heights.max() - _RUMPLING_A
    outer = np.flatnonzero(is_outer)
    cells = np.array(list(product(range(-3, 4), repeat=2)))
    points = ((slab.scaled_positions[outer, :2] % 1 + cells[:, None]) @ plane).reshape(-1, 2)
    symbols = np.array(slab.symbols)[np.tile(outer, len(cells))]
    central = np.flatnonzero(np.repeat(~cells.any(axis=1), len(outer)))
    triangles = [corners for corners in Delaunay(points).simplices if np.isin(corners, central).any()]
    below = slab.positions[~is_outer & (heights > heights[~is_outer].max(initial=-np.inf) - _RUMPLING_A)]

    def named(kind: str, corners: np.ndarray) -> str:
        return "_".join([kind, *sorted(set(symbols[corners]))]) if len(slab.elements) > 1 else kind

    hollows, edges = [], []
    for corners in triangles:
        sides = sorted(
            (np.array(pair) for pair in combinations(corners, 2)), key=lambda pair: _length(points[pair])
        )
        short, middle, long = (_length(points[pair]) for pair in sides)
        if long**2 > 0.98 * (short**2 + middle**2):  # half of a rectangle
            hollows.append((named("hollow", corners), points[sides.pop()].mean(axis=0)))
        else:
            centre, kind = points[corners].mean(axis=0), "hollow"
            if long < 1.05 * short:
                kind = "hcp" if lateral_distances(below, centre, plane).min(initial=9) < 0.3 else "fcc"
            hollows.append((named(kind, corners), centre))
        edges += sides
    shortest = min(_length(points[pair]) for pair in edges)
    yield from ((named("top", np.array([atom])), points[atom]) for atom in central)
    for pair in sorted(edges, key=lambda pair: round(_length(points[pair]), 3)):
        kind = "bridge" if _length(points[pair]) < 1.1 * shortest else "long_bridge"
        yield named(kind, pair), points[pair].mean(axis=0)
    yield from sorted(hollows, key=lambda hollow: hollow[0])


def _length(ends: np.ndarray) -> float:
    return float(np.linalg.norm(ends[1] - ends[0]))
