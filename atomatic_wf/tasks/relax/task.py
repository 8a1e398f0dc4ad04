"""The task `relax`: its parameters and its checks. The work is done in physics/relaxing/."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator
from typing_extensions import TypeAliasType, override

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dft import is_dft
from atomatic_wf.errors import InputError
from atomatic_wf.physics import magnetic_search
from atomatic_wf.physics.description import shape_summary
from atomatic_wf.physics.parent_lattice import (
    with_parent_in_place,
)
from atomatic_wf.physics.relaxing.free_axes import Axis, axis_numbers, check_axes
from atomatic_wf.physics.relaxing.relaxation import Relaxation, RelaxOutput
from atomatic_wf.prose import listed
from atomatic_wf.structures.core.flat import is_layer, reduce_layer
from atomatic_wf.structures.core.near_symmetry import higher_symmetries
from atomatic_wf.structures.core.shapes import periodic_dimensions, require_bulk, require_dimensions
from atomatic_wf.structures.core.value import Imported, Structure
from atomatic_wf.tasks.relax import error_bars
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.task import (
    ANY_SHAPE,
    Calculating,
    Values,
    Workload,
)
from atomatic_wf.workflow.task_parts import ChecksCalculator, RelaxingTask, SearchesOrders
from atomatic_wf.workflow.uncertainty.part import (
    COMMON_PARAMETERS,
    Aim,
    HasUncertainty,
    Knob,
)

# Under a name of its own the list is hidden from documents, so that `cell: [true, false]` is still a range.
_Axes = TypeAliasType("_Axes", Annotated[list[Axis], Field(min_length=1, max_length=3)])
_VOIGT = ("xx", "yy", "zz", "yz", "xz", "xy")


class Relax(RelaxingTask, ChecksCalculator, SearchesOrders, HasUncertainty):
    """Relax the cell and the ions, until both forces and stress are small. Symmetry is kept.

    It ends when the forces **and** the stress are within the
    [calculator's tolerances](../calculators.md#tolerances), and fails otherwise. The result comes back in
    your cell, frame and atom order. Of a molecule, also one in a periodic box, only the atoms move.

    A [layer](../structures.md#layers) is relaxed in its plane. That is the default up to 8 Å of thickness; a
    thicker slab, or one of metal, bare or covered, may stand for a surface, so it needs `cell: plane` or
    `cell: false`. A slab with fixed atoms, or one that the task `slab` has cut, keeps its lattice.

    With `cell: [c]` or `cell: [b, c]`, the cell changes its length along those axes alone, and nothing
    shears. They are the x, y and z of [`strain`](strain.md), and may be named so. The headline then gives the
    stresses that hold the others, as `stress_xx_GPa` and so on; for a layer, in N/m.

    One search serves every calculator. It moves only the coordinates that symmetry leaves free, by
    quasi-Newton steps that start from a model of springs, and hands what it learned of the curvature on to
    `eos` and `elastic`. So a saddle point such as bcc Cu stays one; `elastic` and `phonons` show that.

    A higher symmetry within 0.05 Å is taken, with a note, unless the way there leads uphill by more than the
    tolerances allow. A crystal that is truly distorted thus stays so.

    With DFT, a range of pressures shares the k-mesh of its highest, so that the energies lie on one curve.
    Under pressure, compare phases by the enthalpy, which then leads the headline.

    With DFT, a compound whose magnetic order is not known gets
    [a search of orders](../structures.md#magnetic-orders).

    A cell's error bars hold the stress that is left, and with DFT the step that a single point on a coarser
    mesh calls for. Those of energies leave out the cutoff, which belongs to their zero. Where DFT moves only
    ions there are none, unless you give a `tolerance`.

    ## Checks

    - With DFT, a single point at 4 % more volume measures the Pulay stress, by which the stress misses the
      slope of the energy. If that moves the volume by over 0.15 %, the cell is relaxed again without it. It
      is skipped for [elements that have next to none](../calculators.md#quantum-espresso).
    - A compression beyond the [calculator's limit](../calculators.md#limits) is a warning.
    - A structure that collapses or falls apart fails the step.
    - Fixed atoms are held, with a warning unless the slab was cut here.
    - A stress above 0.1 GPa that your own `max_stress_GPa` leaves is a warning.
    """

    pressure_GPa: float = Field(
        0.0, ge=-100, le=5000, description="Positive compresses; later steps inherit it"
    )
    cell: bool | Literal["plane"] | _Axes = Field(
        True, description="false moves only the ions; `plane` also a layer's lattice; [c] only that axis"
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
    aims = {
        r"lattice_A|[abc]_A": Aim(0.003, quantity="lattice"),
        r"volume_per_atom_A3|density_g_cm3": Aim(None, quantity="lattice", power=3),
        r"energy_eV|(energy|enthalpy)_per_atom_eV": Aim(),
        "magnetic_moment_per_atom_muB": Aim(small=1.0),
        r"stress_[xyz]{2}_GPa": Aim(),
    }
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

    @field_validator("cell", mode="before")
    @classmethod
    def _axes_as_list(cls, given: Any) -> Any:
        return [given] if given in ("a", "b", "c", "x", "y", "z") else given

    @model_validator(mode="after")
    def _check_pressure(self) -> "Relax":
        if self.pressure_GPa and self.cell is not True:
            raise ValueError("a pressure needs a cell that may change; drop pressure_GPa or cell.")
        return self

    @override
    def preview(self, structure: Structure) -> Imported:
        is_molecule, move = periodic_dimensions(structure) == 0, self._relaxation.move(structure)
        if self.pressure_GPa and is_molecule:
            raise InputError(
                f"{structure.formula} is a lone molecule, so no pressure acts on it. Leave that out."
            )
        if isinstance(self.cell, list):
            check_axes(structure, self.cell)
        elif move == "plane":
            require_dimensions(structure, (2,), "Relaxing in the plane")
            if self.pressure_GPa or structure.fixed is not None:
                raise InputError("A layer is relaxed in its plane with no pressure and no fixed atoms.")
        elif move == "cell":
            _require_free_cell(structure)
            if structure.fixed is None:  # later steps are planned for the symmetry that it will probably find
                return Imported(next(higher_symmetries(structure), structure))
        elif self.cell and is_molecule and structure.pbc.any():
            note = f"Vacuum surrounds {structure.formula}, so its atoms were relaxed and its box was kept."
            return Imported(structure, notes=[note])
        return Imported(structure)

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
        is_in_plane = self._relaxation.move(structure) in ("plane", "axes") and is_layer(structure)
        calculator.check(reduce_layer(structure).primitive if is_in_plane else structure)

    @override
    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        relaxing = self._relaxation.workload(structure, calculator)
        if not self.search_orders:
            return relaxing
        return relaxing + magnetic_search.workload(structure, calculator, self._relaxation)

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, Values]]:
        if self.search_orders and material.structure.magmoms is None:
            return magnetic_search.relaxed_in_lowest_order(material, self._relaxation)
        return self._relaxation.run(material)

    @override
    def seeks_evidence(self, structure: Structure, calculator: Calculator) -> bool:
        return is_dft(calculator) and self._relaxation.move(structure) != "ions"

    @override
    def knobs(self, material: Material, output: Values) -> list[Knob]:
        return [error_bars.limits_knob(output, self.numbers(output), material.structure, self._relaxation)]

    @override
    def sketch(self, material: Material, output: Values) -> Calculating[Values]:
        return error_bars.one_step_on(material, output, self._relaxation)

    @property
    def _relaxation(self) -> Relaxation:
        return Relaxation(**self.model_dump(exclude={"search_orders", *COMMON_PARAMETERS}))

    @classmethod
    @override
    def summary(cls, output: Values) -> dict[str, Any]:
        total = {"energy_eV": output["energy_eV"]} if output.get("dimensions") == 0 else {}
        # Under pressure it is the enthalpy that tells which phase is stable.
        if output["enthalpy_per_atom_eV"] != output["energy_per_atom_eV"]:
            total["enthalpy_per_atom_eV"] = output["enthalpy_per_atom_eV"]
        summary = total | _along_axes(output) | super().summary(output) | shape_summary(output)
        return with_parent_in_place(summary, output)

    @classmethod
    @override
    def methods_text(cls, outputs: list[Values]) -> str:
        with_cell = [output for output in outputs if output["residual_stress_GPa"] is not None]
        force = _loosest(outputs, "force_limit_eV_A", "max_force_eV_A")
        text = f"Structures were relaxed until forces were at most {force} eV/Å"
        if not with_cell:
            return f"{text}, in fixed cells."
        whole = [output for output in with_cell if "length_changes_percent" not in output]
        pressures = listed(round(output["pressure_GPa"] or 0, 1) + 0.0 for output in whole or with_cell)
        stress = _loosest(outputs, "stress_limit_GPa", "residual_stress_GPa")
        text += f" and residual stresses at most {stress} GPa" + (f", at {pressures} GPa." if whole else ".")
        if len(whole) < len(with_cell):
            free = listed(axis for output in with_cell for axis in output.get("length_changes_percent", {}))
            text += f" Cells with held axes were free only along {free}."
        if any(output.get("pulay_stress_GPa") for output in outputs):
            text += " The Pulay stress was measured from the energy at a second volume, and removed."
        return text


def _along_axes(output: Values) -> dict[str, float]:
    """Return the stresses that hold a cell with some free axes, and how those changed."""
    changes = output.get("length_changes_percent")
    if not changes:
        return {}
    unit = "N_m" if "stress_N_m" in output else "GPa"
    stress, shown = output[f"stress_{unit}"], {}
    for index, name in enumerate(_VOIGT if stress is not None else ()):
        is_held_axis = index < 3 and index not in axis_numbers(changes)
        if unit == "N_m":  # a layer has no stress across its plane
            is_held_axis = is_held_axis and abs(output["plane_normal"][index]) < 0.5
        if is_held_axis or (index >= 3 and abs(stress[index]) > 0.01):
            shown[f"stress_{name}_{unit}"] = float(stress[index])
    return shown | {f"{axis}_change_percent": change for axis, change in changes.items()}


def _require_free_cell(structure: Structure) -> None:
    try:
        require_bulk(structure, "Relaxing the cell")
    except InputError as error:
        as_layer = ", or cell: plane for a layer's lattice too" if is_layer(structure) else ""
        raise InputError(f"{error} To move only the ions, give relax cell: false{as_layer}.") from None


def _loosest(outputs: list[Values], limit: str, left: str) -> str:
    """Return the largest tolerance. For a result that stored none, what was left stands in for it."""
    limits = [output.get(limit) or output[left] or 0 for output in outputs]
    return f"{max(*limits, 1e-5):.2g}"
