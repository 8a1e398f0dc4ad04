"""A plan: one step for each result that a document will give."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.documents.sources import Source
from atomatic_wf.workflow.documents.validation import Variant
from atomatic_wf.workflow.task import Workload

if TYPE_CHECKING:
    import jobflow

_COSTLY_SECONDS = 90


@dataclass(frozen=True)
class PlannedInput:
    name: str  # as the document gives it
    label: str
    branch: "PlannedStep"


@dataclass(eq=False)
class PlannedStep:
    step: str
    task: str
    parameters: dict[str, Any] = field(default_factory=dict)
    variant: Variant = field(default_factory=dict)
    formula: str | None = None
    settings: dict[str, Any] | None = None  # the calculator's
    resolved: dict[str, Any] = field(default_factory=dict)  # what those come to for this material
    pressure_GPa: float = 0.0
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # those that are known before it runs
    error: str | None = None  # why this material cannot take this step
    workload: Workload = field(default_factory=Workload)
    parent: "PlannedStep | None" = None
    source: Source | None = None  # where there is no parent
    inputs: dict[str, list[PlannedInput]] = field(default_factory=dict)  # by parameter
    named_jobs: tuple[str, ...] = ()  # the stored jobs of which its parameters take only the atoms
    # Handed down the branch: the atoms before any relaxation, and the calculators chosen so far.
    atoms: Structure | None = None
    parent_lattice: dict[str, Any] | None = None  # of a random alloy
    last_calculator: Calculator | None = None
    document_calculator: Calculator | None = None
    calculator_note: str | None = None  # the one of its notes that is about the last calculator
    calculator_warning: str | None = None  # of its measured error in this step alone
    calculator_is_default: bool = False  # nobody named that one, so a later step may need another

    @property
    def calculator(self) -> str | None:
        return self.settings["name"] if self.settings else None

    @property
    def all_warnings(self) -> list[str]:
        return list(filter(None, [*self.warnings, None if self.error else self.calculator_warning]))

    @property
    def file(self) -> str | None:
        return self.parameters.get("file") if self.task == "structure" else None

    @property
    def parent_job(self) -> str | None:
        return self.source.job_id if self.source else None

    @property
    def is_stored(self) -> bool:
        """Whether it only stands in for a stored job, and is no step of this flow."""
        return not self.step

    @property
    def input_steps(self) -> "list[PlannedStep]":
        return [given.branch for branches in self.inputs.values() for given in branches]

    def to_dict(self) -> dict[str, Any]:
        keys = "step task formula calculator variant settings resolved pressure_GPa file parent_job error"
        return {key: getattr(self, key) for key in keys.split()} | {
            "parameters": {key: value for key, value in self.parameters.items() if key != "atoms"},
            "sha256": self.source.sha256 if self.source else None,
            "notes": list(self.notes),
            "warnings": self.all_warnings,
            "calculator_warning": self.calculator_warning,
            "calculator_note": self.calculator_note,
            "calculator_is_default": self.calculator_is_default,
            "inputs": {name: [given.label for given in branches] for name, branches in self.inputs.items()},
            "n_calculations": self.workload.n_calculations,
            "core_seconds": self.workload.core_seconds,
        }


@dataclass
class Plan:
    """What a document would run, as `Project.plan` gives it."""

    name: str
    document: dict[str, Any]
    steps: list[PlannedStep]  # in document order
    files: dict[str, bytes]

    @property
    def n_calculations(self) -> int:
        return sum(step.workload.n_calculations for step in self.steps)

    @property
    def core_hours(self) -> float:
        """An estimate, with nothing reused."""
        return sum(step.workload.core_seconds for step in self.steps) / 3600

    @property
    def disk_GB(self) -> float:
        """An estimate of what its trajectories add to the project."""
        return sum(step.workload.disk_bytes for step in self.steps) / 1e9

    def cost_notice(self, how_to_be_quick: str) -> str | None:
        """Say why a method was chosen and what it will cost, if nobody named it and that is much."""
        chosen = [step for step in self.steps if step.settings and step.calculator_is_default]
        seconds = sum(step.workload.core_seconds for step in chosen)
        if seconds < _COSTLY_SECONDS:
            return None
        costliest = max(chosen, key=lambda step: step.workload.core_seconds)
        cost = f"{seconds / 60:.0f} core-minutes" if seconds < 7200 else f"{seconds / 3600:.0f} core-hours"
        sentences = [costliest.calculator_note, f"With nothing to reuse, this takes roughly {cost}."]
        if (costliest.settings or {}).get("protocol") == "balanced":
            sentences.append(f"For a rough answer at a small part of that, {how_to_be_quick}.")
        return " ".join(filter(None, sentences))

    def prepare_calculators(self) -> None:
        """Install what is missing now, while somebody can see the progress and the errors."""
        needed: dict[str, tuple[Calculator, set[str]]] = {}
        for step in self.steps:
            if step.settings and step.atoms and step.last_calculator:
                elements = needed.setdefault(str(step.settings), (step.last_calculator, set()))[1]
                elements.update(e for s in (step, *step.input_steps) if s.atoms for e in s.atoms.elements)
        for calculator, elements in needed.values():
            calculator.prepare(elements)

    def to_jobflow(self) -> "jobflow.Flow":
        from atomatic_wf.workflow.planning.compile import compile_steps

        return compile_steps(self.steps, self.name)

    def to_dict(self) -> dict[str, Any]:
        steps = [step.to_dict() for step in self.steps]
        return {
            "name": self.name,
            "n_calculations": self.n_calculations,
            "core_hours": self.core_hours,
            "disk_GB": self.disk_GB,
            "steps": steps,
        }
