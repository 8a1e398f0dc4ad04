"""Meshes of k-points. For energies they pass through Γ: a shifted one adds false shear stress."""

import warnings
from typing import Any

import numpy as np

from atomatic_wf.structures.core.flat import VACUUM_A, is_layer
from atomatic_wf.structures.core.symmetry import Operations, operations
from atomatic_wf.structures.core.value import Structure

MOST_KPOINTS = 40_000  # compiled into pw.x; each spin counts


def mesh_for_spacing(structure: Structure, spacing: float, even: bool = False) -> list[int]:
    lengths = 2 * np.pi * np.linalg.norm(np.linalg.inv(structure.cell), axis=0)
    counts = np.ceil(lengths / spacing - 1e-6).astype(int)
    if even:  # takes in the faces of the zone, where bands often cross
        counts = np.where(counts > 1, counts + counts % 2, counts)
    # Axes that an operation mixes need equal counts, or the mesh has less symmetry than the crystal.
    mixed = np.any(operations(structure).integer != 0, axis=0)
    for _ in range(2):
        counts = np.max(counts * (mixed | mixed.T), axis=1)
    return np.where(structure.pbc & [True, True, not _lies_flat(structure)], counts, 1).tolist()


def _lies_flat(structure: Structure) -> bool:
    """A layer in its standard cell has no bands across the vacuum."""
    vacuum = structure.cell[2, 2] - np.ptp(structure.positions[:, 2])
    is_upright = np.abs([*structure.cell[:2, 2], *structure.cell[2, :2]]).max() < 1e-6
    return bool(is_upright and vacuum > VACUUM_A - 2 and is_layer(structure))


def count_irreducible(
    structure: Structure, mesh: list[int], without_symmetry: bool = False, is_shifted: bool = False
) -> int:
    return len(irreducible_mesh(structure, mesh, without_symmetry, is_shifted)[0])


def irreducible_mesh(
    structure: Structure, mesh: list[int], without_symmetry: bool = False, is_shifted: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct points, and in the mesh's shape the one behind each. Time reversal always counts."""
    import spglib

    symmetry = Operations.identity() if without_symmetry else operations(structure, symprec=1e-5)
    rotations: Any = np.unique(symmetry.integer, axis=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        found: Any = spglib.get_stabilized_reciprocal_mesh(mesh, rotations, is_shift=[int(is_shifted)] * 3)
    distinct, behind = np.unique(found[0], return_inverse=True)
    return (found[1][distinct] + is_shifted / 2) / mesh, behind.reshape(mesh, order="F")


def meshes_for_strains(structure: Structure, spacings: list[float], n_spins: int) -> list[list[int]]:
    """Ever finer, but with no more k-points than pw.x takes once a strain has lowered the symmetry."""
    rotations = operations(structure).integer
    n_kept = 8 if len(np.unique([*rotations, *-rotations], axis=0)) == 48 else 2
    meshes: list[list[int]] = []
    for spacing in spacings:
        while 1.15 * n_spins * np.prod(mesh := mesh_for_spacing(structure, spacing)) / n_kept > MOST_KPOINTS:
            spacing *= 1.02
        if not meshes or np.prod(mesh) > np.prod(meshes[-1]):
            meshes.append(mesh)
    return meshes
