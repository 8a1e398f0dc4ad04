"""Recognise the lattice under a disordered alloy's cell, such as a quasirandom one from another program."""

from itertools import combinations, product

import numpy as np

from atomatic_wf.structures.core.formula import NONMETALS
from atomatic_wf.structures.core.neighbours import reduced_vectors
from atomatic_wf.structures.core.reduction import reduce_cell
from atomatic_wf.structures.core.symmetry import space_group
from atomatic_wf.structures.core.value import Structure

_LEAST_CELLS = 8  # fewer make an ordered compound, and so does a symmetry above orthorhombic
_LAST_ORTHORHOMBIC_GROUP = 74
_MOST_ATOMS = 1_000
_LONGEST_PERIOD_A = 9.0
_MOST_MISS_A = 0.75  # between an atom and the copy of another, both of which are off their sites
_LATTICE_SYMPREC_A = 0.12


def nearest_sites(crystal: Structure, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each point, return the crystal's atom that has the nearest image, and the vector from that."""
    from scipy.spatial import KDTree

    cell = reduced_vectors(crystal.cell)
    inverse = np.linalg.inv(cell)
    shifts = np.array(list(product((-1, 0, 1), repeat=3)))
    images = (crystal.positions @ inverse % 1 + shifts[:, None]).reshape(-1, 3) @ cell
    wrapped = points @ inverse % 1 @ cell
    nearest = KDTree(images).query(wrapped)[1]
    return nearest % len(crystal), wrapped - images[nearest]


def underlying_lattice(alloy: Structure) -> tuple[Structure, np.ndarray] | None:
    """Return the lattice's primitive cell and the alloy's vectors in terms of it, or None if there is none.

    Metals may share a site with metals, and nonmetals with nonmetals. Every site must be occupied.
    """
    if len(alloy.elements) < 2 or not _LEAST_CELLS <= len(alloy) <= _MOST_ATOMS:
        return None
    group = space_group(alloy)
    if group is None or group.number > _LAST_ORTHORHOMBIC_GROUP:
        return None
    is_nonmetal = np.isin(alloy.symbols, list(NONMETALS))
    repeat = _repeat_of_shortest_periods(alloy, is_nonmetal)
    if repeat is None:
        return None
    n_cells = round(abs(np.linalg.det(repeat)))
    if n_cells * len(reduce_cell(alloy, alloy.numbers).primitive) < _LEAST_CELLS * len(alloy):
        return None
    mean_cell = _mean_cell(alloy, np.linalg.solve(repeat, alloy.cell), n_cells)
    if mean_cell is None:
        return None
    reduction = reduce_cell(mean_cell, np.isin(mean_cell.symbols, list(NONMETALS)), _LATTICE_SYMPREC_A)
    return reduction.primitive, repeat @ reduction.supercell


def _repeat_of_shortest_periods(alloy: Structure, is_nonmetal: np.ndarray) -> np.ndarray | None:
    """Try the vectors from the first atom to those around it, until three independent ones are periods."""
    cell = reduced_vectors(alloy.cell)
    around = (alloy.positions[is_nonmetal == is_nonmetal[0]] - alloy.positions[0]) @ np.linalg.inv(cell)
    shifts = np.array(list(product((-1, 0, 1), repeat=3)))
    vectors = (around - np.rint(around) + shifts[:, None]).reshape(-1, 3) @ cell
    lengths = np.linalg.norm(vectors, axis=1)
    periods: list[np.ndarray] = []
    for index in np.argsort(lengths)[1:]:
        if lengths[index] > _LONGEST_PERIOD_A:
            break
        partners, misses = nearest_sites(alloy, alloy.positions + vectors[index])
        drift = misses.mean(axis=0)
        is_close = np.linalg.norm(misses - drift, axis=1).max() < _MOST_MISS_A
        if not is_close or len(set(partners)) < len(alloy) or (is_nonmetal[partners] != is_nonmetal).any():
            continue
        period = vectors[index] - drift
        for pair in combinations(periods, 2):
            if abs(np.linalg.det([*pair, period])) > 0.5 * alloy.volume / len(alloy):
                return np.asarray(np.rint(alloy.cell @ np.linalg.inv([*pair, period])))
        periods.append(period)
    return None


def _mean_cell(alloy: Structure, cell: np.ndarray, n_cells: int) -> Structure | None:
    """Fold the atoms into one small cell, and put each site at their mean, with its commonest element."""
    numbers, positions = [], []
    is_left = np.ones(len(alloy), dtype=bool)
    while is_left.any():
        first = alloy.positions[is_left.argmax()]
        _, misses = nearest_sites(Structure(alloy.numbers[:1], first[None], cell), alloy.positions)
        is_here = is_left & (np.linalg.norm(misses, axis=1) < 1.5 * _MOST_MISS_A)
        if is_here.sum() != n_cells:
            return None
        numbers.append(np.bincount(alloy.numbers[is_here]).argmax())
        positions.append(first + misses[is_here].mean(axis=0))
        is_left &= ~is_here
    return Structure(np.array(numbers), np.array(positions), cell)
