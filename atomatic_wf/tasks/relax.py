from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.calculators.goals import GPA_PER_EV_A3, Gap, Goal, Outcome
from atomatic_wf.calculators.volume_search import guess_modulus, modulus_between, scaled, volume_step
from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.prose import listed
from atomatic_wf.structures.checks import validate
from atomatic_wf.structures.reduction import Reduction, reduce_cell, unreduced
from atomatic_wf.structures.shapes import require_bulk
from atomatic_wf.structures.symmetry import free_parameters, operations
from atomatic_wf.structures.value import Imported, Structure
from atomatic_wf.tasks.base import (
    ANY_SHAPE,
    Calculating,
    Request,
    Task,
    Values,
    Workload,
    calculate,
    relaxation_goal,
)
from atomatic_wf.tasks.material import Material
from atomatic_wf.tasks.outputs import MethodUsed
from atomatic_wf.tasks.procedures.description import Description, describe, shape_summary
from atomatic_wf.tasks.procedures.outcomes import Electrons, electrons_of, in_given_cell
from atomatic_wf.tasks.procedures.survey import gap_of, survey
from atomatic_wf.tasks.procedures.voigt import rotate_stress


class RelaxOutput(Description, Electrons):
    energy_eV: Annotated[float, "Of the cell as given, which holds `n_atoms`"]
    energy_per_atom_eV: Annotated[float, "Comparable only within one calculator and its settings"]
    enthalpy_per_atom_eV: Annotated[float, "E + PV"]
    pressure_GPa: Annotated[float | None, "As reached"]
    max_force_eV_A: Annotated[float, "What is left"]
    residual_stress_GPa: Annotated[float | None, "What is left, if the cell moved"]
    method: MethodUsed


class Relax(Task):
    """Relax the cell and the ions, until both forces and stress are small. Symmetry is kept.

    It ends when the forces **and** the stress are within the
    [calculator's tolerances](../calculators.md#tolerances), and fails otherwise. The result comes back in
    your cell, frame and atom order. A molecule has no cell to relax, so only its atoms move.

    Symmetry is kept, so a saddle point such as bcc Cu stays one; `elastic` and `phonons` show that.

    ## Checks

    - A structure that collapses or falls apart fails the step.
    - Fixed atoms are held, with a warning.
    - A stress above 0.1 GPa that your own `max_stress_GPa` leaves is a warning.
    """

    pressure_GPa: float = Field(
        0.0, ge=-100, le=5000, description="Positive compresses; later steps inherit it"
    )
    cell: bool = Field(True, description="false moves only the ions, as for a slab")
    max_force_eV_A: float | None = Field(None, gt=0, description="Default: the calculator's")
    max_stress_GPa: float | None = Field(None, gt=0, description="Default: the calculator's")
    max_steps: int = Field(500, ge=1, le=100_000, description="Fail if not converged by then")

    Output = RelaxOutput
    headline = (
        "lattice_A",
        "volume_per_atom_A3",
        "density_g_cm3",
        "energy_per_atom_eV",
        "pressure_GPa",
        "magnetic_moment_per_atom_muB",
    )
    dimensions = ANY_SHAPE
    needs_relaxed = False
    changes_structure = True
    phrases = {
        r"relax(?:ed|ations?)?|optimi[sz](?:e|ed|ation)|equilibrium (?:structures?|geometry)": None,
        r"(?:lattice|cell) (?:constants?|parameters?)": "lattice_A",
        r"(?:cell|equilibrium|atomic) volumes?|volumes? per atom": "volume_per_atom_A3",
        r"(?:mass )?densit(?:y|ies)|dense(?:r|st)": "density_g_cm3",
        r"energ(?:y|ies) per atom|(?:ground state|total) energ(?:y|ies)": "energy_per_atom_eV",
        r"(?:nearest neighbou?r|interatomic) distances?|bond (?:lengths?|distances?)": "nearest_neighbour_A",
        r"(?<!lattice )energies": "energy_per_atom_eV",
        r"enthalp(?:y|ies) per atom": "enthalpy_per_atom_eV",
        r"bond angles?": "bond_angles_deg",
    }
    hints = (
        r"lattice|cell\b|spacing|apart|distance|bond|neighbou?r|volume|\bdens(e|ity)|equilib|minimi[sz]|settle"
        r"|geometr|\bsize|\bbig|\blarge|dimension|lowest.energy|ground.state|\broom\b|\bspace\b|c/a|\ba_?0"
    )
    topic = "relaxed lattice"
    usual_parameters = ("pressure_GPa",)

    @model_validator(mode="after")
    def _check_pressure(self) -> "Relax":
        if self.pressure_GPa and not self.cell:
            raise ValueError("a pressure needs a cell that may change; drop pressure_GPa or cell: false.")
        return self

    def preview(self, structure: Structure) -> Imported:
        if self.pressure_GPa and not structure.pbc.any():
            raise InputError(
                f"{structure.formula} is a lone molecule, so no pressure acts on it. Leave that out."
            )
        try:
            if self._moves_cell(structure):
                require_bulk(structure, "Relaxing the cell")
        except InputError as error:
            raise InputError(f"{error} To move only the ions, give relax cell: false.") from None
        return Imported(structure)

    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        primitive = _reduce(structure).primitive
        n_steps = min(2 + 2 * sum(free_parameters(primitive)), 40)
        seconds = n_steps * calculator.core_seconds(primitive, len(operations(primitive)))
        return Workload(1 + calculator.is_self_consistent + 3 * (not calculator.stress_is_trusted), seconds)

    def run(self, material: Material) -> Calculating[tuple[Material, RelaxOutput]]:
        calculator, moves_cell = material.calculator, self._moves_cell(material.structure)
        reduction = _reduce(material.structure)
        limits = self.model_dump(include={"max_force_eV_A", "max_stress_GPa", "max_steps"}, exclude_none=True)
        goal = relaxation_goal(
            calculator, "cell" if moves_cell else "ions", pressure_GPa=self.pressure_GPa, **limits
        )
        outcome, method, gap = yield from _relaxation(calculator, reduction.primitive, goal)

        relaxed = reduction.expand(outcome.structure)
        _check_survived(relaxed, moves_cell)
        calculated = in_given_cell(outcome, reduction)
        reference = {
            "method": method,
            "stress_GPa": rotate_stress(outcome.stress, reduction.rotation.T),
            "energy_per_atom_eV": outcome.energy / len(outcome.structure),
        }
        material = material.with_structure(relaxed).knowing(
            relaxed_with=calculator.model_dump(mode="json"),
            cell_is_relaxed=moves_cell,
            pressure_GPa=self.pressure_GPa,
            survey=gap.to_dict(),
            reference=reference if relaxed.fixed is None and limits.keys() == {"max_steps"} else None,
            calculated=calculated,
        )
        warnings = self._warnings(reduction.original, outcome)
        return material.warned(*warnings), _output(relaxed, outcome, goal, reduction, method)

    @classmethod
    def summary(cls, output: Values) -> dict[str, Any]:
        total = {"energy_eV": output["energy_eV"]} if output.get("dimensions") == 0 else {}
        return total | super().summary(output) | shape_summary(output)

    @classmethod
    def methods_text(cls, outputs: list[Values]) -> str:
        def left(key: str) -> str:
            return f"{max(max(output[key] or 0 for output in outputs), 1e-9):.1e}"

        with_cell = [output for output in outputs if output["residual_stress_GPa"] is not None]
        text = f"Structures were relaxed until forces were at most {left('max_force_eV_A')} eV/Å"
        if not with_cell:
            return f"{text}, in fixed cells."
        pressures = listed(round(output["pressure_GPa"], 1) + 0.0 for output in with_cell)
        return f"{text} and residual stresses at most {left('residual_stress_GPa')} GPa, at {pressures} GPa."

    def _moves_cell(self, structure: Structure) -> bool:
        return self.cell and bool(structure.pbc.any())

    def _warnings(self, start: Structure, outcome: Outcome) -> list[str]:
        warnings, moves_cell = [], self._moves_cell(start)
        if start.fixed is not None:
            warnings.append(
                f"{start.fixed.any(axis=1).sum()} atoms were held, as the structure's constraints ask"
                + (", at their fractional coordinates." if moves_cell else ".")
            )
        if self.max_stress_GPa and moves_cell and (left := outcome.stress_beyond(self.pressure_GPa)) > 0.1:
            warnings.append(f"The relaxation left a stress of {left:.2f} GPa.")
        return warnings


