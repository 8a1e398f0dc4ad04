"""Goals about the electrons of a crystal: their bands, and their response to a field."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from atomatic_wf.calculators.goals import BaseGoal, GoalResult


@dataclass
class BandEnergies(GoalResult):
    """Wave vectors are fractions of the reciprocal vectors."""

    points: np.ndarray  # the path's, then the mesh's distinct ones, then those tried near the edges
    energies_eV: np.ndarray  # by point, spin and band
    mesh: np.ndarray  # in the mesh's shape: which of `points` stands for each
    orbitals: list[str]  # such as "Ga s"
    projections: np.ndarray  # by distinct point of the mesh, spin, band and orbital
    n_electrons: float
    stress_GPa: np.ndarray
    magmoms_muB: np.ndarray | None
    total_magmom_muB: float | None


@dataclass(frozen=True)
class BandStructure(BaseGoal[BandEnergies]):
    """From one density: the bands on a path, on a mesh, and wherever the edges of a gap lie."""

    kind: ClassVar[str] = "bands/1"
    result: ClassVar[type[GoalResult]] = BandEnergies

    path: np.ndarray
    mesh: list[int]
    n_empty_bands: int
    dimensions: int = 3


@dataclass
class Polarisation(GoalResult):
    """The electrons' response to a field: the dielectric tensor ε∞ and the Born charges."""

    dielectric: np.ndarray
    born_charges_e: np.ndarray  # by atom, field and force; as computed, so their sum is not quite zero


@dataclass(frozen=True)
class FieldResponse(BaseGoal[Polarisation]):
    """To a uniform electric field, with the ions held."""

    kind: ClassVar[str] = "dielectric_response/1"
    result: ClassVar[type[GoalResult]] = Polarisation
