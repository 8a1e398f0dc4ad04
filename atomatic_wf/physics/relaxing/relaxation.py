"""One whole relaxation: what moves, and what later steps are told of it."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np

from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.calculators.dft import fits_one_cell, is_dft
from atomatic_wf.calculators.goals import Goal, Outcome
from atomatic_wf.calculators.methods import has_pulay_stress, scf_runs_to_relax_ions
from atomatic_wf.calculators.relaxation.curvature import Secant, in_other_cell
from atomatic_wf.calculators.relaxation.search import MOST_ATOMS_HANDED_ON
from atomatic_wf.calculators.relaxation.volume import guess_modulus
from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.physics.description import Description, describe
from atomatic_wf.physics.outcomes import Electrons, electrons_of, in_given_cell
from atomatic_wf.physics.parent_lattice import (
    ParentLattice,
    with_parent_lattice,
)
from atomatic_wf.physics.relaxing.free_axes import AlongAxes, Axis, along_axes, axis_numbers, reduce_in_frame
from atomatic_wf.physics.relaxing.rounds import Relaxed, more_symmetric, relax_primitive, without_pulay_stress
from atomatic_wf.physics.relaxing.volume_checks import compression_doubts
from atomatic_wf.physics.voigt import rotate_stress
from atomatic_wf.structures.core.checks import validate
from atomatic_wf.structures.core.flat import is_free_standing, is_layer, plane_constants, reduce_layer
from atomatic_wf.structures.core.magnetostriction import without_magnetostriction
from atomatic_wf.structures.core.near_symmetry import group_symbol
from atomatic_wf.structures.core.reduction import Reduction, reduce_cell, unreduced
from atomatic_wf.structures.core.shapes import periodic_dimensions, require_bulk
from atomatic_wf.structures.core.symmetry import free_parameters, operations
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.outputs import MethodUsed
from atomatic_wf.workflow.task import (
    Calculating,
    Workload,
    relaxation_goal,
)
from atomatic_wf.workflow.uncertainty.sums import CellEnergy


class RelaxOutput(Description, Electrons, ParentLattice, AlongAxes):
    """What a relaxation gives."""

    energy_eV: Annotated[float, "Of the cell as given, which holds `n_atoms`"]
    energy_per_atom_eV: Annotated[float, "Comparable only within one calculator and its settings"]
    enthalpy_per_atom_eV: Annotated[float, "E + PV"]
    pressure_GPa: Annotated[float | None, "As reached"]
    stress_GPa: Annotated[np.ndarray | None, "xx, yy, zz, yz, xz, xy, tension positive; null unless bulk"]
    max_force_eV_A: Annotated[float, "What is left"]
    residual_stress_GPa: Annotated[float | None, "What is left, if the cell moved"]
    force_limit_eV_A: Annotated[float, "The tolerance that was met"]
    stress_limit_GPa: Annotated[float | None, "The tolerance that was met, if the cell moved"]
    pulay_stress_GPa: Annotated[float | None, "What was taken from the pressure; null if it was not measured"]
    method: MethodUsed


@dataclass(frozen=True)
class Relaxation:
    """How to relax. The fields are the parameters of the task `relax`, whose page explains them."""

    pressure_GPa: float = 0.0
    cell: bool | Literal["plane"] | list[Axis] = True
    max_force_eV_A: float | None = None
    max_stress_GPa: float | None = None
    max_steps: int = 500
    mesh_pressure_GPa: float | None = None

    @property
    def free_axes(self) -> list[int] | None:
        """The Cartesian axes that are free, if only some are."""
        return axis_numbers(self.cell) if isinstance(self.cell, list) else None

    def move(self, structure: Structure) -> Literal["cell", "plane", "axes", "ions"]:
        """Say what moves. The box around a molecule does not, and nor does the vacuum around a layer."""
        if isinstance(self.cell, list):
            return "axes"
        if self.cell is True and structure.fixed is not None and is_layer(structure):
            return "ions"  # fixed layers stand for a crystal, whose lattice the slab must keep
        if self.cell == "plane" or (self.cell and is_free_standing(structure)):
            return "plane"
        return "cell" if self.cell and periodic_dimensions(structure) > 0 else "ions"

    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        """Guess the cost from the number of coordinates that symmetry leaves free."""
        primitive, moves_cell = self.reduce(structure).primitive, self.move(structure) == "cell"
        in_cell, in_ions = free_parameters(primitive)
        n_free = in_ions + in_cell if moves_cell else in_ions // 3
        n_steps, n_calculations = float(min(3 + n_free, 25)), 1
        if is_dft(calculator):
            n_calculations += 1  # the survey
            n_steps += 2 if structure.pbc.any() else 0
            if not moves_cell:
                n_steps = min(n_steps, scf_runs_to_relax_ions(n_free))
        if moves_cell and has_pulay_stress(calculator, structure):
            n_calculations += 1
        if not calculator.calibration.stress_is_trusted:
            n_calculations += 3
        boxed = primitive.replace(pbc=[True] * 3) if primitive.pbc.any() else primitive  # a slab has symmetry
        seconds = n_steps * calculator.core_seconds(primitive, len(operations(boxed)))
        return Workload(n_calculations, float(seconds))

    def run(self, material: Material) -> Calculating[tuple[Material, RelaxOutput]]:
        """Relax the material with its calculator, and return it with the output of `relax`."""
        calculator, start = material.calculator, material.structure
        goal = self._goal(calculator, start)
        # A cell with held axes cannot measure its own Pulay stress, and takes that of the free crystal.
        pulay = material.context.pulay_GPa if goal.move == "axes" and not is_layer(start) else None
        aimed = replace(goal, pressure_GPa=pulay) if pulay else goal
        reduction, found = yield from self._in_highest_symmetry(calculator, start, aimed)
        found = replace(found, pulay_GPa=pulay)
        if goal.move == "cell":
            if has_pulay_stress(calculator, start):
                found = yield from without_pulay_stress(found, goal)
            doubts = yield from compression_doubts(calculator, found.true_outcome, found.method)
            material = material.warned(*doubts)

        material = self._handed_on(material, found, goal, reduction)
        if goal.move == "cell":
            material = _with_note_on_symmetry(material, start)
        output = _output(material.structure, found, goal, reduction)
        if isinstance(self.cell, list):
            outcome = found.true_outcome
            output.update(along_axes(reduction.primitive, outcome.structure, outcome.stress, self.cell))
        if goal.move in ("plane", "axes") and is_layer(start):
            output["lattice_A"] = plane_constants(material.structure)
            output["volume_per_atom_A3"] = output["pressure_GPa"] = None
        material, averaged = with_parent_lattice(material, material.structure)
        return material.warned(
            *self._warnings(start, found, is_cut=bool(material.context.is_cut_slab))
        ), output | averaged

    def cell_energy(self, label: str, relaxed: Structure, energy_eV: float, method: Method) -> CellEnergy:
        """Return the cell that was really computed for a relaxed structure of that energy."""
        primitive = self.reduce(relaxed).primitive
        return CellEnergy(label, primitive, method, energy_eV * len(primitive) / len(relaxed))

    def _goal(self, calculator: Calculator, start: Structure) -> Goal:
        if self.pressure_GPa and self.cell is not True:
            raise InputError(f"A pressure of {self.pressure_GPa:g} GPa needs a cell that may change.")
        usual = relaxation_goal(calculator, self.move(start), pressure_GPa=self.pressure_GPa)
        stress = self.max_stress_GPa or usual.max_stress_GPa
        if usual.move in ("plane", "axes") and is_layer(start):
            stress /= 5  # it is that of a cell which is mostly vacuum
        force = self.max_force_eV_A or usual.max_force_eV_A
        limited = replace(usual, max_force_eV_A=force, max_stress_GPa=stress, max_steps=self.max_steps)
        return replace(limited, free_axes=self.free_axes)

    def _in_highest_symmetry(
        self, calculator: Calculator, start: Structure, goal: Goal
    ) -> Calculating[tuple[Reduction, Relaxed]]:
        while True:  # it ends, as each round has more symmetry
            reduction = self.reduce(start)
            found = yield from relax_primitive(calculator, reduction.primitive, goal, self.mesh_pressure_GPa)
            _check_survived(reduction.expand(found.outcome.structure), goal)
            if goal.move != "cell" or start.fixed is not None or fits_one_cell(calculator):
                return reduction, found
            higher = yield from more_symmetric(found, reduction.primitive, goal)
            if higher is None:
                return reduction, found
            start = reduction.expand(higher)

    def _handed_on(self, material: Material, found: Relaxed, goal: Goal, reduction: Reduction) -> Material:
        """Return the relaxed material, with all that saves later steps a calculation."""
        outcome, relaxed = found.true_outcome, reduction.expand(found.outcome.structure)
        is_usual = relaxed.fixed is None and not (self.max_force_eV_A or self.max_stress_GPa)
        return material.with_structure(relaxed).knowing(
            relaxed_with=material.calculator.model_dump(mode="json"),
            cell_is_relaxed=goal.move in ("cell", "plane"),
            pressure_GPa=self.pressure_GPa,
            survey=found.gap.to_dict(),
            reference=_reference(found, reduction) if is_usual else None,
            calculated=in_given_cell(outcome, reduction),
            secants=_secants(outcome, reduction),
            pulay_GPa=found.pulay_GPa,
            shared_mesh=found.mesh,
        )

    def reduce(self, structure: Structure) -> Reduction:
        """Return the way to the smallest cell that may stand in for the structure."""
        if self.free_axes:
            return reduce_in_frame(structure)
        if self.move(structure) == "plane":
            return reduce_layer(structure)
        return reduce_cell(structure) if structure.fixed is None else unreduced(structure)

    def _warnings(self, start: Structure, found: Relaxed, is_cut: bool) -> list[str]:
        moves_cell, outcome = self.move(start) == "cell", found.true_outcome
        warnings = [found.doubt] if found.doubt else []
        if found.pulay_GPa and abs(found.pulay_GPa) > 0.03 * guess_modulus(outcome.structure):
            warnings.append(
                f"The stress is {found.pulay_GPa:+.2f} GPa off −dE/dV (Pulay stress). The volume is "
                "corrected for that, but so much means that the cutoff is too low."
            )
        if start.fixed is not None and not is_cut:
            warnings.append(
                f"{start.fixed.any(axis=1).sum()} atoms were held, as the structure's constraints ask"
                + (", at their fractional coordinates." if moves_cell else ".")
            )
        left = outcome.stress_beyond(self.pressure_GPa) if self.max_stress_GPa and moves_cell else 0
        if left > 0.1:
            warnings.append(f"The relaxation left a stress of {left:.2f} GPa.")
        return warnings


def _with_note_on_symmetry(material: Material, start: Structure) -> Material:
    if without_magnetostriction(material.structure) is not None:
        return material  # its magnetic order has only strained it
    before, after = group_symbol(start), group_symbol(material.structure)
    if before == after:
        return material
    return material.knowing(started_as=before).noted(
        f"{start.formula} started as {before}, and was made {after}: that meets the same tolerances."
    )


def _check_survived(relaxed: Structure, goal: Goal) -> None:
    try:
        validate(relaxed)
        if goal.move == "cell":
            require_bulk(relaxed, "A relaxed cell")
    except InputError as error:
        held = (
            f", so it cannot hold {goal.pressure_GPa:g} GPa with this calculator" if goal.pressure_GPa else ""
        )
        raise CalculationError(
            f"The structure collapsed or fell apart as it relaxed{held}. {error}"
        ) from error


def _reference(found: Relaxed, reduction: Reduction) -> dict[str, Any]:
    return {
        "method": found.method,
        "stress_GPa": rotate_stress(found.outcome.stress, reduction.rotation.T),
        "energy_per_atom_eV": found.outcome.energy / len(reduction.primitive),
    }


def _secants(outcome: Outcome, reduction: Reduction) -> list[Secant] | None:
    if outcome.secants is None or len(reduction.original) > MOST_ATOMS_HANDED_ON:
        return None
    return [in_other_cell(Secant(*pair), reduction.rotation.T, reduction.sites) for pair in outcome.secants]


def _output(relaxed: Structure, found: Relaxed, goal: Goal, reduction: Reduction) -> RelaxOutput:
    outcome, count = found.true_outcome, len(reduction.primitive)
    force, stress = goal.leftover(outcome)
    return {
        **describe(relaxed),
        "energy_eV": outcome.energy * len(relaxed) / count,
        "energy_per_atom_eV": outcome.energy / count,
        "enthalpy_per_atom_eV": outcome.enthalpy(goal.pressure_GPa) / count,
        "pressure_GPa": outcome.pressure if relaxed.pbc.all() else None,
        "stress_GPa": in_given_cell(outcome, reduction)["stress_GPa"],
        "max_force_eV_A": force,
        "residual_stress_GPa": stress if goal.move in ("cell", "axes") else None,
        "force_limit_eV_A": goal.max_force_eV_A,
        "stress_limit_GPa": goal.max_stress_GPa if goal.move in ("cell", "axes") else None,
        "pulay_stress_GPa": found.pulay_GPa,
        **electrons_of(outcome, reduction),
        "method": found.method,
    }
