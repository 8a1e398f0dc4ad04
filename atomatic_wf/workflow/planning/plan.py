"""Expand a document to one planned step for each result, and find its faults before anything runs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.dft import is_dft
from atomatic_wf.calculators.parts import files_of, with_files
from atomatic_wf.errors import InputError, suggest
from atomatic_wf.limits import MAX_JOBS
from atomatic_wf.store.ids import ID_PREFIX
from atomatic_wf.structures.build.crystals import PROTOTYPES
from atomatic_wf.structures.core.shapes import true_formula
from atomatic_wf.structures.core.value import Imported
from atomatic_wf.workflow.documents.loading import checked
from atomatic_wf.workflow.documents.schema import Document, Step, located, parse_document
from atomatic_wf.workflow.documents.sources import Source, Sources, inline_atoms
from atomatic_wf.workflow.documents.validation import Variant, check_count
from atomatic_wf.workflow.planning.branches import Choice, input_choices
from atomatic_wf.workflow.planning.defaults import magnetism
from atomatic_wf.workflow.planning.defaults.calculator import DefaultCalculators
from atomatic_wf.workflow.planning.defaults.settings import UsualSettings
from atomatic_wf.workflow.planning.hopeless import refuse_if_hopeless
from atomatic_wf.workflow.planning.next_step import next_step
from atomatic_wf.workflow.planning.planned import Plan, PlannedStep
from atomatic_wf.workflow.planning.step_calculator import chosen_calculators
from atomatic_wf.workflow.structure_source import StructureSource
from atomatic_wf.workflow.task import Task
from atomatic_wf.workflow.task_parts import HasBranches, NamesStructures, RelaxingTask, structure_names


def make_plan(data: Any, sources: Sources, file_name: str | None = None) -> Plan:
    dropped: list[str] = []
    data = inline_atoms(checked(data), dropped.append)
    document = parse_document(data)
    planner = _Planner(document, sources, dropped, magnetism.leaves_order_open(document))
    steps = planner.plan()
    if planner.has_set_order and magnetism.is_order_needless(steps):
        steps = _Planner(parse_document(data), sources, dropped, sets_order=False).plan()
    if sum(step.workload.n_calculations + 3 for step in steps) > MAX_JOBS:
        raise InputError(f"This would take over {MAX_JOBS:,} jobs, the limit for one flow. Split the study.")
    _keep_calculators_files(steps, sources.files)
    return Plan(document.name or file_name or _name(steps), data, steps, sources.files)


class _Planner:
    def __init__(
        self, document: Document, sources: Sources, dropped_from_atoms: list[str], sets_order: bool
    ) -> None:
        self.document, self.sources, self.dropped_from_atoms = document, sources, dropped_from_atoms
        self.planned: dict[str, list[PlannedStep]] = defaultdict(list)
        self.materials: set[Any] = set()
        self.defaults = DefaultCalculators(document.wants_quick)
        self.usual = UsualSettings(document, self.planned)
        self.sets_order, self.has_set_order = sets_order, False
        self.usual_notes: set[str | None] = set()

    def plan(self) -> list[PlannedStep]:
        ordered = self.document.in_running_order()
        self._check_size(ordered)
        for chosen in (self.document.calculators, *(step.calculators for step in ordered)):
            chosen[:] = [(with_files(own, self.sources.read_if_there), variant) for own, variant in chosen]
        self._plan_steps(ordered)
        if self.defaults.decide():  # now that all is known for which no calculator is named
            self._plan_steps([step for step in ordered if step.task_name != "structure"])
        steps = [planned for name in self.document.steps for planned in self.planned[name]]
        refuse_if_hopeless(steps, len(self.materials))
        if len(self.materials) == 1:
            for step in steps:
                self._join_notes_on_method(step)
        return steps

    def _join_notes_on_method(self, step: PlannedStep) -> None:
        """Say in one line which calculator was chosen, and which settings it was given."""
        settings = [note for note in step.notes if note in self.usual_notes]
        if settings and step.calculator_is_default and step.calculator_note:
            parts = [step.calculator_note, *settings]
            step.notes = (*(note for note in step.notes if note not in parts), " ".join(parts))

    def _plan_steps(self, ordered: list[Step]) -> None:
        for step in ordered:
            with located(f"step '{step.id}'"):
                self.planned[step.id] = (
                    self._start(step) if step.task_name == "structure" else self._follow(step)
                )
                check_count(sum(map(len, self.planned.values())))

    def _check_size(self, ordered: list[Step]) -> None:
        """Before any structure is built, so that a refusal is quick."""
        counts: dict[str, int] = {}
        for step in ordered:
            if step.task_name == "structure":
                step.tasks[:] = self._with_globs_expanded(step)
                parents = 1
            else:
                parents = sum(counts.get(source, 1) for source in step.sources) or 1
            counts[step.id] = parents * len(step.tasks) * max(len(step.calculators), 1)
            check_count(sum(counts.values()) * max(len(self.document.calculators), 1))

    def _with_globs_expanded(self, step: Step) -> list[tuple[Task, Variant]]:
        return [
            (match, variant | ({"file": match.file} if match is not task else {}))
            for task, variant in step.tasks
            if isinstance(task, StructureSource)
            for match in self.sources.matches(task)
        ]

    def _start(self, step: Step) -> list[PlannedStep]:
        started = []
        for position, (task, variant) in enumerate(step.tasks):
            assert isinstance(task, StructureSource)
            self.materials.add((step.id, position))
            variant = variant | ({"atoms": position} if "atoms" in variant else {})
            planned = PlannedStep(step.id, step.task_name, task.model_dump(exclude_none=True), variant)
            try:
                source = self.sources.load(task)
                if task.atoms is not None:
                    source = replace(source, material=source.material.warned(*self.dropped_from_atoms))
                if task.magnetic_order is None:
                    source = self._with_usual_order(source)
                    if source.usual_order and not task.job:
                        planned.parameters["magnetic_order"] = source.usual_order
                planned = _from_source(planned, source)
            except InputError as error:
                planned.error = str(error)
            if planned.formula and "formula" in variant:
                variant["formula"] = planned.formula
            started.append(planned)
        return started

    def _with_usual_order(self, source: Source) -> Source:
        ordered = magnetism.with_usual_order(source) if self.sets_order else source
        self.has_set_order |= ordered is not source
        return ordered

    def _follow(self, step: Step) -> list[PlannedStep]:
        followed = []
        named_jobs = [self._jobs_named_by(task) for task, _ in step.tasks]
        step.tasks[:] = [(self._with_named_atoms(task), variant) for task, variant in step.tasks]
        relaxations = [task for task, _ in step.tasks if isinstance(task, RelaxingTask)]
        shared: dict[str, dict[str, Any]] = {}  # by calculator
        for task, choice in self._choices(step, named_jobs):
            for chosen in chosen_calculators(self.document, step, task, choice, self.defaults):
                calculator = chosen.calculator
                if calculator and calculator.name not in shared and isinstance(task, RelaxingTask):
                    shared[calculator.name] = task.as_one_range(relaxations, calculator)
                whole = task.model_copy(update=shared.get(calculator.name)) if calculator else task
                usual = self.usual.fill(calculator, choice)
                self.usual_notes.add(usual.note)
                followed.append(next_step(self.document, step, whole, chosen, usual, choice))
                followed[-1].named_jobs = choice.named_jobs
                check_count(len(followed))
        return followed

    def _choices(self, step: Step, named_jobs: list[tuple[str, ...]]) -> Iterator[tuple[Task, Choice]]:
        """Each way to pick a parent, the parameters and the named inputs."""
        parents: list[tuple[PlannedStep | None, Variant]] = [
            (parent, parent.variant | ({"structure": name} if len(step.sources) > 1 else {}))
            for name in step.sources
            for parent in self._branches(name)
        ]
        pickers = [
            input_choices(task, [variant for _, variant in parents], self._branches) for task, _ in step.tasks
        ]
        for parent, inherited in parents or [(None, {})]:
            for (task, own), pick, jobs in zip(step.tasks, pickers, named_jobs, strict=True):
                for inputs, told_apart in pick(inherited):
                    for branch, variant in _own_branches(task, parent):
                        yield branch, Choice(parent, inputs, inherited, own | told_apart | variant, jobs)

    def _jobs_named_by(self, task: Task) -> tuple[str, ...]:
        """The stored jobs among its structure names."""
        jobs = []
        for name in structure_names(task):
            if _looks_like_a_job(name) and not self.document.step_named(name):
                jobs.append(str(self._stored(name).parent_job))
        return tuple(jobs)

    def _with_named_atoms(self, task: Task) -> Task:
        if not isinstance(task, NamesStructures):
            return task
        return task.with_structures({name: self._atoms_of(name) for name in task.structure_names()})

    def _atoms_of(self, name: str) -> Imported:
        """Those of a file, a stored job, or a step before any relaxation."""
        if self.document.step_named(name) or _looks_like_a_job(name):
            branches = self._branches(name)
            if len(branches) != 1 or branches[0].atoms is None:
                raise InputError(
                    f"'{name}' must give one structure. {branches[0].error or 'It gives several.'}"
                )
            return Imported(branches[0].atoms, warnings=list(branches[0].warnings))
        try:
            material = self.sources.load(StructureSource.model_validate({"file": name})).material
        except InputError as error:
            hint = suggest(name, [*PROTOTYPES, *self.document.steps])
            raise InputError(
                f"'{name[:100]}' is no prototype, step or job. {error} {hint * ('?' in hint)}"
            ) from None
        return Imported(material.structure, warnings=list(material.warnings))

    def _branches(self, name: str) -> list[PlannedStep]:
        step = self.document.step_named(name)
        return self.planned[step] if step else [self._stored(name)]

    def _stored(self, name: str) -> PlannedStep:
        """A stand-in for the stored job."""
        try:
            source = self.sources.find_job(name)
        except InputError as error:
            hint = suggest(name, self.document.steps)
            if name.lower().startswith(("j", "f")) and "?" not in hint:
                raise InputError(f"'{name}' is no step of this document. {error}") from None
            raise InputError(f"'{name[:100]}' is neither a step nor a stored job. {hint}") from None
        self.materials.add(source.job_id)
        source = self._with_usual_order(source)
        return _from_source(PlannedStep("", source.task), source)


def _own_branches(task: Task, parent: PlannedStep | None) -> list[tuple[Task, Variant]]:
    if isinstance(task, HasBranches) and parent and parent.atoms:
        return list(task.branches(parent.atoms))
    return [(task, {})]


def _looks_like_a_job(name: str) -> bool:
    return name.startswith("j") and bool(ID_PREFIX.fullmatch(name))


def _from_source(planned: PlannedStep, source: Source) -> PlannedStep:
    structure, context = source.material.structure, source.material.context
    before = load_calculator(context.calculator) if context.calculator else None
    is_cheap = before is not None and not is_dft(before)  # work by DFT goes on by DFT
    return replace(
        planned,
        source=source,
        atoms=structure,
        parent_lattice=context.parent_lattice,
        formula=true_formula(structure),
        notes=source.notes,
        warnings=source.material.warnings,
        pressure_GPa=context.pressure_GPa,
        last_calculator=before,
        calculator_note=source.calculator_note or (before.note if before else None),
        calculator_is_default=source.calculator_is_default and is_cheap,
    )


def _keep_calculators_files(steps: list[PlannedStep], files: dict[str, bytes]) -> None:
    """Add those that the document did not read: ones that come with a code, or belong to a stored job."""
    calculators = {str(step.settings): step.last_calculator for step in steps if step.settings}
    for calculator in filter(None, calculators.values()):
        for name, content in files_of(calculator).items():
            if content not in files.values():
                files[f"{len(files)}/{name}" if name in files else name] = content


def _name(steps: list[PlannedStep]) -> str:
    formulas = list(dict.fromkeys(step.formula for step in steps if step.formula))
    parents = {parent.step for step in steps for parent in (step.parent, *step.input_steps) if parent}
    tasks = dict.fromkeys(step.task for step in steps if step.step not in parents)
    return "-".join([*(formulas if len(formulas) <= 3 else [f"{len(formulas)}-materials"]), *tasks])
