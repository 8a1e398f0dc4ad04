"""The search for the edges of a gap, on model bands whose edges are known."""

import numpy as np
import pytest
from pytest import approx

from atomatic_wf.calculators.band_edges import EdgeSearch, frontier, gap_among

AXES = np.eye(3) * 4 / (2 * np.pi)  # of a cube of 4 Å


def searched(bands, axes=AXES):
    def solve(points):
        return np.stack(bands(points), axis=-1)[:, None]

    mesh = np.stack(np.meshgrid(*[np.arange(-4, 4) / 8] * 3), axis=-1).reshape(-1, 3)
    search = EdgeSearch(solve, mesh, solve(mesh), n_electrons=2)
    coarse = gap_among(search.energies, 2)
    assert search.run(axes)
    return coarse, search


@pytest.mark.parametrize("seed", range(8))
def test_edges_between_the_points_are_found(seed):
    random = np.random.default_rng(seed)
    top, bottom = random.uniform(-0.35, 0.35, (2, 3))
    turn = np.linalg.qr(random.normal(size=(3, 3)))[0]

    def bands(points):  # the valley is five times steeper one way, and lies askew
        return -10 * ((points - top) ** 2).sum(axis=1), 1 + ((points - bottom) @ turn) ** 2 @ [10, 20, 50]

    coarse, search = searched(bands)
    assert coarse.eV > 1.01 and gap_among(search.energies, 2).eV == approx(1, abs=2e-3)
    assert search.points[frontier(search.energies, 2)[1].argmin()] == approx(bottom, abs=0.015)


def test_a_cone_between_the_points_is_no_gap():
    def bands(points):
        height = 8 * np.linalg.norm(points[:, :2] - [0.2113, -0.0731], axis=1)
        return -height, height

    coarse, search = searched(bands, AXES[:2])
    assert coarse.eV > 0.5 and gap_among(search.energies, 2).eV == 0


def test_what_counts_as_a_metal():
    apart, overlapping = np.array([[[0.0, 2.0]], [[0.5, 3.0]]]), np.array([[[0.0, 1.0]], [[1.5, 3.0]]])
    assert gap_among(apart, 2).eV == 1.5
    assert gap_among(apart, 1).is_metal and gap_among(overlapping, 2).is_metal
    one_spin_filled = np.array([[[0.0, 3.0], [1.0, 4.0]]])
    assert gap_among(one_spin_filled, 1).eV == 1
