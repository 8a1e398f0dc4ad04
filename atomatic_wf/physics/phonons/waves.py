"""A supercell's force constants from frozen waves, each in the smallest cell that holds it.

An n×n×n mesh then needs cells of n primitive ones in place of n³ (Lloyd-Williams and Monserrat, 2015).
"""

import json
from collections import defaultdict
from functools import lru_cache

import numpy as np

from atomatic_wf.physics.phonons.wave_choice import Wave, waves_at
from atomatic_wf.physics.phonons.wave_symmetry import Point, WaveSymmetry
from atomatic_wf.structures.core.symmetry import dataset, site_types
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.structures.core.wave_vectors import held_wave_vectors, smallest_supercell


def waves_for(primitive: Structure, kinds: np.ndarray, matrix: np.ndarray) -> "FrozenWaves":
    """Return the waves for a supercell, from a cache, since tasks are planned and replayed many times."""
    return _remembered(json.dumps([primitive.to_dict(), kinds.tolist(), matrix.tolist()]))


@lru_cache(maxsize=8)
def _remembered(arguments: str) -> "FrozenWaves":
    primitive, kinds, matrix = json.loads(arguments)
    return FrozenWaves(Structure.from_dict(primitive), np.array(kinds), np.array(matrix))


class FrozenWaves:
    """The waves that stand for all displacements in one supercell."""

    def __init__(self, primitive: Structure, kinds: np.ndarray, matrix: np.ndarray) -> None:
        self._symmetry, self._matrix = WaveSymmetry(primitive, kinds, matrix), matrix
        self.waves: list[Wave] = []
        self._small_cells: dict[Point, np.ndarray] = {}
        for point in self._symmetry.distinct_points():
            self.waves += waves_at(self._symmetry, point)
            self._small_cells[point] = smallest_supercell(
                np.array(point), self._symmetry.n_cells, primitive.cell
            )

    def n_cells(self, wave: Wave) -> int:
        """Return the number of primitive cells in a wave's own cell."""
        return self._symmetry.order(wave.point)

    def whole_in_cells_of(self, wave: Wave) -> np.ndarray:
        """Return the matrix that repeats a wave's own cell to the whole supercell."""
        return np.rint(self._matrix @ np.linalg.inv(self._small_cells[wave.point])).astype(int)

    def displaced_cell(self, wave: Wave, primitive: Structure, displacement_A: float) -> Structure:
        """Return a wave's own cell, with the atoms displaced. The primitive cell may be a strained one."""
        cells, phases = self._cells_and_phases(wave.point)
        shifts = displacement_A * (phases[:, None, None] * wave.amplitudes).real
        positions = (cells @ primitive.cell)[:, None] + primitive.positions + shifts
        displaced = primitive.take(np.tile(np.arange(len(primitive)), len(cells))).replace(
            cell=self._small_cells[wave.point] @ primitive.cell,
            positions=positions.reshape(-1, 3),
            masses=None,
        )
        return _with_origin_on_symmetry(displaced)

    def force_constants(self, forces: list[np.ndarray], displacement_A: float) -> np.ndarray:
        """Return the Hermitian matrix of force constants at each wave vector of the supercell, in eV/Å²."""
        symmetry = self._symmetry
        answers: dict[Point, list[np.ndarray]] = defaultdict(list)  # each has two columns: shifts and forces
        for wave, found in zip(self.waves, forces, strict=True):
            pair = np.column_stack(
                [displacement_A * wave.amplitudes.ravel(), self._part_at(wave.point, found)]
            )
            for operation in range(len(symmetry.rotations)):
                image, turned = (
                    symmetry.image_of(wave.point, operation),
                    symmetry.acting(wave.point, operation) @ pair,
                )
                answers[image].append(turned)
                answers[symmetry.opposite(image)].append(turned.conj())

        constants = np.zeros(
            (len(symmetry.points), 3 * symmetry.n_atoms, 3 * symmetry.n_atoms), dtype=complex
        )
        for index, point in enumerate(symmetry.points):
            if answers[point]:  # a lone atom needs no wave at Γ
                shifts, pulls = np.array(answers[point]).T
                constants[index] = -pulls @ np.linalg.pinv(shifts, rcond=1e-3)
        return (constants + constants.conj().transpose(0, 2, 1)) / 2

    def forces_from(
        self, constants: np.ndarray, shifts: np.ndarray, sites: np.ndarray, cells: np.ndarray
    ) -> np.ndarray:
        """Return the forces in the whole supercell, whose atoms are given by their sites and their cells."""
        symmetry = self._symmetry
        phases = np.exp(2j * np.pi * np.array(symmetry.points) @ cells.T / symmetry.n_cells)
        blocks = constants.reshape(len(phases), symmetry.n_atoms, 3, symmetry.n_atoms, 3)
        forces = np.zeros(shifts.shape)
        for atom in np.flatnonzero(np.abs(shifts).max(axis=1)):
            pulls = -blocks[:, :, :, sites[atom]] @ shifts[atom]
            forces += np.mean(pulls[:, sites] * (phases * phases[:, [atom]].conj())[:, :, None], axis=0).real
        return forces

    def _cells_and_phases(self, point: Point) -> tuple[np.ndarray, np.ndarray]:
        """Return the primitive cells within a wave's own cell, and the wave's phase in each."""
        matrix = self._small_cells[point]
        fractions, count = held_wave_vectors(matrix.T)
        cells = fractions @ matrix // count
        return cells, np.exp(2j * np.pi * (cells @ point) / self._symmetry.n_cells)

    def _part_at(self, point: Point, forces: np.ndarray) -> np.ndarray:
        """Return the amplitudes of the forces at a wave's own wave vector. Any others are not its answer."""
        _, phases = self._cells_and_phases(point)
        by_cell = (forces - forces.mean(axis=0)).reshape(len(phases), -1)
        return phases.conj() @ by_cell / len(phases) * (2 if len(phases) > 2 else 1)


def _with_origin_on_symmetry(structure: Structure) -> Structure:
    """Move the origin to where the space group has it, since a code may miss operations about any other."""
    found = dataset(structure, site_types(structure), symprec=1e-5)
    if found is None:
        return structure
    shift = np.linalg.solve(found.transformation_matrix, found.origin_shift)
    return structure.replace(positions=(structure.scaled_positions + shift) @ structure.cell)
