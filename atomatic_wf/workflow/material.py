"""What one step hands to the next, and its form as a job's output."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.plain import plain
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.stored import HANDED_ON


@dataclass(frozen=True)
class Context:
    """What earlier steps found out. Part of the stored format: fields may be added, never changed."""

    calculator: dict[str, Any] | None = None  # the settings of the last step that calculated
    converged: dict[str, Any] | None = None  # what a converge step made of those settings
    relaxed_with: dict[str, Any] | None = None
    cell_is_relaxed: bool = False
    pressure_GPa: float = 0.0
    survey: dict[str, Any] | None = None  # the stored `Gap`, as found with `calculator`
    reference: dict[str, Any] | None = None  # method, stress and energy of exactly this relaxed structure
    calculated: dict[str, Any] | None = None  # energy_eV, forces_eV_A and stress_GPa of exactly it
    secants: list[Any] | None = None  # what its relaxation learned of the curvature
    pulay_GPa: float | None = None  # by how much the calculator's pressure exceeds −dE/dV
    shared_mesh: dict[str, Any] | None = None  # the k-mesh that later steps keep for its primitive cell
    started_as: str | None = None  # its space group before the relaxation, if that changed
    parent_lattice: dict[str, Any] | None = None  # of a random alloy
    notes: list[str] | None = None  # what was assumed while running


@dataclass(frozen=True)
class Material:
    """A structure, with the calculator of the step at hand and what earlier steps found out about it."""

    structure: Structure
    context: Context = field(default_factory=Context)
    warnings: tuple[str, ...] = ()

    @property
    def calculator(self) -> Calculator:
        settings = self.context.converged or self.context.calculator
        assert settings is not None, "only steps that calculate have a calculator"
        return load_calculator(settings)

    @property
    def gap(self) -> Gap:
        return Gap.from_dict(self.context.survey or {})

    def method(self, structure: Structure | None = None) -> Method:
        """The calculator's settings, resolved for this structure or for a related one."""
        return self.calculator.method(self.structure if structure is None else structure, self.gap)

    def using(self, settings: dict[str, Any]) -> "Material":
        if self.context.calculator and load_calculator(self.context.calculator) == load_calculator(settings):
            return self
        forgotten = self.with_structure(self.structure).knowing(pulay_GPa=None, shared_mesh=None)
        return forgotten.knowing(calculator=settings, converged=None, survey=None)

    def knowing(self, **facts: Any) -> "Material":
        return replace(self, context=replace(self.context, **facts))

    def with_structure(self, structure: Structure) -> "Material":
        return replace(self.knowing(reference=None, calculated=None, secants=None), structure=structure)

    def warned(self, *warnings: str) -> "Material":
        return replace(self, warnings=tuple(dict.fromkeys([*self.warnings, *warnings])))

    def noted(self, *notes: str) -> "Material":
        return self.knowing(notes=list(dict.fromkeys([*(self.context.notes or []), *notes])) or None)

    def stress_left(self, stress: np.ndarray) -> float:
        """The largest component of a calculated stress that the pressure does not account for."""
        expected = self.context.pressure_GPa + (self.context.pulay_GPa or 0)
        return float(np.abs(stress + expected * np.array([1, 1, 1, 0, 0, 0])).max())

    def to_value(self, output: Mapping[str, Any]) -> dict[str, Any]:
        context = {key: value for key, value in vars(self.context).items() if value is not None}
        handed_on = (self.structure.to_dict(), list(self.warnings), context)
        return {**output, **dict(zip(HANDED_ON, handed_on, strict=True))}

    @classmethod
    def from_value(cls, value: dict[str, Any]) -> "Material":
        structure = Structure.from_dict(value["structure"])
        return cls(structure, Context(**plain(value.get("context", {}))), tuple(value["warnings"]))
