"""The distances and angles that people quote."""

from itertools import combinations

import numpy as np
from ase.data import covalent_radii

from atomatic_wf.structures.core.neighbours import nearest_pairs
from atomatic_wf.structures.core.value import Structure

_G_CM3_PER_AMU_A3 = 1.66053906660
_BOND_REACH = 1.25  # times the sum of the covalent radii
_MOST_ELEMENTS = 6


def density(structure: Structure) -> float:
    """Return the mass density in g/cm³."""
    return float(structure.atomic_masses.sum() / structure.volume * _G_CM3_PER_AMU_A3)


def neighbour_distances(structure: Structure) -> dict[str, float]:
    """Return the shortest distance below 6 Å for each pair of elements, as "Ga-As", the shortest first."""
    pairs = nearest_pairs(structure, 6.0, per_atom=18)
    order = list(dict.fromkeys(structure.symbols))
    kinds = np.array([order.index(symbol) for symbol in structure.symbols])
    low, high = np.sort([kinds[pairs.first], kinds[pairs.second]], axis=0)
    by_distance = np.argsort(pairs.distance, kind="stable")
    firsts = np.sort(np.unique((low * len(order) + high)[by_distance], return_index=True)[1])
    shortest = by_distance[firsts][: _MOST_ELEMENTS * (_MOST_ELEMENTS + 1) // 2]
    return {f"{order[low[pair]]}-{order[high[pair]]}": float(pairs.distance[pair]) for pair in shortest}


def bonds_and_angles(molecule: Structure) -> tuple[dict[str, float], dict[str, float]]:
    """Return bonds such as "O0-H1" in Å, and angles such as "H1-O0-H2" in degrees. Atoms count from 0."""
    atoms = molecule.to_atoms()
    vectors = atoms.get_all_distances(mic=bool(molecule.pbc.any()), vector=True)
    lengths, radii = np.linalg.norm(vectors, axis=2), covalent_radii[molecule.numbers]
    bonded = (lengths < _BOND_REACH * (radii[:, None] + radii) + 0.05) & (lengths > 0)
    names = [f"{symbol}{index}" for index, symbol in enumerate(molecule.symbols)]
    bonds = {f"{names[i]}-{names[j]}": float(lengths[i, j]) for i, j in np.argwhere(np.triu(bonded))}
    angles = {}
    for centre in range(len(molecule)):
        for i, j in combinations(np.flatnonzero(bonded[centre]), 2):
            cosine = vectors[centre, i] @ vectors[centre, j] / (lengths[centre, i] * lengths[centre, j])
            angles[f"{names[i]}-{names[centre]}-{names[j]}"] = float(
                np.degrees(np.arccos(np.clip(cosine, -1, 1)))
            )
    return bonds, angles
