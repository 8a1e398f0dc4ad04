from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator
from typing_extensions import override

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dft import fits_one_cell, is_dft
from atomatic_wf.calculators.goals import Goal, Outcome
from atomatic_wf.calculators.methods import has_pulay_stress
from atomatic_wf.calculators.relaxation.curvature import Secant, in_other_cell
from atomatic_wf.calculators.relaxation.search import MOST_ATOMS_HANDED_ON
from atomatic_wf.calculators.relaxation.volume import guess_modulus
from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.physics.description import Description, describe, shape_summary
from atomatic_wf.physics.outcomes import Electrons, electrons_of, in_given_cell
from atomatic_wf.physics.parent_lattice import (
    ParentLattice,
    with_parent_in_place,
    with_parent_lattice,
)
from atomatic_wf.physics.relaxing.rounds import Relaxed, more_symmetric, relax_primitive, without_pulay_stress
from atomatic_wf.physics.relaxing.volume_checks import compression_doubts
from atomatic_wf.physics.voigt import rotate_stress
from atomatic_wf.prose import listed
from atomatic_wf.structures.core.checks import validate
from atomatic_wf.structures.core.flat import is_free_standing, is_layer, plane_constants, reduce_layer
from atomatic_wf.structures.core.magnetostriction import without_magnetostriction
from atomatic_wf.structures.core.near_symmetry import group_symbol, higher_symmetries
from atomatic_wf.structures.core.reduction import Reduction, reduce_cell, unreduced
from atomatic_wf.structures.core.shapes import periodic_dimensions, require_bulk, require_dimensions
from atomatic_wf.structures.core.symmetry import free_parameters, operations
from atomatic_wf.structures.core.value import Imported, Structure
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.outputs import MethodUsed
from atomatic_wf.workflow.task import (
    ANY_SHAPE,
    Calculating,
    Values,
    Workload,
    relaxation_goal,
)
from atomatic_wf.workflow.task_parts import ChecksCalculator, RelaxingTask


class RelaxOutput(Description, Electrons, ParentLattice):
    energy_eV: Annotated[float, "Of the cell as given, which holds `n_atoms`"]
    energy_per_atom_eV: Annotated[float, "Comparable only within one calculator and its settings"]
    enthalpy_per_atom_eV: Annotated[float, "E + PV"]
    pressure_GPa: Annotated[float | None, "As reached"]
    max_force_eV_A: Annotated[float, "What is left"]
    residual_stress_GPa: Annotated[float | None, "What is left, if the cell moved"]
    force_limit_eV_A: Annotated[float, "The tolerance that was met"]
    stress_limit_GPa: Annotated[float | None, "Likewise"]
    pulay_stress_GPa: Annotated[float | None, "What was taken from the pressure; null if it was not measured"]
    method: MethodUsed


