"""One result that a document will give, as the planner sees it before it exists."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.documents.sources import Source
from atomatic_wf.workflow.documents.validation import Variant
from atomatic_wf.workflow.task import Workload

_SHOWN = ("step", "task", "formula", "calculator", "variant", "settings", "resolved", "pressure_GPa", "file")


@dataclass(frozen=True)
class PlannedInput:
    """A branch of another step, or a stored job, that a step names."""

    name: str  # as the document gives it
    label: str
    branch: "PlannedStep"
    goes_with: int | None = None  # for an operand of a selection, the place of its candidate


class Guess(NamedTuple):
    """The assumption, in a trial, that a choice falls on one of its candidates."""

    choice: "PlannedStep"
    option: int
    most_chosen: int


class Chosen(NamedTuple):
    """Where a branch that a step hands on is kept."""

    place: int  # in the list of that step's value
    candidate: "PlannedStep"


@dataclass(eq=False)
class PlannedStep:
    """A step on one material with one set of parameters. It also stands in for a result that exists."""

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
    given_warnings: tuple[str, ...] = ()  # those of them that its job cannot find by itself
    error: str | None = None  # why this material cannot take this step
    workload: Workload = field(default_factory=Workload)

    # What it starts from.
    parent: "PlannedStep | None" = None
    source: Source | None = None  # where there is no parent
    inputs: dict[str, list[PlannedInput]] = field(default_factory=dict)  # by parameter
    named_jobs: tuple[str, ...] = ()  # further stored jobs that it depends on

    # Handed down the branch: the atoms as far as they are known, and the calculators chosen so far.
    atoms: Structure | None = None  # None if it will fail
    parent_lattice: dict[str, Any] | None = None  # of a random alloy
    origin: Variant = field(default_factory=dict)  # what tells its material from others of that formula
    usual_order: str | None = None  # the magnetic order that it was given by default, in words
    last_calculator: Calculator | None = None
    document_calculator: Calculator | None = None
    calculator_note: str | None = None  # the one of its notes that is about the last calculator
    calculator_warning: str | None = None  # of its measured error in this step alone
    calculator_is_default: bool = False  # nobody named that one, so a later step may need another

    # Also handed down, so that like goes with like.
    ancestry: dict[str, int] = field(default_factory=dict)  # by step, the result that it comes from
    choices: dict[str, list[str]] = field(default_factory=dict)  # by step, the ranges that it narrowed
    guesses: tuple[Guess, ...] = ()

    # Of a step whose result decides what it hands on.
    most_chosen: int = 0
    candidates: "list[PlannedStep]" = field(default_factory=list)

    # Of a stand-in for a result.
    uuid: str | None = None  # of its job, within this flow
    value: dict[str, Any] | None = None  # what that job returned
    chosen: Chosen | None = None  # if it is one of the branches in that value

    is_undecided: bool = False  # a result that it had to be planned from is missing
    most_results: int | None = None  # if it stands for a whole step that is planned while the flow runs

    @property
    def calculator(self) -> str | None:
        """The name of its own calculator, if it calculates."""
        return self.settings["name"] if self.settings else None

    @property
    def all_warnings(self) -> list[str]:
        """Its warnings, and that of its calculator's measured error."""
        return list(filter(None, [*self.warnings, None if self.error else self.calculator_warning]))

    @property
    def file(self) -> str | None:
        """The file that a structure step reads."""
        return self.parameters.get("file") if self.task == "structure" else None

    @property
    def parent_job(self) -> str | None:
        """The stored job that it starts from, or stands in for."""
        return self.source.job_id if self.source else None

    @property
    def is_stored(self) -> bool:
        """Whether it only stands in for a stored job, and is no step of this flow."""
        return not self.step

    @property
    def input_steps(self) -> "list[PlannedStep]":
        """The branches that its parameters name."""
        return [given.branch for branches in self.inputs.values() for given in branches]

    @property
    def steps_before(self) -> "list[PlannedStep]":
        """Its parent, and then its inputs."""
        return [self.parent, *self.input_steps] if self.parent else self.input_steps

    def to_dict(self) -> dict[str, Any]:
        """Return what `--dry-run --json` prints, and the flow's record keeps."""
        labels = {}
        for name, branches in self.inputs.items():
            labels[name] = [given.label for given in branches]
        return {key: getattr(self, key) for key in (*_SHOWN, "parent_job", "error")} | {
            "parameters": {key: value for key, value in self.parameters.items() if key != "atoms"},
            "sha256": self.source.sha256 if self.source else None,
            "notes": list(self.notes),
            "warnings": self.all_warnings,
            "calculator_warning": self.calculator_warning,
            "calculator_note": self.calculator_note,
            "calculator_is_default": self.calculator_is_default,
            "inputs": labels,
            "n_calculations": self.workload.n_calculations,
            "core_seconds": self.workload.core_seconds,
            "most_results": self.most_results,
        }
