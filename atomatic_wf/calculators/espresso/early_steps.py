"""What pw.x can leave out in the early steps of a relaxation of the ions."""

import math
from functools import partial
from typing import Any

import numpy as np

from atomatic_wf.calculators.base import Method
from atomatic_wf.calculators.espresso.cost import grid_points
from atomatic_wf.calculators.espresso.hybrids import is_hybrid
from atomatic_wf.calculators.espresso.method import coarse_density
from atomatic_wf.calculators.espresso.runner import SLIGHT_SMEARING, Runner
from atomatic_wf.calculators.goals import Goal, Outcome
from atomatic_wf.calculators.mesh import count_irreducible
from atomatic_wf.calculators.relaxation.coordinates import free_basis
from atomatic_wf.calculators.relaxation.early_steps import EarlySteps
from atomatic_wf.structures.core.value import Structure

_LEAST_GRID_POINTS = 1.5e5  # in a smaller cell, a further start of pw.x costs more than is saved
_NOISE_PER_ROOT_RY = 4.0  # eV/Å; forces err by about this times the root of the threshold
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
    threshold = runner.parameters["conv_thr"]
    runner.carried_threshold = float(
        np.clip(_threshold_for(goal.max_force_eV_A / 10), threshold / 10, threshold)
    )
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
        "conv_thr": max(_threshold_for(noise), runner.parameters["conv_thr"]),
        "tstress": False,
        "electron_maxstep": min(runner.parameters.get("electron_maxstep", 40), 40),
    }
    if runner.expects_gap:  # it may close on the way, and fixed occupations would then never converge
        changes |= SLIGHT_SMEARING
    return runner.rough_point(structure, changes, mesh)


def _threshold_for(noise_eV_A: float) -> float:
    return (noise_eV_A / _NOISE_PER_ROOT_RY) ** 2


def _coarse_mesh(structure: Structure, mesh: list[int]) -> list[int] | None:
    """Return half the mesh, with at least three points along a sampled axis, if that saves enough."""
    coarse = [max(math.ceil(count / 2), min(count, 3)) for count in mesh]
    if coarse == mesh:
        return None
    gain = count_irreducible(structure, mesh) / count_irreducible(structure, coarse)
    return coarse if gain >= _LEAST_COARSE_GAIN else None
