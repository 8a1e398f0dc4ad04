"""What every calculator has.

A Calculator holds the user's settings. For one structure it resolves them to a *method*: plain data with
everything that decides the result (versions, checksums, mesh), and no paths. Structure, method and goal
are all that a calculation is given, so together they are its key for reuse.

What only some calculators have is in `parts.py`, and what all DFT codes share is in `dft.py`.
"""

from abc import abstractmethod
from collections.abc import Collection
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from atomatic_wf.calculators.calibration import Calibration
from atomatic_wf.calculators.goals import BaseGoal, Gap, Goal, GoalResult
from atomatic_wf.errors import InputError
from atomatic_wf.prose import values_of
from atomatic_wf.structures.core.bonding import loosely_bound_parts
from atomatic_wf.structures.core.magnetic_orders import looks_like_known_order
from atomatic_wf.structures.core.value import Structure

Method = dict[str, Any]
Purpose = Literal[
    "standard",
    "supercell",
    "defect",  # vacancies and surfaces, whose states may lie in the gap
]
Knowledge = Literal["moments", "charge", "dispersion", "molecules", "free_atoms"]

_FERROMAGNETS = {"Fe": 2.3, "Co": 1.2, "Ni": 0.6}  # μB


class Diagnosis(NamedTuple):
    """Whether a calculator can run on this machine, with one line that says what was found."""

    state: Literal["ok", "absent", "broken"]
    detail: str


class Calculator(BaseModel):
    """The docstring of a subclass, and the descriptions of its fields, are its help text."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: str

    phrases: ClassVar[str] = ""  # a pattern for what people call it, besides its name
    note: ClassVar[str | None] = None  # said beside a result whose error was not measured
    goals: ClassVar[tuple[type[BaseGoal], ...]] = (Goal,)  # the kinds of calculation that it can do
    knowledge: ClassVar[frozenset[Knowledge]] = frozenset()
    elements: ClassVar[Collection[str] | None] = None  # None for all
    calibration: ClassVar[Calibration] = Calibration()

    # What it can do

    def knows(self, what: Knowledge) -> bool:
        """Tell whether it describes this. Override it where that depends on the settings."""
        return what in self.knowledge

    def served_elements(self) -> Collection[str] | None:
        """Return the elements that it takes. Override it where they depend on the settings."""
        return self.elements

    def check(self, structure: Structure) -> None:
        """Raise InputError for a structure outside this calculator's range."""
        served = self.served_elements()
        if served is not None and not set(structure.elements) <= set(served):
            outside = [element for element in structure.elements if element not in served]
            only = f": it serves only {', '.join(served)}" if len(served) < 20 else ""
            raise InputError(
                f"{self.title()} cannot describe {', '.join(outside)}{only}. Use another calculator, such "
                "as espresso (DFT), or mlip for a rough answer."
            )
        if structure.charge and not self.knows("charge"):
            raise InputError(f"{self.title()} knows nothing of charge. Use DFT, or leave charge_e out.")

    def doubts(self, structure: Structure) -> list[str]:
        """Return warnings for a structure that it takes, but was not made for."""
        doubts, title = [], self.title()
        if not structure.pbc.any() and not self.knows("molecules"):
            doubts.append(
                f"{title} was not made for molecules or free atoms, and knows nothing of their spin."
            )
        if structure.pbc.any() and not self.knows("moments") and _has_unusual_moments(structure):
            doubts.append(
                f"{title} ignores magnetic moments, so every magnetic order gives this same result. Use DFT "
                "to tell them apart."
            )
        parts = None if self.knows("dispersion") else loosely_bound_parts(structure)
        if parts:
            doubts.append(
                f"The {parts} of {structure.formula} are held together by dispersion, which is left out. "
                "Their spacing may be 20 % too long, and what depends on it is wrong. DFT and SevenNet take "
                "dispersion: d3bj."
            )
        return doubts

    # What it says of itself

    def title(self) -> str:
        """Return what messages call it, in a form that can start a sentence."""
        return f"The calculator {self.name}"

    def describe(self, structure: Structure) -> dict[str, Any]:
        """Return what the settings come to for this structure, as far as is known before anything runs."""
        return {}

    @abstractmethod
    def diagnose(self) -> Diagnosis:
        """Tell `atomatic doctor` whether it can run here, and install nothing."""

    @classmethod
    def methods_text(cls, methods: list[Method]) -> str:
        """Return its sentences in a report, from the methods that were used."""
        return (
            f"Energies and forces came from {values_of(methods, 'calculator')} "
            f"({values_of(methods, 'version')})."
        )

    # Running it

    def prepare(self, elements: set[str]) -> None:
        """Install what is missing, before a flow is submitted."""

    @abstractmethod
    def method(self, structure: Structure, gap: Gap, purpose: Purpose = "standard") -> Method:
        """Return all that decides a result for this structure, with its own name as `calculator`."""

    def tolerances(self) -> tuple[float, float]:
        """Return the force (eV/Å) and stress (GPa) below which a structure counts as relaxed."""
        return 1e-3, 0.01

    def core_seconds(self, structure: Structure, n_operations: int, n_cells: int = 1) -> float:
        """Estimate the cost of one single point, on n_cells copies with that much symmetry left."""
        return 0.05 * len(structure) * n_cells

    def scheduling(self, structure: Structure, method: Method) -> dict[str, Any]:
        """Return what the engine should know of the job: `max_cores`, `memory_MB` and `expensive`."""
        return {}

    @classmethod
    @abstractmethod
    def compute(cls, structure: Structure, method: Method, goal: Any) -> GoalResult:
        """Meet a goal of one of its kinds, or raise CalculationError."""


def _has_unusual_moments(structure: Structure) -> bool:
    """ASE gives Fe, Co and Ni the moments of their ground states, which any potential was fitted to."""
    if structure.magmoms is None or not structure.magmoms.any() or looks_like_known_order(structure):
        return False
    usual = _FERROMAGNETS.get(structure.formula)
    return usual is None or bool(abs(structure.magmoms - usual).max() > 0.05)
