"""The fewest and most symmetric frozen waves that give all the force constants at one wave vector.

The forces answer a wave linearly, so each wave also answers for all its images under symmetry. Waves are
added until those images span every way in which the cell's atoms can move. The more symmetry a wave keeps,
the fewer k-points it needs, so each is chosen for what it adds per cost.
"""

from typing import NamedTuple

import numpy as np

from atomatic_wf.physics.phonons.wave_symmetry import Point, WaveSymmetry

_TRIES = 12  # random ways down from no symmetry to the most
_ZERO = 0.02  # of a singular value
_COST_BESIDES_KPOINTS = 0.05  # of a calculation with no symmetry


class Wave(NamedTuple):
    """One pattern of displacements, whose largest has the length 1."""

    point: Point
    amplitudes: np.ndarray  # complex, a row for each atom
    n_operations: int  # the rotations that it keeps, with time reversal's inversion


class _Family(NamedTuple):
    """All the waves that keep some operations."""

    basis: np.ndarray
    n_operations: int


def waves_at(symmetry: WaveSymmetry, point: Point) -> list[Wave]:
    """Return the waves to compute at one wave vector. They are the same on every call."""
    group, rotations = symmetry.little_group(point)
    size, order = group.shape[1], symmetry.order(point)
    chance = np.random.default_rng(0)
    families = _families(group, rotations, chance)
    unknown = np.eye(size)  # projects onto what no wave has covered yet
    if order == 1:  # a shift of the whole crystal gives no force
        unknown -= np.kron(np.full((symmetry.n_atoms,) * 2, 1 / symmetry.n_atoms), np.eye(3))

    waves = []
    while np.trace(unknown) > 0.5:
        direction = chance.standard_normal((size,))
        offers = [_Offer(family, unknown, direction, group, order) for family in families]
        best = max(offers, key=lambda offer: offer.worth)
        unknown = unknown - best.covered
        amplitudes = _amplitudes(best.vector, symmetry.n_atoms, order)
        for sign in (1, -1) if best.needs_opposite else (1,):
            waves.append(Wave(point, sign * amplitudes, best.n_operations))
    return waves


class _Offer:
    """A wave of one family within what is still unknown, and what its images would cover."""

    def __init__(
        self, family: _Family, unknown: np.ndarray, direction: np.ndarray, group: np.ndarray, order: int
    ) -> None:
        vector = unknown @ family.basis @ (family.basis.T @ direction)
        _, weights, axes = np.linalg.svd(group @ vector, full_matrices=False)
        is_covered = weights > _ZERO
        axes, weights = axes[is_covered], weights[is_covered]
        # Every direction gets the same weight among the images, so that none magnifies the noise.
        self.vector, self.covered = axes.T @ (axes @ vector / weights), axes.T @ axes
        # The square of a wave pushes at 2q, which only for these orders is its own wave vector.
        has_opposite_image = np.abs(group @ vector + vector).max(axis=1).min() < 1e-3
        self.needs_opposite = order in (1, 3) and not has_opposite_image
        self.n_operations = family.n_operations
        cost = (_COST_BESIDES_KPOINTS + 2 / family.n_operations) * (2 if self.needs_opposite else 1)
        self.worth = round(len(weights) / cost, 9)


def _families(group: np.ndarray, rotations: np.ndarray, chance: np.random.Generator) -> list[_Family]:
    """Return the families that are met when operations are demanded one after another, in random orders."""
    identity = np.eye(group.shape[1])
    families: dict[bytes, _Family] = {}
    for _ in range(_TRIES):
        basis = identity
        for operation in [identity, *group[chance.permutation(len(group))]]:
            _, changes, axes = np.linalg.svd((operation - identity) @ basis, full_matrices=False)
            is_kept = changes < _ZERO
            if not is_kept.any() or (is_kept.all() and operation is not identity):
                continue
            basis = basis @ axes[is_kept].T
            keeps = np.abs(group @ basis - basis).max(axis=(1, 2)) < _ZERO
            count = len(np.unique([*rotations[keeps], *-rotations[keeps]], axis=0))
            families.setdefault(keeps.tobytes(), _Family(basis, count))
    return list(families.values())


def _amplitudes(vector: np.ndarray, n_atoms: int, order: int) -> np.ndarray:
    parts = vector.reshape(-1, n_atoms, 3)
    amplitudes = parts[0] + (1j * parts[1] if order > 2 else 0j)
    phases = np.exp(2j * np.pi * np.arange(order) / order)
    return amplitudes / np.linalg.norm((phases[:, None, None] * amplitudes).real, axis=2).max()
