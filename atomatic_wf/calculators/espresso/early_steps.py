"""What pw.x can leave out in the early steps of a relaxation of the ions."""

from functools import partial
from typing import Any

import numpy as np

from atomatic_wf.calculators.base import Method
from atomatic_wf.calculators.espresso.cost import grid_points
from atomatic_wf.calculators.espresso.hybrids import is_hybrid
from atomatic_wf.calculators.espresso.method import coarse_density
from atomatic_wf.calculators.espresso.runner import SLIGHT_SMEARING, Runner
from atomatic_wf.calculators.goals import Goal, Outcome
from atomatic_wf.calculators.mesh import count_irreducible, mesh_for_spacing
from atomatic_wf.calculators.protocols import PROTOCOLS
from atomatic_wf.calculators.relaxation.coordinates import free_basis
from atomatic_wf.calculators.relaxation.early_steps import EarlySteps
from atomatic_wf.structures.core.shapes import periodic_dimensions
from atomatic_wf.structures.core.value import Structure

_LEAST_GRID_POINTS = 1.5e5  # in a smaller cell, a further start of pw.x costs more than is saved
# Forces err by about this many eV/Å, times the root of the threshold in Ry.
_NOISE_IN_SOLIDS, _NOISE_IN_MOLECULES = 4.0, 25.0
_LEAST_COARSE_GAIN = 2.5  # in k-points


def has_early_steps(structure: Structure, method: Method, goal: Goal) -> bool:
    """Tell whether cheap steps pay. With a U or exact exchange, a loose start may end in another state."""
    parameters = method["parameters"]
    if goal.move != "ions" or method["hubbard_U_eV"] or is_hybrid(parameters):
        return False
    if grid_points(structure.volume, parameters["ecutrho"], parameters) < _LEAST_GRID_POINTS:
        return False
    return free_basis(structure, "ions").shape[1] > 0


def early_steps(runner: Runner, structure: Structure, goal: Goal) -> EarlySteps:
    """Return the runner's cheap steps, and have its exact ones converge only as far as the goal needs."""
    threshold, needed = runner.parameters["conv_thr"], _threshold_for(goal.max_force_eV_A / 10, structure)
    runner.carried_threshold = float(np.clip(needed, threshold / 10, threshold))
    if periodic_dimensions(structure) == 2:  # else each new start sets the charge sloshing across the slab
        runner.parameters = {"mixing_mode": "local-TF"} | runner.parameters
    if runner.expects_gap and "nbnd" not in runner.method["overridden"]:
        runner.parameters["nbnd"] = runner.filled_bands + 3  # for the smearing of the early steps
    # A coarse mesh may lose a moment for good, and would spoil a density that is there already.
    may_coarsen = runner.method["moments"] is None and runner.last is None
    mesh = _coarse_mesh(structure, runner.method["kpoints"]) if may_coarsen else None
    return EarlySteps(
        rough=partial(_rough_point, runner, {}, None),
        coarse=partial(_rough_point, runner, coarse_density(runner.parameters), mesh),
    )


def _rough_point(
    runner: Runner, settings: dict[str, Any], mesh: list[int] | None, structure: Structure, noise: float
) -> Outcome | None:
    changes = settings | {
        "conv_thr": max(_threshold_for(noise, structure), runner.carried_threshold),
        "tstress": False,
        "electron_maxstep": min(runner.parameters.get("electron_maxstep", 40), 40),
    }
    if runner.expects_gap:  # it may close on the way, and fixed occupations would then never converge
        changes |= SLIGHT_SMEARING
    return runner.rough_point(structure, changes, mesh)


def _threshold_for(noise_eV_A: float, structure: Structure) -> float:
    per_root = _NOISE_IN_SOLIDS if structure.pbc.any() else _NOISE_IN_MOLECULES
    return (noise_eV_A / per_root) ** 2


def _coarse_mesh(structure: Structure, mesh: list[int]) -> list[int] | None:
    """Return half the mesh, but at least that of the `fast` protocol, if that saves enough."""
    least = mesh_for_spacing(structure, PROTOCOLS["fast"].metal_spacing)
    coarse = np.minimum(mesh, np.maximum(np.ceil(np.divide(mesh, 2)), least)).astype(int).tolist()
    if coarse == mesh:
        return None
    boxed = structure.replace(pbc=[True] * 3)  # so that a slab's symmetry is found
    gain = count_irreducible(boxed, mesh) / count_irreducible(boxed, coarse)
    return coarse if gain >= _LEAST_COARSE_GAIN else None
