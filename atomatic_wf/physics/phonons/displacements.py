"""The supercell in which atoms are displaced, the forces on it, and what those cost."""

import math

import numpy as np

from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.calculators.dft import is_dft
from atomatic_wf.errors import InputError
from atomatic_wf.physics.host import (
    cell_count,
    is_costly,
    supercell_matrix,
    within_limit,
)
from atomatic_wf.physics.phonons.lattice import (
    Lattice,
    shortest_period,
)
from atomatic_wf.prose import Citation
from atomatic_wf.structures.core.flat import is_layer
from atomatic_wf.structures.core.symmetry import atom_images, operations
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.task import Calculating, Request, Workload

_MAX_PRIMITIVE_ATOMS = 300
PHONOPY = Citation(
    "A. Togo, L. Chaput, T. Tadano and I. Tanaka, J. Phys.: Condens. Matter 35, 353001 (2023)",
    "10.1088/1361-648X/acd831",
)


def usual_displacement_A(calculator: Calculator) -> float:
    """Return a displacement whose forces stand well above the calculator's noise."""
    return 0.02 if is_dft(calculator) else 0.01


def phonon_supercell(
    primitive: Structure,
    calculator: Calculator,
    repeat: tuple[int, int, int] | None,
    costly_period_A: float = 7,
) -> np.ndarray:
    """Return the supercell's matrix. Unless `repeat` is given, it spans 13 Å, or less if that is costly."""
    if len(primitive) > _MAX_PRIMITIVE_ATOMS:
        raise InputError(
            f"The primitive cell holds {len(primitive)} atoms; phonons takes up to {_MAX_PRIMITIVE_ATOMS}."
        )
    length = costly_period_A if is_costly(calculator, primitive) else 13
    if is_layer(primitive):
        counts = 2 * np.ceil(length / 2 / np.round(np.linalg.norm(primitive.cell[:2], axis=1), 4))
        return within_limit(np.diag([*(repeat or counts)[:2], 1]).astype(int), primitive)
    matrix = supercell_matrix(primitive, repeat, length)
    # A centred lattice may reach that length in far fewer atoms: 16 of Si, not 64. An even count keeps
    # the faces of the zone exact.
    count = 2 * math.ceil(length / 2 / round(shortest_period(primitive), 4))
    is_smaller = repeat is None and count**3 < cell_count(matrix)
    return count * np.eye(3, dtype=int) if is_smaller else matrix


def displacements_workload(primitive: Structure, matrix: np.ndarray, calculator: Calculator) -> Workload:
    """Guess the cost of the forces without phonopy, which is slow to load."""
    symmetry, workload = operations(primitive), Workload()
    _, orbit_sizes = np.unique(atom_images(primitive, symmetry).min(axis=0), return_counts=True)
    for site_order in (len(symmetry) // orbit_sizes).tolist():
        count = _count_displacements(site_order)
        seconds = calculator.core_seconds(primitive, max(site_order // 6, 1), cell_count(matrix))
        workload += Workload(count, float(count * seconds))
    return workload


def _count_displacements(site_order: int) -> int:
    """The fewer operations keep a site in place, the more displacements it needs."""
    for least_order, count in ((12, 1), (6, 2), (2, 4)):
        if site_order >= least_order:
            return count
    return 6


def displaced_forces(
    lattice: Lattice, method: Method, strained: Structure | None = None
) -> Calculating[list[np.ndarray]]:
    """Compute the forces in each displaced supercell, of the lattice itself or of a strained copy."""
    outcomes = yield [
        Request(f"displacement {number}", displaced, method)
        for number, displaced in enumerate(lattice.displaced_cells(strained), start=1)
    ]
    return [outcome.forces for outcome in outcomes]
