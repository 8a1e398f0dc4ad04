"""How a crystal's symmetry acts on a wave of displacements or of forces.

A wave moves atom κ of the cell at R by Re(amplitudes[κ] · exp(2πi q·R)). Its wave vector q is given as
numerators over the number of cells in the supercell.
"""

import math

import numpy as np

from atomatic_wf.structures.core.symmetry import SYMPREC, atom_images, operations_of
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.structures.core.wave_vectors import held_wave_vectors, keeps_supercell

Point = tuple[int, ...]  # the numerators of a wave vector


class WaveSymmetry:
    """The operations that a crystal shares with one of its supercells, and that supercell's wave vectors."""

    def __init__(self, primitive: Structure, kinds: np.ndarray, matrix: np.ndarray) -> None:
        found = operations_of(primitive, kinds, SYMPREC)
        kept = keeps_supercell(found.integer, matrix)
        self.rotations, self._cartesian = found.integer[kept], found.cartesian[kept]
        self._images = atom_images(primitive, found)[kept]
        scaled = primitive.scaled_positions
        arrived = scaled @ self.rotations.transpose(0, 2, 1) + found.translations[kept][:, None]
        self._cells = np.rint(arrived - scaled[self._images])  # in which each atom's image lies
        self._inverses = np.rint(np.linalg.inv(self.rotations)).astype(int)
        numerators, self.n_cells = held_wave_vectors(matrix)
        self.points: list[Point] = [tuple(row) for row in numerators.tolist()]
        self.n_atoms = len(primitive)

    def order(self, point: Point) -> int:
        """Return the number of cells after which the wave repeats."""
        return self.n_cells // math.gcd(self.n_cells, *point)

    def opposite(self, point: Point) -> Point:
        """Return −q, whose conjugate amplitudes describe the same wave."""
        return tuple(-numerator % self.n_cells for numerator in point)

    def image_of(self, point: Point, operation: int) -> Point:
        """Return the wave vector after an operation."""
        return tuple((np.array(point) @ self._inverses[operation] % self.n_cells).tolist())

    def acting(self, point: Point, operation: int) -> np.ndarray:
        """Return the matrix that takes a wave's flat amplitudes to those of its image."""
        phases = np.exp(-2j * np.pi * self._cells[operation] @ self.image_of(point, operation) / self.n_cells)
        moving = np.zeros((self.n_atoms, self.n_atoms), dtype=complex)
        moving[self._images[operation], np.arange(self.n_atoms)] = phases
        return np.kron(moving, self._cartesian[operation])

    def distinct_points(self) -> list[Point]:
        """Return one wave vector of each set that symmetry and time reversal relate."""
        distinct, seen = [], set[Point]()
        for point in self.points:
            if point not in seen:
                distinct.append(point)
                images = [self.image_of(point, operation) for operation in range(len(self.rotations))]
                seen.update(images, map(self.opposite, images))
        return distinct

    def little_group(self, point: Point) -> tuple[np.ndarray, np.ndarray]:
        """Return the operations and translations that keep the wave vector, or reverse it.

        Each comes as a real matrix and its rotation. The matrices act on the amplitudes' real parts followed
        by their imaginary parts, or on the real parts alone where q and −q are the same.
        """
        order, size = self.order(point), 3 * self.n_atoms
        matrices, rotations = [], []
        for operation, rotation in enumerate(self.rotations):
            image = self.image_of(point, operation)
            if image not in (point, self.opposite(point)):
                continue
            sign, acting = 1 if image == point else -1, self.acting(point, operation)
            for turn in range(order):
                own = acting * np.exp(2j * np.pi * turn / order)
                whole = np.block([[own.real, -own.imag], [sign * own.imag, sign * own.real]])
                matrices.append(whole if order > 2 else whole[:size, :size])
                rotations.append(rotation)
        return np.array(matrices), np.array(rotations)
