"""Lower the short-range order of an alloy's cell by swapping its atoms."""

from collections.abc import Sequence
from random import Random

import numpy as np

from atomatic_wf.structures.core.neighbours import nearest_pairs
from atomatic_wf.structures.core.value import Structure

_SWAPS = 10_000


def with_less_order(
    lattice: Structure, symbols: list[str], shell_radii: Sequence[float], seed: int
) -> tuple[list[str], float]:
    """Keep each random swap that does no harm. Return the elements and the largest Warren–Cowley parameter.

    Random arrangements alone seldom get all the kinds of pair right once there are four elements or more.
    """
    elements, kinds = np.unique(symbols, return_inverse=True)
    pairs = nearest_pairs(lattice, shell_radii[-1], per_atom=80)
    shells = np.searchsorted(shell_radii, pairs.distance)
    shares = np.bincount(kinds) / len(kinds)
    expected = np.bincount(shells)[:, None, None] * np.outer(shares, shares)
    is_unlike = ~np.eye(len(elements), dtype=bool)

    def warren_cowley() -> np.ndarray:
        bins = (shells * len(elements) + kinds[pairs.first]) * len(elements) + kinds[pairs.second]
        found = np.bincount(bins, minlength=expected.size).reshape(expected.shape)
        return np.asarray(1 - found / expected)[:, is_unlike]

    generator = Random(seed)  # of all its methods, only random() is promised never to change
    least = np.inf
    for _ in range(_SWAPS):
        sites = [int(generator.random() * len(kinds)), int(generator.random() * len(kinds))]
        kinds[sites] = kinds[sites[::-1]]
        order = round(float(np.sum(warren_cowley() ** 2)), 10)
        if order <= least:
            least = order
        else:
            kinds[sites] = kinds[sites[::-1]]
    return elements[kinds].tolist(), float(np.abs(warren_cowley()).max())
