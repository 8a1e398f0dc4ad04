"""What one step hands to the next, and its form as a job's output."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum, auto
from typing import Any

import numpy as np

from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.plain import plain
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.stored import HANDED_ON

# The structure of a result that is only a number. It is told by its identity, and never stored.
NO_ATOMS = Structure(np.array([1]), np.zeros((1, 3)), np.eye(3))


class Change(Enum):
    """What can happen to a material between two calculations."""

    POSITIONS = auto()  # its atoms or its cell moved a little, as in a relaxation
    CELL = auto()  # it is the same crystal in another cell, such as a supercell
    CRYSTAL = auto()  # its atoms were edited, so that it is another crystal
    SYMMETRY = auto()  # it was pushed along an unstable mode
    HEATING = auto()  # it went through molecular dynamics
    PRESSURE = auto()  # it is to be relaxed at another pressure
    CALCULATOR = auto()  # another calculator, or other settings, take over


def _outlives_all(*, but: tuple[Change, ...] = ()) -> dict[str, set[Change]]:
    return {"outlives": set(Change) - set(but)}


_OUTLIVES_NOTHING = _outlives_all(but=tuple(Change))


_UNDO_RELAXATION = (Change.CRYSTAL, Change.HEATING, Change.PRESSURE)


@dataclass(frozen=True)
class Context:
    """What earlier steps found out. Part of the stored format: fields may be added, never changed.

    Each fact says which changes it outlives. After any other it goes back to its default.
    """

    # The settings of the last step that calculated, and what a converge step made of them.
    calculator: dict[str, Any] | None = field(default=None, metadata=_outlives_all())
    converged: dict[str, Any] | None = field(
        default=None, metadata=_outlives_all(but=(Change.CRYSTAL, Change.CALCULATOR))
    )
    # The settings of the last relaxation, whether it moved the cell, and its pressure.
    relaxed_with: dict[str, Any] | None = field(default=None, metadata=_outlives_all(but=_UNDO_RELAXATION))
    cell_is_relaxed: bool = field(default=False, metadata=_outlives_all(but=_UNDO_RELAXATION))
    pressure_GPa: float = field(default=0.0, metadata=_outlives_all())
    # The stored `Gap`.
    survey: dict[str, Any] | None = field(
        default=None, metadata=_outlives_all(but=(Change.CRYSTAL, Change.HEATING, Change.CALCULATOR))
    )
    # These three hold for exactly this structure: the method, stress and energy of its relaxation; its
    # energy_eV, forces_eV_A and stress_GPa; and what its relaxation learned of the curvature.
    reference: dict[str, Any] | None = field(default=None, metadata=_OUTLIVES_NOTHING)
    calculated: dict[str, Any] | None = field(default=None, metadata=_OUTLIVES_NOTHING)
    secants: list[Any] | None = field(default=None, metadata=_OUTLIVES_NOTHING)
    # By how much the calculator's pressure exceeds −dE/dV.
    pulay_GPa: float | None = field(default=None, metadata=_outlives_all(but=(Change.CALCULATOR,)))
    # The k-mesh that later steps keep for its primitive cell.
    shared_mesh: dict[str, Any] | None = field(
        default=None, metadata=_outlives_all(but=(Change.SYMMETRY, Change.HEATING, Change.CALCULATOR))
    )
    # Its space group before the relaxation, if that changed.
    started_as: str | None = field(default=None, metadata=_outlives_all(but=(Change.CELL, Change.CRYSTAL)))
    # The lattice of a random alloy. An edit that keeps it hands it on anew.
    parent_lattice: dict[str, Any] | None = field(
        default=None,
        metadata=_outlives_all(but=(Change.CELL, Change.CRYSTAL, Change.SYMMETRY, Change.HEATING)),
    )
    # Whether it was cut from a crystal, whose lattice it then keeps.
    is_cut_slab: bool | None = field(default=None, metadata=_outlives_all())
    # What was assumed while running.
    notes: list[str] | None = field(default=None, metadata=_outlives_all())

    def after(self, change: Change) -> "Context":
        """Return the facts that outlive this change."""
        lasting = [fact.name for fact in fields(self) if change in fact.metadata["outlives"]]
        return Context(**{name: getattr(self, name) for name in lasting})


@dataclass(frozen=True)
class Material:
    """A structure, with the calculator of the step at hand and what earlier steps found out about it."""

    structure: Structure
    context: Context = field(default_factory=Context)
    warnings: tuple[str, ...] = ()

    @property
    def calculator(self) -> Calculator:
        """The calculator of the step at hand, with the settings that a converge step found."""
        settings = self.context.converged or self.context.calculator
        assert settings is not None, "only steps that calculate have a calculator"
        return load_calculator(settings)

    @property
    def gap(self) -> Gap:
        """What is known of its band gap."""
        return Gap.from_dict(self.context.survey or {})

    def method(self, structure: Structure | None = None) -> Method:
        """Return the calculator's settings, resolved for this structure or for a related one."""
        return self.calculator.method(self.structure if structure is None else structure, self.gap)

    def using(self, settings: dict[str, Any]) -> "Material":
        """Return the material with a step's calculator. What another one found is forgotten."""
        if self.context.calculator and load_calculator(self.context.calculator) == load_calculator(settings):
            return self
        return self.after(Change.CALCULATOR).knowing(calculator=settings)

    def after(self, change: Change) -> "Material":
        """Return the material without the facts that this change makes untrue."""
        return replace(self, context=self.context.after(change))

    def knowing(self, **facts: Any) -> "Material":
        """Return the material with these facts in its context."""
        return replace(self, context=replace(self.context, **facts))

    def with_structure(self, structure: Structure, change: Change = Change.POSITIONS) -> "Material":
        """Return the material with other atoms, and only the facts that outlive that change."""
        return replace(self.after(change), structure=structure)

    def warned(self, *warnings: str) -> "Material":
        """Return the material with further warnings, which later steps inherit."""
        return replace(self, warnings=tuple(dict.fromkeys([*self.warnings, *warnings])))

    def noted(self, *notes: str) -> "Material":
        """Return the material with further notes on what was assumed."""
        return self.knowing(notes=list(dict.fromkeys([*(self.context.notes or []), *notes])) or None)

    def stress_left(self, stress: np.ndarray) -> float:
        """Return the largest component of a calculated stress that the pressure does not account for."""
        expected = self.context.pressure_GPa + (self.context.pulay_GPa or 0)
        return float(np.abs(stress + expected * np.array([1, 1, 1, 0, 0, 0])).max())

    def to_value(self, output: Mapping[str, Any]) -> dict[str, Any]:
        """Return what a step's job stores: the task's output, with the material beside it."""
        context = {key: value for key, value in vars(self.context).items() if value is not None}
        handed_on = (self.structure.to_dict(), list(self.warnings), context)
        value = {**output, **dict(zip(HANDED_ON, handed_on, strict=True))}
        if self.structure is NO_ATOMS:
            del value["structure"]
        return value

    @classmethod
    def from_value(cls, value: dict[str, Any]) -> "Material":
        """Read the material out of what a step's job stored."""
        structure = Structure.from_dict(value["structure"]) if "structure" in value else NO_ATOMS
        return cls(structure, Context(**plain(value.get("context", {}))), tuple(value["warnings"]))
