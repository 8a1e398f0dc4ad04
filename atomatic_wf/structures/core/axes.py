"""A crystal's conventional axes, chosen alike whatever cell it is given in."""

from itertools import product
from typing import NamedTuple

import numpy as np

from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.magnetostriction import naming_dataset
from atomatic_wf.structures.core.symmetry import operations_of
from atomatic_wf.structures.core.value import Structure

# Reflections by which settings are told apart, in this order. So (10-11) is quartz's strong rhombohedron.
_REFLECTIONS = np.array([(1, 0, 1), (2, 1, 0), *product(range(1, 4), range(4), range(4))])


class Axes(NamedTuple):
    """A crystal's conventional cell, and the other settings that would fit it as well."""

    cell: np.ndarray  # a, b and c as rows, in the structure's frame
    others: list[np.ndarray]  # settings that name other faces, and that the given cell does not rule out


def conventional_axes(structure: Structure) -> Axes:
    """Return the conventional a, b and c in the structure's own frame.

    A crystal with less symmetry than its lattice has several settings with the same a, b, c and angles.
    The one along the given cell's vectors is taken, else the one along x and z, else by its reflections.
    """
    found = naming_dataset(structure)
    if found is None:
        raise InputError("The cell is too large to find its conventional axes. Give the unit cell.")
    standard = np.linalg.solve(found.transformation_matrix.T, structure.cell)
    settings = _settings(standard, found.primitive_lattice)
    fitting = (
        [cell for cell in settings if is_parallel(cell, structure.cell)]
        or [cell for cell in settings if is_parallel(cell[[0, 2]], np.eye(3)[[0, 2]])]
        or settings
    )
    best = fitting[0]
    for cell in fitting:
        difference = _intensities(structure, cell) - _intensities(structure, best)
        clear = difference[np.abs(difference) > 1e-3]
        if len(clear) and clear[0] > 0:
            best = cell
    is_open = [
        np.abs(_intensities(structure, cell) - _intensities(structure, best)).max() > 1e-3 for cell in fitting
    ]
    return Axes(best, [cell for cell, differs in zip(fitting, is_open, strict=True) if differs])


def is_parallel(vectors: np.ndarray, others: np.ndarray) -> bool:
    """Tell whether the vectors are parallel row by row, all in the same sense or all in the opposite one."""
    cosines = (
        (vectors * others).sum(axis=1) / np.linalg.norm(vectors, axis=1) / np.linalg.norm(others, axis=1)
    )
    return bool(abs(cosines.mean()) > 1 - 1e-4)


def whole_numbers(components: np.ndarray) -> list[int]:
    """Return the smallest whole numbers that stand in this ratio, to a part in a thousand."""
    ratios = components / np.abs(components).max()
    multiples = np.outer(np.arange(1, 500), ratios)
    misses = np.abs(multiples - np.rint(multiples)).max(axis=1) > 1e-3 * np.arange(1, 500).clip(max=10)
    return np.rint(multiples[misses.argmin()]).astype(int).tolist()


def indices_text(components: np.ndarray) -> str:
    """Return a direction as whole indices, such as 1-10, with the first that is not zero positive."""
    indices = whole_numbers(components)
    sign = 1 if next(index for index in indices if index) > 0 else -1
    return (" " if max(map(abs, indices)) > 9 else "").join(str(sign * index) for index in indices)


def _settings(standard: np.ndarray, primitive_cell: np.ndarray) -> list[np.ndarray]:
    """Return the conventional cell under each proper rotation of the bare lattice that keeps it as it is."""
    lattice = Structure(np.ones(1, dtype=int), np.zeros((1, 3)), primitive_cell)
    turns = operations_of(lattice, lattice.numbers, 1e-3).cartesian
    cells = [standard @ turn.T for turn in turns if np.linalg.det(turn) > 0]
    in_standard = [cell @ np.linalg.inv(standard) for cell in cells]
    return [
        cell
        for cell, rows in zip(cells, in_standard, strict=True)
        if np.allclose(rows, np.rint(rows), atol=0.01)
    ]


def _intensities(structure: Structure, cell: np.ndarray) -> np.ndarray:
    phases = np.exp(2j * np.pi * structure.positions @ np.linalg.inv(cell) @ _REFLECTIONS.T)
    return np.abs(structure.numbers @ phases) / structure.numbers.sum()
