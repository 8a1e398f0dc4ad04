"""From the outcome on a primitive cell back to the user's cell."""

from typing import Annotated, NotRequired, TypedDict

import numpy as np

from atomatic_wf.calculators.goals import Outcome
from atomatic_wf.physics.voigt import rotate_stress
from atomatic_wf.structures.core.reduction import Reduction
from atomatic_wf.structures.core.shapes import periodic_dimensions


class Calculated(TypedDict):
    """The part of an output that holds a single point."""

    energy_eV: Annotated[float, "Of the cell as given"]
    forces_eV_A: Annotated[np.ndarray | None, "On each atom, in your order and frame"]
    stress_GPa: Annotated[np.ndarray | None, "xx, yy, zz, yz, xz, xy, tension positive; null unless bulk"]


class Electrons(TypedDict):
    """The part of an output that only DFT gives."""

    gap_on_mesh_eV: NotRequired[Annotated[float, "By DFT: an upper bound on the PBE gap"]]
    is_metal: NotRequired[Annotated[bool, "By DFT: whether bands overlap; absent if no gap was looked for"]]
    magnetic_moment_per_atom_muB: NotRequired[Annotated[float, "By DFT with spin"]]
    site_moments_muB: NotRequired[Annotated[np.ndarray, "By DFT with spin"]]


def in_given_cell(outcome: Outcome, reduction: Reduction) -> Calculated:
    """Return the energy, forces and stress of the user's cell, in its frame and order of atoms."""
    is_bulk = periodic_dimensions(outcome.structure) == 3  # any other stress depends on the vacuum
    energy = outcome.energy * len(reduction.original) / len(outcome.structure)
    if not outcome.has_forces:
        return {"energy_eV": energy, "forces_eV_A": None, "stress_GPa": None}
    return {
        "energy_eV": energy,
        "forces_eV_A": outcome.forces[reduction.sites] @ reduction.rotation,
        "stress_GPa": rotate_stress(outcome.stress, reduction.rotation.T) if is_bulk else None,
    }


def electrons_of(outcome: Outcome, reduction: Reduction) -> Electrons:
    """Return the gap and the moments, as far as the outcome has them."""
    found: Electrons = {}
    if outcome.gap.eV is not None:
        found["gap_on_mesh_eV"] = outcome.gap.eV
    if outcome.structure.pbc.any() and (outcome.gap.is_metal or outcome.gap.eV is not None):
        found["is_metal"] = outcome.gap.is_metal
    if outcome.total_magmom is not None:
        found["magnetic_moment_per_atom_muB"] = outcome.total_magmom / len(outcome.structure)
    if outcome.magmoms is not None:
        found["site_moments_muB"] = outcome.magmoms[reduction.sites]
    return found
