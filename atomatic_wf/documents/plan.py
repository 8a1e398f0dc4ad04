"""Expand a document to one planned step for each result, and find its faults before anything runs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from atomatic_wf.calculators import calculator_class, default_name, load_calculator
from atomatic_wf.calculators.base import Calculator
from atomatic_wf.documents.loading import checked
from atomatic_wf.documents.schema import Document, Step, located, parse_document
from atomatic_wf.documents.sources import Source, Sources, inline_atoms
from atomatic_wf.documents.validation import Variant, check_count
from atomatic_wf.errors import InputError, suggest
from atomatic_wf.limits import MAX_JOBS
from atomatic_wf.structures.value import Structure
from atomatic_wf.tasks.base import Task, Workload
from atomatic_wf.tasks.relax import Relax
from atomatic_wf.tasks.structure import ImportStructure

if TYPE_CHECKING:
    import jobflow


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
    error: str | None = None  # why this material cannot take this step
    workload: Workload = field(default_factory=Workload)
    parent: "PlannedStep | None" = None
    source: Source | None = None  # where there is no parent
    # Handed down the branch: the atoms before any relaxation, and the calculators chosen so far.
    atoms: Structure | None = None
    last_calculator: Calculator | None = None
    document_calculator: Calculator | None = None

    @property
    def calculator(self) -> str | None:
        return self.settings["name"] if self.settings else None

    @property
    def file(self) -> str | None:
        return self.parameters.get("file") if self.task == "structure" else None

    @property
    def parent_job(self) -> str | None:
        return self.source.job_id if self.source else None

    def to_dict(self) -> dict[str, Any]:
        keys = "step task formula calculator variant settings resolved pressure_GPa file parent_job error"
        return {key: getattr(self, key) for key in keys.split()} | {
            "parameters": {key: value for key, value in self.parameters.items() if key != "atoms"},
            "sha256": self.source.sha256 if self.source else None,
            "notes": list(self.notes),
            "n_calculations": self.workload.n_calculations,
        }


@dataclass
class Plan:
    name: str
    document: dict[str, Any]
    steps: list[PlannedStep]  # in document order
    files: dict[str, bytes]

    @property
    def n_calculations(self) -> int:
        return sum(step.workload.n_calculations for step in self.steps)

    @property
    def core_hours(self) -> float:
        """An order of magnitude, with nothing reused."""
        return sum(step.workload.core_seconds for step in self.steps) / 3600

    def prepare_calculators(self) -> None:
        """Install what is missing now, while somebody can see the progress and the errors."""
        needed: dict[str, tuple[Calculator, set[str]]] = {}
        for step in self.steps:
            if step.settings and step.atoms and step.last_calculator:
                needed.setdefault(str(step.settings), (step.last_calculator, set()))[1].update(
                    step.atoms.elements
                )
        for calculator, elements in needed.values():
            calculator.prepare(elements)

    def to_jobflow(self) -> "jobflow.Flow":
        from atomatic_wf.documents.compile import compile_steps

        return compile_steps(self.steps, self.name)

    def to_dict(self) -> dict[str, Any]:
        steps = [step.to_dict() for step in self.steps]
        return {
            "name": self.name,
            "n_calculations": self.n_calculations,
            "core_hours": self.core_hours,
            "steps": steps,
        }


def make_plan(data: Any, sources: Sources, file_name: str | None = None) -> Plan:
    dropped: list[str] = []
    data = inline_atoms(checked(data), dropped.append)
    document = parse_document(data)
    steps = _Planner(document, sources, dropped).plan()
    if sum(step.workload.n_calculations + 3 for step in steps) > MAX_JOBS:
        raise InputError(f"This would take over {MAX_JOBS:,} jobs, the limit for one flow. Split the study.")
    return Plan(document.name or file_name or _name(steps), data, steps, sources.files)


class _Planner:
    def __init__(self, document: Document, sources: Sources, dropped_from_atoms: list[str]) -> None:
        self.document, self.sources, self.dropped_from_atoms = document, sources, dropped_from_atoms
        self.planned: dict[str, list[PlannedStep]] = defaultdict(list)
        self.materials: set[Any] = set()

    def plan(self) -> list[PlannedStep]:
        ordered = self.document.in_running_order()
        self._check_size(ordered)
        for step in ordered:
            with located(f"step '{step.id}'"):
                self.planned[step.id] = (
                    self._start(step) if step.task_name == "structure" else self._follow(step)
                )
        steps = [planned for name in self.document.steps for planned in self.planned[name]]
        if len(self.materials) == 1 and (bad := next((planned for planned in steps if planned.error), None)):
            raise InputError(f"step '{bad.step}': {bad.error}")
        return steps

    def _check_size(self, ordered: list[Step]) -> None:
        """Before any structure is built, so that a refusal is quick."""
        counts: dict[str, int] = {}
        for step in ordered:
            if step.task_name == "structure":
                step.tasks[:] = self._with_globs_expanded(step)
                parents = 1
            else:
                parents = sum(counts.get(source, 1) for source in step.sources)
            counts[step.id] = parents * len(step.tasks) * max(len(step.calculators), 1)
            check_count(sum(counts.values()) * max(len(self.document.calculators), 1))

    def _with_globs_expanded(self, step: Step) -> list[tuple[Task, Variant]]:
        return [
            (match, variant | ({"file": match.file} if match is not task else {}))
            for task, variant in step.tasks
            if isinstance(task, ImportStructure)
            for match in self.sources.matches(task)
        ]

    def _start(self, step: Step) -> list[PlannedStep]:
        started = []
        for position, (task, variant) in enumerate(step.tasks):
            assert isinstance(task, ImportStructure)
            self.materials.add((step.id, position))
            variant = variant | ({"atoms": position} if "atoms" in variant else {})
            planned = PlannedStep(step.id, step.task_name, task.model_dump(exclude_none=True), variant)
            try:
                source = self.sources.load(task)
                if task.atoms is not None:
                    source = replace(source, material=source.material.warned(*self.dropped_from_atoms))
                planned = _from_source(planned, source)
            except InputError as error:
                planned.error = str(error)
            if planned.formula and "formula" in variant:
                variant["formula"] = planned.formula
            started.append(planned)
        return started

    def _follow(self, step: Step) -> list[PlannedStep]:
        followed = []
        for name in step.sources:
            parents = self.planned[name] if name in self.document.steps else [self._stored(name)]
            for parent in parents:
                told_apart = parent.variant | ({"structure": name} if len(step.sources) > 1 else {})
                for task, variant in step.tasks:
                    for calculator, choice in self._calculators(step, task, parent):
                        choice = {
                            "calculator" if key == "name" else key: value for key, value in choice.items()
                        }
                        merged = _merged(told_apart, variant | choice, step.id)
                        followed.append(self._child(step, task, calculator, parent, merged))
        return followed

    def _stored(self, name: str) -> PlannedStep:
        """A stand-in for the stored job, which is no step of this flow."""
        try:
            source = self.sources.find_job(name)
        except InputError as error:
            hint = suggest(name, self.document.steps)
            if name.lower().startswith(("j", "f")) and "?" not in hint:
                raise InputError(f"structure '{name}' is no step of this document. {error}") from None
            raise InputError(f"structure '{name[:100]}' is neither a step nor a stored job. {hint}") from None
        self.materials.add(source.job_id)
        return _from_source(PlannedStep("", ""), source)

    def _calculators(
        self, step: Step, task: Task, parent: PlannedStep
    ) -> Sequence[tuple[Calculator | None, Variant]]:
        """The step's own, else the document's, else the last one used, else the default for the elements."""
        if not task.calculates:
            return [(None, {})]
        if step.calculators:
            return step.calculators
        if parent.document_calculator:
            return [(parent.document_calculator, {})]
        if self.document.calculators:
            return self.document.calculators
        if parent.last_calculator:
            return [(parent.last_calculator, {})]
        if parent.atoms is None:
            return [(None, {})]
        name = default_name(parent.atoms.elements)
        return [(calculator_class(name)(name=name), {})]

    def _child(
        self, step: Step, task: Task, calculator: Calculator | None, parent: PlannedStep, variant: Variant
    ) -> PlannedStep:
        from_document = (
            calculator if calculator and not step.calculators and self.document.calculators else None
        )
        child = PlannedStep(
            step.id,
            step.task_name,
            task.model_dump(mode="json"),
            variant,
            parent.formula,
            calculator.model_dump(mode="json") if calculator else None,
            pressure_GPa=task.pressure_GPa if isinstance(task, Relax) else parent.pressure_GPa,
            parent=parent if parent.step else None,
            source=None if parent.step else parent.source,
            last_calculator=calculator or parent.last_calculator,
            document_calculator=from_document or parent.document_calculator,
        )
        if parent.atoms is None:
            return child
        try:
            preview = task.preview(parent.atoms)
            task.check_pressure(parent.atoms, parent.pressure_GPa)
            if calculator:
                task.check_calculator(calculator, parent.atoms)
                child.workload = task.workload(parent.atoms, calculator)
                child.resolved = calculator.describe(parent.atoms)
        except InputError as error:
            child.error = str(error)
            return child
        child.atoms, child.formula = preview.structure, preview.structure.formula
        child.notes = _notes(task, parent, child, preview.notes)
        return child


def _from_source(planned: PlannedStep, source: Source) -> PlannedStep:
    structure, context = source.material.structure, source.material.context
    return replace(
        planned,
        source=source,
        atoms=structure,
        formula=structure.formula,
        notes=source.notes,
        pressure_GPa=context.pressure_GPa,
        last_calculator=load_calculator(context.calculator) if context.calculator else None,
    )


def _merged(inherited: Variant, own: Variant, step_id: str) -> Variant:
    return inherited | {f"{step_id}.{key}" if key in inherited else key: value for key, value in own.items()}


def _notes(task: Task, parent: PlannedStep, child: PlannedStep, own: list[str]) -> tuple[str, ...]:
    outdated = parent.last_calculator.note if parent.last_calculator else None
    notes = [note for note in parent.notes if note != outdated] + own
    if parent.pressure_GPa != child.pressure_GPa and "pressure_GPa" not in task.model_fields_set:
        notes.append(
            f"Relaxed at 0 GPa, not the {parent.pressure_GPa:g} GPa of its start: no pressure_GPa was given."
        )
    if child.last_calculator and child.last_calculator.note:
        notes.append(child.last_calculator.note)
    return tuple(dict.fromkeys(notes))


def _name(steps: list[PlannedStep]) -> str:
    formulas = list(dict.fromkeys(step.formula for step in steps if step.formula))
    parents = {step.parent.step for step in steps if step.parent}
    tasks = dict.fromkeys(step.task for step in steps if step.step not in parents)
    return "-".join([*(formulas if len(formulas) <= 3 else [f"{len(formulas)}-materials"]), *tasks])
