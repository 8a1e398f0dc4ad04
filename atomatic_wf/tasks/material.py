"""What one step hands to the next, and its form as a job's output."""

from dataclasses import dataclass, field, replace
from typing import Any

from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.base import Calculator
from atomatic_wf.plain import plain
from atomatic_wf.structures.value import Structure
from atomatic_wf.tasks import HANDED_ON


@dataclass(frozen=True)
class Context:
    """What earlier steps found out. Part of the stored format: fields may be added, never changed."""

    calculator: dict[str, Any] | None = None  # the settings of the last step that calculated
    converged: dict[str, Any] | None = None  # what a converge step made of those settings
    relaxed_with: dict[str, Any] | None = None
    cell_is_relaxed: bool = False
    pressure_GPa: float = 0.0
    survey: dict[str, Any] | None = None  # {"gap_eV": …}, as found with `calculator`
    reference: dict[str, Any] | None = None  # method, stress and energy of exactly this relaxed structure


@dataclass(frozen=True)
class Material:
    structure: Structure
    context: Context = field(default_factory=Context)
    warnings: tuple[str, ...] = ()

    @property
    def calculator(self) -> Calculator:
        settings = self.context.converged or self.context.calculator
        assert settings is not None, "only steps that calculate have a calculator"
        return load_calculator(settings)

    @property
    def gap(self) -> float | None:
        return (self.context.survey or {}).get("gap_eV")

    def using(self, settings: dict[str, Any]) -> "Material":
        if self.context.calculator and load_calculator(self.context.calculator) == load_calculator(settings):
            return self
        return self.knowing(calculator=settings, converged=None, survey=None, reference=None)

    def knowing(self, **facts: Any) -> "Material":
        return replace(self, context=replace(self.context, **facts))

    def with_structure(self, structure: Structure) -> "Material":
        return replace(self.knowing(reference=None), structure=structure)

    def warned(self, *warnings: str) -> "Material":
        return replace(self, warnings=tuple(dict.fromkeys([*self.warnings, *warnings])))

    def to_value(self, output: dict[str, Any]) -> dict[str, Any]:
        handed_on = (self.structure.to_dict(), list(self.warnings), vars(self.context).copy())
        return {**output, **dict(zip(HANDED_ON, handed_on, strict=True))}

    @classmethod
    def from_value(cls, value: dict[str, Any]) -> "Material":
        structure = Structure.from_dict(value["structure"])
        return cls(structure, Context(**plain(value.get("context", {}))), tuple(value["warnings"]))
