from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field, model_validator

from atomatic_wf.calculators.base import GPA_PER_EV_A3, Calculator, Goal, Outcome
from atomatic_wf.calculators.volume_search import guess_modulus, modulus_between, scaled, volume_step
from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.structures.checks import require_bulk, validate
from atomatic_wf.structures.reduction import Reduction, reduce_cell, unreduced
from atomatic_wf.structures.symmetry import free_parameters, operations
from atomatic_wf.structures.value import Imported, Structure
from atomatic_wf.tasks.base import Calculating, Output, Request, Task, Workload, calculate, relaxation_goal
from atomatic_wf.tasks.material import Material
from atomatic_wf.tasks.procedures.survey import survey
from atomatic_wf.tasks.procedures.voigt import rotate_stress
from atomatic_wf.tasks.structure import describe


class Relax(Task):
    """Relax the cell and the ions, until both forces and stress are small. Symmetry is kept."""

    pressure_GPa: float = Field(
        0.0, ge=-100, le=5000, description="Positive compresses; later steps inherit it"
    )
    cell: bool = Field(True, description="false moves only the ions, as for a slab or cluster")
    max_force_eV_A: float | None = Field(None, gt=0, description="Default: the calculator's")
    max_stress_GPa: float | None = Field(None, gt=0, description="Default: the calculator's")
    max_steps: int = Field(500, ge=1, le=100_000, description="Fail if not converged by then")

    needs_relaxed: ClassVar[bool] = False
    headline: ClassVar[tuple[str, ...]] = (
        "lattice_A",
        "volume_per_atom_A3",
        "energy_per_atom_eV",
        "pressure_GPa",
        "magnetic_moment_per_atom_muB",
    )

    @model_validator(mode="after")
    def _check_pressure(self) -> "Relax":
        if self.pressure_GPa and not self.cell:
            raise ValueError("a pressure needs a cell that may change; drop pressure_GPa or cell: false.")
        return self

    def preview(self, structure: Structure) -> Imported:
        try:
            if self.cell:
                require_bulk(structure, "Relaxing the cell")
        except InputError as error:
            raise InputError(f"{error} To move only the ions, give relax cell: false.") from None
        return Imported(structure)

    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        primitive = _reduce(structure).primitive
        n_steps = min(2 + 2 * sum(free_parameters(primitive)), 40)
        seconds = n_steps * calculator.core_seconds(primitive, len(operations(primitive)))
        return Workload(1 + calculator.surveys + 3 * (not calculator.stress_is_trusted), seconds)

    def run(self, material: Material) -> Calculating[tuple[Material, Output]]:
        calculator = material.calculator
        reduction = _reduce(material.structure)
        limits = self.model_dump(include={"max_force_eV_A", "max_stress_GPa", "max_steps"}, exclude_none=True)
        goal = relaxation_goal(
            calculator, "cell" if self.cell else "ions", pressure_GPa=self.pressure_GPa, **limits
        )
        structure, gap, hint = yield from _first_estimate(calculator, reduction.primitive, goal)

        method = calculator.method(structure, gap)
        for _ in range(3):  # the relaxed cell may call for another mesh, or have opened or closed its gap
            outcome = yield from calculate(Request("relaxation", structure, method, replace(goal, hint=hint)))
            used, used_gap = method, gap
            structure, gap, hint = outcome.structure, outcome.gap, None
            if (method := calculator.method(structure, gap)) == used:
                break

        relaxed = reduction.expand(structure)
        _check_survived(relaxed, self.cell)
        reference = {
            "method": used,
            "stress_GPa": rotate_stress(outcome.stress, reduction.rotation.T),
            "energy_per_atom_eV": outcome.energy / len(structure),
        }
        material = material.with_structure(relaxed).knowing(
            relaxed_with=calculator.model_dump(mode="json"),
            cell_is_relaxed=self.cell,
            pressure_GPa=self.pressure_GPa,
            survey={"gap_eV": used_gap},
            reference=reference if relaxed.fixed is None and limits.keys() == {"max_steps"} else None,
        )
        warnings = self._warnings(reduction.original, outcome)
        return material.warned(*warnings), describe(relaxed) | _output(outcome, goal, reduction) | {
            "method": used
        }

    def _warnings(self, start: Structure, outcome: Outcome) -> list[str]:
        warnings = []
        if start.fixed is not None:
            warnings.append(
                f"{start.fixed.any(axis=1).sum()} atoms were held, as the structure's constraints ask"
                + (", at their fractional coordinates." if self.cell else ".")
            )
        if self.max_stress_GPa and self.cell and (left := outcome.stress_beyond(self.pressure_GPa)) > 0.1:
            warnings.append(f"The relaxation left a stress of {left:.2f} GPa.")
        return warnings


def _reduce(structure: Structure) -> Reduction:
    return reduce_cell(structure) if structure.fixed is None else unreduced(structure)


def _first_estimate(
    calculator: Calculator, structure: Structure, goal: Goal
) -> Calculating[tuple[Structure, float | None, list[float] | None]]:
    """A better starting volume, the gap, and the first survey's volume and pressure."""
    hint = None
    for _ in range(3):
        found = yield from survey(calculator, structure)
        gap = found.gap if found else None
        if found is None or goal.move != "cell":
            return structure, gap, None
        point = [round(structure.volume, 8), round(found.pressure, 3)]
        measured = modulus_between(hint, point) if hint and hint[0] != point[0] else None
        step = volume_step(found.pressure, goal.pressure_GPa, measured or guess_modulus(structure))
        hint = hint or point  # the farthest, so that the survey's error matters least
        # Rounded, so that noise in the survey cannot defeat the reuse of what follows.
        structure = scaled(structure, np.exp(round(step, 4)))
        # With a gap the real calculation is nearly as cheap; without, it costs ten times more.
        if gap or abs(step) < 0.02:
            break
    return structure, gap, hint


def _check_survived(relaxed: Structure, cell_moved: bool) -> None:
    try:
        validate(relaxed)
        if cell_moved:
            require_bulk(relaxed, "A relaxed cell")
    except InputError as error:
        raise CalculationError(f"The structure collapsed or fell apart as it relaxed. {error}") from error


def _output(outcome: Outcome, goal: Goal, reduction: Reduction) -> Output:
    structure = outcome.structure
    force, stress = goal.leftover(outcome)
    work = goal.pressure_GPa * structure.volume / GPA_PER_EV_A3
    output: Output = {
        "energy_per_atom_eV": outcome.energy / len(structure),
        "enthalpy_per_atom_eV": (outcome.energy + work) / len(structure),
        "pressure_GPa": outcome.pressure if structure.pbc.all() else None,
        "max_force_eV_A": force,
        "residual_stress_GPa": stress if goal.move == "cell" else None,
    }
    if outcome.gap is not None:
        output["gap_on_mesh_eV"] = outcome.gap
    if outcome.total_magmom is not None:
        output["magnetic_moment_per_atom_muB"] = outcome.total_magmom / len(structure)
    if outcome.magmoms is not None:
        output["site_moments_muB"] = outcome.magmoms[reduction.sites]
    return output