def _relaxation(
    calculator: Calculator, start: Structure, goal: Goal
) -> Calculating[tuple[Outcome, Method, Gap]]:
    """With the method that gave the outcome, and the gap that this method was chosen for."""
    structure, gap, hint = yield from _first_estimate(calculator, start, goal)
    for _ in range(3):  # the relaxed cell may call for another mesh, or have opened or closed its gap
        method, chosen_for = calculator.method(structure, gap), gap
        outcome = yield from calculate(Request("relaxation", structure, method, replace(goal, hint=hint)))
        structure, gap, hint = outcome.structure, outcome.gap, None
        if calculator.method(structure, gap) == method:
            break
    return outcome, method, chosen_for


def _reduce(structure: Structure) -> Reduction:
    return reduce_cell(structure) if structure.fixed is None else unreduced(structure)


def _first_estimate(
    calculator: Calculator, structure: Structure, goal: Goal
) -> Calculating[tuple[Structure, Gap, list[float] | None]]:
    """A better starting volume, the gap, and the first survey's volume and pressure."""
    hint = None
    for _ in range(3):
        found = yield from survey(calculator, structure)
        gap = gap_of(found)
        if found is None or goal.move != "cell":
            return structure, gap, None
        point = [round(structure.volume, 8), round(found.pressure, 3)]
        measured = modulus_between(hint, point) if hint and hint[0] != point[0] else None
        step = volume_step(found.pressure, goal.pressure_GPa, measured or guess_modulus(structure))
        hint = hint or point  # the farthest, so that the survey's error matters least
        # Rounded, so that noise in the survey cannot defeat the reuse of what follows.
        structure = scaled(structure, np.exp(round(step, 4)))
        # With a gap the real calculation is nearly as cheap; without, it costs ten times more.
        if gap.eV or abs(step) < 0.02:
            break
    return structure, gap, hint


def _check_survived(relaxed: Structure, cell_moved: bool) -> None:
    try:
        validate(relaxed)
        if cell_moved:
            require_bulk(relaxed, "A relaxed cell")
    except InputError as error:
        raise CalculationError(f"The structure collapsed or fell apart as it relaxed. {error}") from error


def _output(
    relaxed: Structure, outcome: Outcome, goal: Goal, reduction: Reduction, method: Method
) -> RelaxOutput:
    structure = outcome.structure
    force, stress = goal.leftover(outcome)
    work = goal.pressure_GPa * structure.volume / GPA_PER_EV_A3
    return {
        **describe(relaxed),
        "energy_eV": outcome.energy * len(relaxed) / len(structure),
        "energy_per_atom_eV": outcome.energy / len(structure),
        "enthalpy_per_atom_eV": (outcome.energy + work) / len(structure),
        "pressure_GPa": outcome.pressure if structure.pbc.all() else None,
        "max_force_eV_A": force,
        "residual_stress_GPa": stress if goal.move == "cell" else None,
        **electrons_of(outcome, reduction),
        "method": method,
    }