class Relax(RelaxingTask, ChecksCalculator):
    """Relax the cell and the ions, until both forces and stress are small. Symmetry is kept.

    It ends when the forces **and** the stress are within the
    [calculator's tolerances](../calculators.md#tolerances), and fails otherwise. The result comes back in
    your cell, frame and atom order. Of a molecule, also one in a periodic box, only the atoms move.

    A [layer](../structures.md#layers) is relaxed in its plane. That is the default up to 8 Å of thickness; a
    thicker slab, or one of metals alone, may stand for a surface, so it needs `cell: plane` or `cell: false`.

    One search serves every calculator. It moves only the coordinates that symmetry leaves free, by
    quasi-Newton steps that start from a model of springs, and hands what it learned of the curvature on to
    `eos` and `elastic`. So a saddle point such as bcc Cu stays one; `elastic` and `phonons` show that.

    A higher symmetry within 0.05 Å is taken, with a note, unless the way there leads uphill by more than the
    tolerances allow. A crystal that is truly distorted thus stays so.

    With DFT, a range of pressures shares the k-mesh of its highest, so that the energies lie on one curve.
    Under pressure, compare phases by the enthalpy, which then leads the headline.

    ## Checks

    - With DFT, a single point at 4 % more volume measures the Pulay stress, by which the stress misses the
      slope of the energy. If that moves the volume by over 0.15 %, the cell is relaxed again without it. It
      is skipped for [elements that have next to none](../calculators.md#quantum-espresso).
    - A compression beyond the [calculator's limit](../calculators.md#limits) is a warning.
    - A structure that collapses or falls apart fails the step.
    - Fixed atoms are held, with a warning.
    - A stress above 0.1 GPa that your own `max_stress_GPa` leaves is a warning.
    """

    pressure_GPa: float = Field(
        0.0, ge=-100, le=5000, description="Positive compresses; later steps inherit it"
    )
    cell: bool | Literal["plane"] = Field(
        True, description="false moves only the ions, as for a slab; `plane` also a layer's lattice"
    )
    max_force_eV_A: float | None = Field(None, gt=0, description="Default: the calculator's")
    max_stress_GPa: float | None = Field(None, gt=0, description="Default: the calculator's")
    max_steps: int = Field(500, ge=1, le=100_000, description="Fail if not converged by then")
    mesh_pressure_GPa: float | None = Field(
        None, ge=-100, le=5000, description="Take the k-mesh of this pressure; default: a range's highest"
    )

    Output = RelaxOutput
    measured_as = ("lattice",)
    title = "Relaxed structure"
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
    usual_parameters = ("pressure_GPa",)

    @model_validator(mode="after")
    def _check_pressure(self) -> "Relax":
        if self.pressure_GPa and self.cell is not True:
            raise ValueError("a pressure needs a cell that may change; drop pressure_GPa or cell.")
        return self

    @override
    def preview(self, structure: Structure) -> Imported:
        if self.pressure_GPa and periodic_dimensions(structure) == 0:
            raise InputError(
                f"{structure.formula} is a lone molecule, so no pressure acts on it. Leave that out."
            )
        if self._is_in_plane(structure):
            require_dimensions(structure, (2,), "Relaxing in the plane")
            if self.pressure_GPa or structure.fixed is not None:
                raise InputError("A layer is relaxed in its plane with no pressure and no fixed atoms.")
            return Imported(structure)
        try:
            if self._moves_cell(structure):
                require_bulk(structure, "Relaxing the cell")
        except InputError as error:
            as_layer = ", or cell: plane for a layer's lattice too" * is_layer(structure)
            raise InputError(f"{error} To move only the ions, give relax cell: false{as_layer}.") from None
        if self.cell is True and structure.pbc.any() and periodic_dimensions(structure) == 0:
            note = f"Vacuum surrounds {structure.formula}, so its atoms were relaxed and its box was kept."
            return Imported(structure, notes=[note])
        # Later steps are planned for the symmetry that it will probably find.
        is_free = self._moves_cell(structure) and structure.fixed is None
        return Imported(next(higher_symmetries(structure), structure) if is_free else structure)

    @classmethod
    @override
    def as_one_range(cls, tasks: list[Self], calculator: Calculator) -> dict[str, Any]:
        pressures = {task.pressure_GPa for task in tasks}
        is_open = is_dft(calculator) and all(task.mesh_pressure_GPa is None for task in tasks)
        return {"mesh_pressure_GPa": max(pressures)} if is_open and len(pressures) > 1 else {}

    @property
    @override
    def frees_cell(self) -> bool:
        return self.cell is True

    @override
    def pressure_after(self, pressure_GPa: float) -> float:
        return self.pressure_GPa

    @override
    def check_calculator(self, calculator: Calculator, structure: Structure) -> None:
        calculator.check(reduce_layer(structure).primitive if self._is_in_plane(structure) else structure)

    @override
    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        primitive = self._reduce(structure).primitive
        in_cell, in_ions = free_parameters(primitive)
        n_free = in_ions + in_cell if self._moves_cell(structure) else in_ions // 3
        n_steps = min(3 + n_free, 25) + 2 * is_dft(calculator) * structure.pbc.any()
        seconds = n_steps * calculator.core_seconds(primitive, len(operations(primitive)))
        checks = is_dft(calculator) + (
            self._moves_cell(structure) and has_pulay_stress(calculator, structure)
        )
        return Workload(1 + checks + 3 * (not calculator.calibration.stress_is_trusted), float(seconds))

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, RelaxOutput]]:
        calculator, start = material.calculator, material.structure
        moves_cell = self._moves_cell(start)
        limits = self.model_dump(include={"max_force_eV_A", "max_stress_GPa", "max_steps"}, exclude_none=True)
        move = "cell" if moves_cell else "plane" if self._is_in_plane(start) else "ions"
        goal = relaxation_goal(calculator, move, pressure_GPa=self.pressure_GPa, **limits)
        if move == "plane":  # the stress is that of a cell which is mostly vacuum
            goal = replace(goal, max_stress_GPa=goal.max_stress_GPa / 5)
        reduction, found = yield from self._in_highest_symmetry(calculator, start, goal)
        if moves_cell and has_pulay_stress(calculator, start):
            found = yield from without_pulay_stress(found, goal)
        outcome, relaxed = found.true_outcome, reduction.expand(found.outcome.structure)
        if moves_cell:
            material = material.warned(*(yield from compression_doubts(calculator, outcome, found.method)))

        is_usual = relaxed.fixed is None and limits.keys() == {"max_steps"}
        material = material.with_structure(relaxed).knowing(
            relaxed_with=calculator.model_dump(mode="json"),
            cell_is_relaxed=move != "ions",
            pressure_GPa=self.pressure_GPa,
            survey=found.gap.to_dict(),
            reference=_reference(found, reduction) if is_usual else None,
            calculated=in_given_cell(outcome, reduction),
            secants=_secants(outcome, reduction),
            pulay_GPa=found.pulay_GPa,
            shared_mesh=found.mesh,
        )
        may_be_raised = moves_cell and without_magnetostriction(relaxed) is None
        if may_be_raised and (was := group_symbol(start)) != (now := group_symbol(relaxed)):
            material = material.knowing(started_as=was).noted(
                f"{start.formula} started as {was}, and was made {now}: that meets the same tolerances."
            )
        output = _output(relaxed, found, goal, reduction)
        if move == "plane":
            output |= {
                "lattice_A": plane_constants(relaxed),
                "volume_per_atom_A3": None,
                "pressure_GPa": None,
            }
        material, averaged = with_parent_lattice(material, relaxed)
        return material.warned(*self._warnings(start, found)), output | averaged

    def _in_highest_symmetry(
        self, calculator: Calculator, start: Structure, goal: Goal
    ) -> Calculating[tuple[Reduction, Relaxed]]:
        while True:  # it ends, as each round has more symmetry
            reduction = self._reduce(start)
            found = yield from relax_primitive(calculator, reduction.primitive, goal, self.mesh_pressure_GPa)
            _check_survived(reduction.expand(found.outcome.structure), goal)
            if goal.move != "cell" or start.fixed is not None or fits_one_cell(calculator):
                return reduction, found
            higher = yield from more_symmetric(found, reduction.primitive, goal)
            if higher is None:
                return reduction, found
            start = reduction.expand(higher)

    @classmethod
    @override
    def summary(cls, output: Values) -> dict[str, Any]:
        total = {"energy_eV": output["energy_eV"]} if output.get("dimensions") == 0 else {}
        # Under pressure it is the enthalpy that tells which phase is stable.
        is_pressed = output["enthalpy_per_atom_eV"] != output["energy_per_atom_eV"]
        total |= {"enthalpy_per_atom_eV": output["enthalpy_per_atom_eV"]} if is_pressed else {}
        return with_parent_in_place(total | super().summary(output) | shape_summary(output), output)

    @classmethod
    @override
    def methods_text(cls, outputs: list[Values]) -> str:
        def limit(key: str, left: str) -> str:
            """Release 0.1 kept only what was left, which is within the limit."""
            return f"{max(max(output.get(key) or output[left] or 0 for output in outputs), 1e-5):.2g}"

        with_cell = [output for output in outputs if output["residual_stress_GPa"] is not None]
        force = limit("force_limit_eV_A", "max_force_eV_A")
        text = f"Structures were relaxed until forces were at most {force} eV/Å"
        if not with_cell:
            return f"{text}, in fixed cells."
        pressures = listed(round(output["pressure_GPa"] or 0, 1) + 0.0 for output in with_cell)
        stress = limit("stress_limit_GPa", "residual_stress_GPa")
        text += f" and residual stresses at most {stress} GPa, at {pressures} GPa."
        if any(output.get("pulay_stress_GPa") for output in outputs):
            text += " The Pulay stress was measured from the energy at a second volume, and removed."
        return text

    def _moves_cell(self, structure: Structure) -> bool:
        """Whether the whole cell relaxes. The box around a molecule does not, nor a layer's vacuum."""
        return self.cell is True and periodic_dimensions(structure) > 0 and not is_free_standing(structure)

    def _is_in_plane(self, structure: Structure) -> bool:
        return self.cell == "plane" or (self.cell and is_free_standing(structure))

    def _reduce(self, structure: Structure) -> Reduction:
        if self._is_in_plane(structure):
            return reduce_layer(structure)
        return reduce_cell(structure) if structure.fixed is None else unreduced(structure)

    def _warnings(self, start: Structure, found: Relaxed) -> list[str]:
        moves_cell, outcome = self._moves_cell(start), found.true_outcome
        warnings = [found.doubt] if found.doubt else []
        if found.pulay_GPa and abs(found.pulay_GPa) > 0.03 * guess_modulus(outcome.structure):
            warnings.append(
                f"The stress is {found.pulay_GPa:+.2f} GPa off −dE/dV (Pulay stress). The volume is "
                "corrected for that, but so much means that the cutoff is too low."
            )
        if start.fixed is not None:
            warnings.append(
                f"{start.fixed.any(axis=1).sum()} atoms were held, as the structure's constraints ask"
                + (", at their fractional coordinates." if moves_cell else ".")
            )
        if self.max_stress_GPa and moves_cell and (left := outcome.stress_beyond(self.pressure_GPa)) > 0.1:
            warnings.append(f"The relaxation left a stress of {left:.2f} GPa.")
        return warnings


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
        "max_force_eV_A": force,
        "residual_stress_GPa": stress if goal.move == "cell" else None,
        "force_limit_eV_A": goal.max_force_eV_A,
        "stress_limit_GPa": goal.max_stress_GPa if goal.move == "cell" else None,
        "pulay_stress_GPa": found.pulay_GPa,
        **electrons_of(outcome, reduction),
        "method": found.method,
    }
