"""A first guess of the curvature: springs between neighbours, which stretch with shifts and with strain."""

from typing import TYPE_CHECKING

import numpy as np

from atomatic_wf.calculators.relaxation.coordinates import UNIT_STRAINS
from atomatic_wf.structures.core.neighbours import nearest_pairs, pair_vectors
from atomatic_wf.structures.core.value import Structure

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_REACH_A = 5.5
_DECAY = 4.0  # per length of a nearest bond
_SIDEWAYS = 0.1  # of the stiffness along a bond
_FLOOR = 0.05  # eV/Å², so that what no spring holds has a finite step


def spring_hessian(structure: Structure) -> "csr_array":
    """Return a sparse, positive definite guess of the Hessian over all shifts and the six strains."""
    from scipy.sparse import bsr_array, csr_array, diags_array, eye_array, hstack, kron

    count, pairs = len(structure), nearest_pairs(structure, _REACH_A, per_atom=18)
    nearest = np.full(count, _REACH_A)
    np.minimum.at(nearest, pairs.first, pairs.distance)
    bond = (nearest[pairs.first] + nearest[pairs.second]) / 2
    weights = np.exp(-_DECAY * (pairs.distance / bond - 1))
    coordination = np.bincount(pairs.first, weights, count) + 1
    # Right within a factor of three from Na to diamond. Each bond is listed from both of its ends.
    stiffness = 30 * weights * (2.5 / np.maximum(bond, 1.4)) ** 3
    stiffness /= coordination[pairs.first] + coordination[pairs.second]

    vectors, n_pairs = pair_vectors(structure, pairs), len(bond)
    along = vectors[:, :, None] * vectors[:, None] / pairs.distance[:, None, None] ** 2
    blocks = stiffness[:, None, None] * (along + _SIDEWAYS * (np.eye(3) - along))
    springs = bsr_array((blocks, np.arange(n_pairs), np.arange(n_pairs + 1)), shape=(3 * n_pairs,) * 2)
    atoms = eye_array(count, format="csr")
    by_strain = np.einsum("sij,pj->pis", UNIT_STRAINS, vectors).reshape(-1, 6)
    stretch = hstack([kron(atoms[pairs.second] - atoms[pairs.first], np.eye(3)), csr_array(by_strain)], "csr")
    floor = diags_array(_FLOOR * np.concatenate([np.ones(3 * count), np.full(6, 10.0 * count)]))
    return csr_array(stretch.T @ springs.tocsr() @ stretch + floor)
