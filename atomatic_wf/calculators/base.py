"""What tasks know about a calculator.

A Calculator holds the user's settings. For one crystal it resolves them to a *method*: plain data with
everything that decides the result (versions, checksums, mesh), and no paths. Structure, method and Goal
are all that a calculation is given, so together they are its key for reuse.
"""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.structures.value import Structure

GPA_PER_EV_A3 = 160.21766208

Method = dict[str, Any]
Purpose = Literal[
    "standard",
    "supercell",
    "defect",  # vacancies and surfaces, whose states may lie in the gap
]


@dataclass(frozen=True)
class Goal:
    """What may move, and when it has arrived. `shape` is the ions and the cell at fixed volume."""

    move: Literal["nothing", "ions", "shape", "cell"] = "nothing"
    pressure_GPa: float = 0.0
    max_force_eV_A: float = 0.0
    max_stress_GPa: float = 0.0
    max_steps: int = 0
    # A rough [volume in Å³, pressure in GPa] of the same cell, which saves a step of the volume search.
    hint: list[float] | None = None

    def leftover(self, outcome: "Outcome") -> tuple[float, float]:
        """The largest force and stress that this goal asks to be zero."""
        force = float(np.linalg.norm(outcome.forces, axis=1).max()) if self.move != "nothing" else 0.0
        if self.move in ("nothing", "ions"):
            return force, 0.0
        return force, outcome.stress_beyond(self.pressure_GPa if self.move == "cell" else outcome.pressure)

    def is_met(self, outcome: "Outcome") -> bool:
        force, stress = self.leftover(outcome)
        return force <= self.max_force_eV_A and stress <= self.max_stress_GPa

    def missed(self, outcome: "Outcome", steps: int) -> CalculationError:
        force, stress = self.leftover(outcome)
        return CalculationError(
            f"The relaxation did not converge in {steps} steps: force {force:.2g} eV/Å (limit "
            f"{self.max_force_eV_A:g}) and stress {stress:.2g} GPa (limit {self.max_stress_GPa:g}) are left. "
            "Raise max_steps, or start from a better structure."
        )


@dataclass
class Outcome:
    """One finished calculation. Stress is in Voigt order and GPa, tension positive; forces omit held axes."""

    structure: Structure
    energy: float
    forces: np.ndarray
    stress: np.ndarray
    gap: float | None = None  # 0 where bands touch; None for a metal, or where it was not looked for
    magmoms: np.ndarray | None = None
    total_magmom: float | None = None
    warnings: list[str] = field(default_factory=list)
    attempts: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not all(np.isfinite(values).all() for values in (self.energy, self.forces, self.stress)):
            raise CalculationError("The calculator returned an energy, force or stress that is not a number.")

    @property
    def pressure(self) -> float:
        return -float(np.mean(self.stress[:3]))

    def stress_beyond(self, pressure: float) -> float:
        return float(np.abs(self.stress + pressure * np.array([1, 1, 1, 0, 0, 0])).max())

    def to_dict(self) -> dict[str, Any]:
        return {
            "structure": self.structure.to_dict(),
            "energy_eV": float(self.energy),
            "forces_eV_A": self.forces.tolist(),
            "stress_GPa": self.stress.tolist(),
            "gap_eV": self.gap,
            "magmoms_muB": None if self.magmoms is None else self.magmoms.tolist(),
            "total_magmom_muB": self.total_magmom,
            "warnings": self.warnings,
            "attempts": self.attempts,
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Outcome":
        return cls(
            Structure.from_dict(data["structure"]),
            data["energy_eV"],
            np.array(data["forces_eV_A"], dtype=float),
            np.array(data["stress_GPa"], dtype=float),
            data["gap_eV"],
            None if data["magmoms_muB"] is None else np.array(data["magmoms_muB"], dtype=float),
            data["total_magmom_muB"],
            list(data["warnings"]),
            list(data["attempts"]),
        )


class Calculator(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: str

    note: ClassVar[str | None] = None  # said beside every result
    volume_step: ClassVar[float] = 0.02  # of an equation of state: wide enough to stand above the noise
    surveys: ClassVar[bool] = False  # has a survey method and a rough one
    stress_is_trusted: ClassVar[bool] = True  # else it is checked against dE/dV before use

    def check(self, structure: Structure) -> None:
        """Raise InputError for a structure outside this calculator's range."""

    def prepare(self, elements: set[str]) -> None:
        """Install what is missing, before a flow is submitted."""

    def describe(self, structure: Structure) -> dict[str, Any]:
        """What the settings come to for this structure, as far as is known before anything runs."""
        return {}

    @abstractmethod
    def method(self, structure: Structure, gap: float | None, purpose: Purpose = "standard") -> Method: ...

    def elastic_methods(self, structure: Structure, gap: float | None) -> list[Method]:
        """Ever finer methods, to be tried until two in a row give the same tensor; or just one."""
        return [self.method(structure, gap)]

    def feels_fermi_surface(self, structure: Structure, gap: float | None) -> bool:
        """Whether the elastic constants may need a far denser mesh than the volume does."""
        return False

    def survey_method(self, structure: Structure) -> Method | None:
        """A cheap first calculation that finds the gap, where `method` depends on it."""
        return None

    def rough_method(self, method: Method) -> Method | None:
        """A several times cheaper method that is good for predictions, if there is one."""
        return None

    def refined(self, structure: Structure, gap: float | None, knob: str) -> "Calculator":
        """These settings one notch finer in the `mesh` or the `cutoff`."""
        raise InputError(f"{self.name} has no mesh or cutoff to converge; converge is for espresso.")

    def for_reference(self, compound: Structure, reference: Structure) -> "Calculator":
        """Settings for an element whose energy may be subtracted from the compound's, or InputError."""
        return self

    @abstractmethod
    def tolerances(self) -> tuple[float, float]:
        """The force (eV/Å) and stress (GPa) below which a structure counts as relaxed."""

    def strain(self, gap: float | None) -> float:
        """A strain that stands well above this calculator's noise."""
        return 0.005

    @abstractmethod
    def core_seconds(self, structure: Structure, n_operations: int, n_cells: int = 1) -> float:
        """The order of magnitude of one single point, on n_cells copies with that much symmetry left."""

    def scheduling(self, structure: Structure, method: Method) -> dict[str, Any]:
        """Job metadata for the engine: `max_cores` and `expensive`."""
        return {}

    @classmethod
    @abstractmethod
    def compute(cls, structure: Structure, method: Method, goal: Goal) -> Outcome:
        """Meet the goal, or raise CalculationError."""
