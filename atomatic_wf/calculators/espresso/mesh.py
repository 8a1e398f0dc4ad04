"""Meshes of k-points. All pass through Γ: a shifted one breaks symmetry and adds false shear stress."""

import numpy as np

from atomatic_wf.structures.symmetry import operations
from atomatic_wf.structures.value import Structure


def mesh_for_spacing(structure: Structure, spacing: float, even: bool = False) -> list[int]:
    lengths = 2 * np.pi * np.linalg.norm(np.linalg.inv(structure.cell), axis=0)
    counts = np.ceil(lengths / spacing - 1e-6).astype(int)
    if even:  # takes in the faces of the zone, where bands often cross
        counts = np.where(counts > 1, counts + counts % 2, counts)
    # Axes that an operation mixes need equal counts, or the mesh has less symmetry than the crystal.
    mixed = np.any(operations(structure).integer != 0, axis=0)
    for _ in range(2):
        counts = np.max(counts * (mixed | mixed.T), axis=1)
    return np.where(structure.pbc, counts, 1).tolist()


def count_irreducible(mesh: list[int], n_operations: int) -> float:
    """A slight underestimate; time reversal counts as an operation, so this is never more than half."""
    return max(1.0, float(np.prod(mesh)) / max(2, n_operations))
