"""The density of states, from bands that are interpolated linearly between the points of a mesh.

Unlike smearing, that puts no state into a gap; and as a histogram it loses none of a flat band.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.sparse import csr_array
from scipy.stats.qmc import Sobol

_BIN_EV = 0.04
_DEEPEST_EV = 30.0
_STATES_SAMPLED = 2**22


@dataclass(frozen=True)
class StateDensity:
    """States per eV and cell. With one spin channel, it counts both spins."""

    zero_eV: float
    energies_eV: np.ndarray
    total: np.ndarray  # by spin and energy
    projected: np.ndarray  # by orbital, spin and energy


def state_density(
    energies: np.ndarray, projections: np.ndarray, mesh: np.ndarray, n_electrons: float, zero_eV: float | None
) -> StateDensity:
    """Count the states. `mesh` indexes both arrays' first axis; with no `zero_eV`, find the Fermi level."""
    n_spins, n_bands = energies.shape[1:]
    blend = _blend(mesh, len(energies), max(_STATES_SAMPLED // (n_spins * n_bands), 2**12))

    def sampled(values: np.ndarray) -> np.ndarray:
        return (blend @ values.reshape(len(values), -1)).reshape(-1, n_spins, n_bands)

    states = sampled(energies)
    if zero_eV is None:
        zero_eV = float(np.quantile(states, n_electrons / (2 * n_bands)))
    # Above the bottom of the last band, states are missing.
    low, high = max(states.min() - zero_eV - 0.5, -_DEEPEST_EV), energies[:, :, -1].min() - zero_eV
    edges = _BIN_EV * np.arange(np.floor(low / _BIN_EV), np.floor(high / _BIN_EV) + 1)
    bins = np.digitize(states - zero_eV, edges, right=True)
    scale = 2 / n_spins / len(states) / _BIN_EV

    def histogram(weights: np.ndarray) -> np.ndarray:
        counts = [
            np.bincount(bins[:, s].ravel(), weights[:, s].ravel(), len(edges) + 1) for s in range(n_spins)
        ]
        return np.round(scale * np.array(counts)[:, 1:-1], 5)

    projected = [histogram(sampled(weights)) for weights in np.moveaxis(projections, -1, 0)]
    middles = np.round(edges[1:] - _BIN_EV / 2, 3)
    return StateDensity(zero_eV, middles, histogram(np.ones_like(states)), np.array(projected))


def _blend(mesh: np.ndarray, n_distinct: int, n_samples: int) -> csr_array:
    """Return the matrix that takes values at the distinct points to those at evenly scattered ones."""
    corners, shares = np.divmod(Sobol(3, seed=0).random_base2(int(np.log2(n_samples))) * mesh.shape, 1)
    columns, weights = [], []
    for step in product((0, 1), repeat=3):
        columns.append(mesh[tuple(((corners.astype(int) + step) % mesh.shape).T)])
        weights.append(np.where(step, shares, 1 - shares).prod(axis=1))
    places = np.tile(np.arange(len(shares)), 8), np.concatenate(columns)
    return csr_array((np.concatenate(weights), places), shape=(len(shares), n_distinct))
