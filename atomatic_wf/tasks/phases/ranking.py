"""Whether two ranked phases can be told apart: twins, and the error of a difference."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from atomatic_wf.calculators.dft import is_dft
from atomatic_wf.calculators.refinement import refined
from atomatic_wf.calculators.sampling import sampling
from atomatic_wf.physics.comparison import Candidate
from atomatic_wf.physics.crystal import prepare_crystal
from atomatic_wf.structures.core.near_symmetry import group_symbol
from atomatic_wf.structures.core.reduction import reduce_cell
from atomatic_wf.tasks.phases.output import PhasesOutput
from atomatic_wf.workflow.task import Calculating, Request, calculate

_NOISE_EV = 5e-5  # per atom: what relaxations and single precision leave
UNDECIDED = "too close to call"


def twins(candidates: list[Candidate]) -> dict[str, str]:
    """Map each candidate that relaxed into another's crystal to that other, by their labels."""
    same_as: dict[str, str] = {}
    kept: list[Candidate] = []
    unchanged_first = sorted(candidates, key=lambda own: own.material.context.started_as is not None)
    for candidate in unchanged_first:
        twin = next((other for other in kept if _are_alike(candidate, other)), None)
        if twin:
            same_as[candidate.label] = twin.label
        else:
            kept.append(candidate)
    return same_as


def _are_alike(first: Candidate, second: Candidate) -> bool:
    cells = [reduce_cell(candidate.structure).primitive for candidate in (first, second)]
    moments = [sorted(np.sign(cell.magmoms if cell.magmoms is not None else [])) for cell in cells]
    return (
        (first.space_group_number, len(cells[0]), moments[0])
        == (second.space_group_number, len(cells[1]), moments[1])
        and abs(first.enthalpy - second.enthalpy) < 3e-4
        and abs((first.volume or 1) / (second.volume or 1) - 1) < 0.005
    )


def mesh_shift(candidate: Candidate) -> Calculating[float | None]:
    """Return by how much a denser mesh changes its energy per atom, or None if it has no mesh."""
    calculator = candidate.material.calculator
    if not is_dft(calculator) or not candidate.structure.pbc.any():
        return None
    crystal = yield from prepare_crystal(candidate.material, or_layer=True)
    cell, gap, used = crystal.primitive, crystal.material.gap, sampling(candidate.method)
    calculator = refined(calculator, cell, gap, "mesh")
    # It may have had a range's mesh.
    while sampling(method := calculator.method(cell, gap)) == used:
        calculator = refined(calculator, cell, gap, "mesh")
    finer = yield from calculate(Request("denser mesh", cell, method, is_estimate=True))
    return finer.enthalpy(crystal.material.context.pressure_GPa) / len(cell) - candidate.enthalpy


def mesh_error(shifts: dict[str, float | None], first: str, second: str) -> float | None:
    """Return the error in eV per atom of the difference between two phases, from their `mesh_shift`."""
    one, other = shifts[first], shifts[second]
    if one is None or other is None:
        return None
    return 0.0 if first == second else float(np.hypot(one, other))


def is_within_error(phase: dict[str, Any]) -> bool:
    """Tell whether a phase lies no further above the lowest than the error of that difference."""
    return bool(
        phase["enthalpy_above_lowest_per_atom_eV"] <= max(phase["mesh_error_per_atom_eV"] or 0, _NOISE_EV)
    )


def ranking_warnings(ranked: list[Candidate], output: PhasesOutput, close: list[str]) -> Iterator[str]:
    """Warn of phases that are too close to call, and of those that turned into another."""
    if close[1:]:
        advice = " A denser k-mesh may tell." if is_dft(ranked[0].material.calculator) else ""
        yield (
            f"It is {UNDECIDED}: the enthalpies of {'; '.join(close)} differ by less than their "
            f"error.{advice}"
        )
    for candidate, phase in zip(ranked, output["phases"], strict=True):
        if phase["started_as"]:
            twin = f", which is {phase['same_as']}" if phase["same_as"] else ""
            yield (
                f"{candidate.label} turned into another phase as it relaxed: from {phase['started_as']} into "
                f"{group_symbol(candidate.structure)}{twin}."
            )
        elif phase["same_as"]:
            yield f"{candidate.label} is the same phase as {phase['same_as']}, once relaxed."
