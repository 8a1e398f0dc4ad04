"""What tasks know about a calculator.

A Calculator holds the user's settings. For one structure it resolves them to a *method*: plain data with
everything that decides the result (versions, checksums, mesh), and no paths. Structure, method and goal
are all that a calculation is given, so together they are its key for reuse.
"""

import re
from abc import abstractmethod
from collections.abc import Callable, Collection
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict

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
    state: Literal["ok", "absent", "broken"]
    detail: str


class Calculator(BaseModel):
    """The docstring of a subclass, and the descriptions of its fields, are its help text."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: str

    phrases: ClassVar[str] = ""  # a pattern for what people call it, besides its name
    note: ClassVar[str | None] = None  # said beside a result whose error was not measured
    phase_doubt: ClassVar[str | None] = None  # a warning for any energy difference of phases or compositions
    goals: ClassVar[tuple[type[BaseGoal], ...]] = (Goal,)  # the kinds that it meets
    knowledge: ClassVar[frozenset[Knowledge]] = frozenset()
    elements: ClassVar[Collection[str] | None] = None  # None for all
    volume_step: ClassVar[float] = 0.02  # of an equation of state: wide enough to stand above the noise
    is_self_consistent: ClassVar[bool] = False  # so costly and noisy, with a survey method and a rough one
    stress_is_trusted: ClassVar[bool] = True  # else it is checked against dE/dV before use
    knobs: ClassVar[dict[str, tuple[str, ...]]] = {}  # what `refined` turns, with its keys in `resolution`
    least_volume_ratio: ClassVar[float | None] = None  # the compression down to which it was seen to hold
    shift_source: ClassVar[str] = "a correction"  # of `reference_shifts`, to end "shifted by …"
    mesh_advice: ClassVar[str] = ""  # how a user asks for a denser mesh

    # What it can do

    def meets(self, goal: type[BaseGoal]) -> bool:
        return issubclass(goal, self.goals)

    def knows(self, what: Knowledge) -> bool:
        return what in self.knowledge

    def takes_moments(self) -> bool:
        """Tell whether the magnetic order changes its results, with these settings."""
        return self.knows("moments")

    def open_settings(self) -> set[str]:
        """Return those of `dispersion` and `hubbard_U_eV` that the planner may fill in if none is given."""
        return set()

    def check(self, structure: Structure) -> None:
        """Raise InputError for a structure outside this calculator's range."""
        served = self.served_elements()
        if served is not None and (outside := [e for e in structure.elements if e not in served]):
            only = f": it serves only {', '.join(served)}" if len(served) < 20 else ""
            raise InputError(
                f"{self.title()} cannot describe {', '.join(outside)}{only}. Use another calculator, such "
                "as espresso (DFT)."
            )
        if structure.charge and not self.knows("charge"):
            raise InputError(f"{self.title()} knows nothing of charge. Use DFT, or leave charge_e out.")

    def with_files(self, read: Callable[[str], bytes | None]) -> Self:
        """With what it needs of the files that its settings name. `read` gives None for a missing one."""
        return self

    def files(self) -> dict[str, bytes]:
        """By name, the files that its calculations read, for the flow's record."""
        return {}

    def restore_files(self, stored_file: Callable[[str], bytes | None]) -> None:
        """Get those back for settings that were stored. `stored_file` finds a flow's file by its SHA-256."""

    def check_other_cells(self) -> None:
        """Raise InputError if a setting fits only the primitive cell, and no supercell or slab."""

    def fits_one_cell(self) -> bool:
        """Whether a setting, such as a total charge, would mean something else in a smaller cell."""
        return False

    def lack_of_forces(self, elements: Collection[str]) -> str | None:
        """Say why these settings give only energies. Their methods then hold `has_forces: False`."""
        return None

    def obstacle(self, goal: type[BaseGoal], structure: Structure) -> str | None:
        """Why these settings, or this installation, cannot meet a kind of goal that it has."""
        return None

    def gap_remarks(self, structure: Structure, has_gap: bool) -> tuple[list[str], list[str]]:
        """Warnings and notes on how far its bands can be trusted."""
        return [], []

    def doubts(self, structure: Structure) -> list[str]:
        """Warnings for a structure that it takes, but was not made for."""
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
        if not self.knows("dispersion") and (parts := loosely_bound_parts(structure)):
            doubts.append(
                f"The {parts} of {structure.formula} are held together by dispersion, which is left out. "
                "Their spacing may be 20 % too long, and what depends on it is wrong. DFT and SevenNet take "
                "dispersion: d3bj."
            )
        return doubts

    @classmethod
    def doubt_between(cls, formulas: list[str]) -> str | None:
        """Return `phase_doubt`, unless a solute is among them: it was measured for whole phases."""
        return cls.phase_doubt if cls.phase_doubt and not any(map(_is_dilute, formulas)) else None

    def served_elements(self) -> Collection[str] | None:
        return self.elements

    # What it says of itself

    def title(self) -> str:
        return f"The calculator {self.name}"

    def describe(self, structure: Structure) -> dict[str, Any]:
        """What the settings come to for this structure, as far as is known before anything runs."""
        return {}

    @abstractmethod
    def diagnose(self) -> Diagnosis:
        """For `atomatic doctor`. It installs nothing."""

    @classmethod
    def methods_text(cls, methods: list[Method]) -> str:
        """Its sentences in a report, from the methods that were used."""
        return (
            f"Energies and forces came from {values_of(methods, 'calculator')} "
            f"({values_of(methods, 'version')})."
        )

    @classmethod
    def energy_scale(cls, method: Method) -> dict[str, Any]:
        """The part of a method that sets the zero of energy. Total energies compare only if it is equal."""
        return method

    # Its methods

    @abstractmethod
    def method(self, structure: Structure, gap: Gap, purpose: Purpose = "standard") -> Method: ...

    def only_method(self) -> Method | None:
        """Its method, if that is the same for every structure and holds all that decides a step."""
        return None

    def elastic_methods(self, structure: Structure, gap: Gap) -> list[Method]:
        """Ever finer methods, to be tried until two in a row give the same tensor; or just one."""
        return [self.method(structure, gap)]

    def response_methods(self, structure: Structure, gap: Gap) -> list[Method]:
        """Likewise, for the response to a field."""
        return [self.method(structure, gap)]

    def slab_methods(self, slab: Structure, bulk: Structure, gap: Gap) -> tuple[Method, Method]:
        """For a slab, and for the bulk cell that it is cut from, such that their errors cancel."""
        return self.method(slab, gap, "defect"), self.method(bulk, gap, "defect")

    def dipole_corrected(self, method: Method) -> Method:
        """For a slab with unlike faces, which lies in the middle of its cell along z."""
        return method

    def feels_fermi_surface(self, structure: Structure, gap: Gap) -> bool:
        """Whether the elastic constants may need a far denser mesh than the volume does."""
        return False

    def has_pulay_stress(self, structure: Structure) -> bool:
        """Whether its stress may differ from the slope of its energy, as with a finite basis."""
        return False

    def survey_method(self, structure: Structure) -> Method | None:
        """A cheap first calculation that finds the gap, where `method` depends on it."""
        return None

    def rough_method(self, method: Method) -> Method | None:
        """A several times cheaper method that is good for predictions, if there is one."""
        return None

    def refined(self, structure: Structure, gap: Gap, knob: str) -> "Calculator":
        """These settings one notch finer in one of its `knobs`."""
        raise NotImplementedError

    def resolution(self, method: Method) -> dict[str, Any]:
        """Where the knobs stand in a method."""
        return {}

    def sampling(self, method: Method) -> dict[str, Any]:
        """What an output says of how a method samples reciprocal space."""
        return {"kpoints": method.get("kpoints")}

    def mesh_of(self, method: Method) -> list[int]:
        """The number of wave vectors along each axis."""
        return method.get("kpoints") or [1, 1, 1]

    def for_reference(self, compound: Structure, reference: Structure) -> "Calculator":
        """Settings for an element whose energy may be subtracted from the compound's, or InputError."""
        return self

    def alike(self, structures: list[Structure]) -> "list[Calculator]":
        """Settings for each, under which their energies compare; or InputError."""
        return [self] * len(structures)

    def reference_doubts(self) -> list[str]:
        """Warnings for energies of pure elements that were computed with a compound's settings."""
        return []

    def reference_shifts(self, compound: Structure) -> dict[str, float]:
        """By element: the eV to add to its energy per atom, to bring it onto this compound's scale."""
        return {}

    def for_metallic(self, elements: Collection[str]) -> "Calculator":
        """Settings for a phase in which these elements are no ions, though compared compounds are shifted."""
        return self

    def tolerances(self) -> tuple[float, float]:
        """The force (eV/Å) and stress (GPa) below which a structure counts as relaxed."""
        return 1e-3, 0.01

    def strain(self, gap: Gap) -> float:
        """A strain that stands well above this calculator's noise."""
        return 0.005

    # Running it

    def prepare(self, elements: set[str]) -> None:
        """Install what is missing, before a flow is submitted."""

    def core_seconds(self, structure: Structure, n_operations: int, n_cells: int = 1) -> float:
        """The rough cost of one single point, on n_cells copies with that much symmetry left."""
        return 0.05 * len(structure) * n_cells

    def scheduling(self, structure: Structure, method: Method) -> dict[str, Any]:
        """Job metadata for the engine: `max_cores`, `memory_MB` and `expensive`."""
        return {}

    @classmethod
    @abstractmethod
    def compute(cls, structure: Structure, method: Method, goal: Any) -> GoalResult:
        """Meet a goal of one of its kinds, or raise CalculationError."""


def _is_dilute(formula: str) -> bool:
    counts = [float(count or 1) for count in re.findall(r"[A-Z][a-z]?([\d.]*)", formula)]
    return len(counts) > 1 and max(counts) >= 0.9 * sum(counts)


def _has_unusual_moments(structure: Structure) -> bool:
    """ASE gives Fe, Co and Ni the moments of their ground states, which any potential was fitted to."""
    if structure.magmoms is None or not structure.magmoms.any() or looks_like_known_order(structure):
        return False
    usual = _FERROMAGNETS.get(structure.formula)
    return usual is None or bool(abs(structure.magmoms - usual).max() > 0.05)
