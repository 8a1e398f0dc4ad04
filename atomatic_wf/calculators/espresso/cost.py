"""The CPU time of one SCF, fitted to runs of a dozen solids on one core of an AMD EPYC."""

import numpy as np

from atomatic_wf.calculators.espresso.pseudopotentials import usual_valence
from atomatic_wf.structures.symmetry import operations
from atomatic_wf.structures.value import Structure


def irreducible_points(structure: Structure, mesh: list[int], n_operations: int, n_cells: int) -> float:
    has_inversion = (np.trace(operations(structure).integer, axis1=1, axis2=2) == -3).any()
    count = np.prod(np.ceil(np.array(mesh) / n_cells ** (1 / 3) - 0.2).clip(min=1))
    # Time reversal adds an inversion, and the points on mirror planes have fewer images.
    inside = count / max(2, n_operations * (1 if has_inversion else 2))
    return float(min(count, inside + 0.28 * count ** (2 / 3)))


def scf_seconds(structure: Structure, n_cells: int, n_points: float, cutoffs: tuple[float, float]) -> float:
    """`n_points` counts each spin."""
    n_bands = sum(map(usual_valence, structure.symbols)) * n_cells / 2 + 3
    waves, density = (structure.volume * n_cells * cutoff**1.5 for cutoff in cutoffs)
    orbitals = 1.4e-6 * n_points * n_bands * waves * (1 + n_bands / 100)
    return 0.7 + orbitals + 1.2e-5 * density * (1 + len(structure) * n_cells / 30)
