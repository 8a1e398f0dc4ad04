"""Expand one step of a document to a planned step for each of its results."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from atomatic_wf.calculators.parts import with_files
from atomatic_wf.errors import InputError
from atomatic_wf.structures.build.by_name import kind_of
from atomatic_wf.workflow.block_parts import Selects
from atomatic_wf.workflow.documents.schema import CalculatorChoices, Step, located
from atomatic_wf.workflow.documents.validation import Variant, check_count
from atomatic_wf.workflow.inputs import OPERANDS
from atomatic_wf.workflow.planning.branches import BARE, input_picker
from atomatic_wf.workflow.planning.choice import Choice
from atomatic_wf.workflow.planning.defaults import magnetism, slabs
from atomatic_wf.workflow.planning.defaults.calculator import DefaultCalculators
from atomatic_wf.workflow.planning.defaults.settings import UsualSettings
from atomatic_wf.workflow.planning.from_results import plan_from_results
from atomatic_wf.workflow.planning.lookup import Lookup, from_source
from atomatic_wf.workflow.planning.next_step import descend_from, next_step
from atomatic_wf.workflow.planning.planned import PlannedStep
from atomatic_wf.workflow.planning.step_calculator import chosen_calculators, document_calculator
from atomatic_wf.workflow.structure_source import StructureSource
from atomatic_wf.workflow.task import Task
from atomatic_wf.workflow.task_parts import HasBranches, NamesStructures, RelaxingTask, structure_names


class StepPlanner:
    """Plans steps in their running order. It serves before a flow is submitted, and while it runs."""

    def __init__(self, lookup: Lookup, defaults: DefaultCalculators, usual: UsualSettings) -> None:
        self.lookup, self.defaults, self.usual = lookup, defaults, usual
        self.document, self.sources = lookup.document, lookup.sources
        self.dropped_from_atoms: list[str] = []  # warnings for the atoms that were given from Python
        self.usual_notes: set[str | None] = set()

    def plan(self, step: Step) -> list[PlannedStep]:
        """Plan a step, once all that it names are planned."""
        with located(f"step '{step.id}'"):
            starts = self._starts(step)
            if step.placeholders:
                planned = plan_from_results(step, starts, self.lookup, self._plan_filled)
            else:
                planned = self._plan(step, starts)
            for place, result in enumerate(planned):
                result.ancestry[step.id] = place
            self.lookup.planned[step.id] = planned
            check_count(sum(map(len, self.lookup.planned.values())))
        return planned

    def with_files(self, calculators: CalculatorChoices) -> CalculatorChoices:
        """Return the calculators with what they need of the files that they name."""
        return [(with_files(own, self.sources.read_if_there), variant) for own, variant in calculators]

    def with_globs_expanded(self, step: Step) -> list[tuple[Task, Variant]]:
        """Return the step's tasks, with one for each file that a pattern finds."""
        expanded: list[tuple[Task, Variant]] = []
        for task, variant in step.tasks:
            if not isinstance(task, StructureSource):
                return step.tasks
            for match in self.sources.matches(task):
                expanded.append((match, variant if match is task else variant | {"file": match.file}))
        return expanded

    def join_notes_on_method(self, step: PlannedStep) -> None:
        """Say in one line which calculator was chosen, and which settings it was given."""
        settings = [note for note in step.notes if note in self.usual_notes]
        if settings and step.calculator_is_default and step.calculator_note:
            parts = [step.calculator_note, *settings]
            step.notes = (*(note for note in step.notes if note not in parts), " ".join(parts))

    def _starts(self, step: Step) -> list[Choice]:
        starts = []
        for name in step.sources:
            told_apart = {"structure": name} if len(step.sources) > 1 else {}
            starts += [Choice(parent, parent.variant | told_apart) for parent in self.lookup.branches(name)]
        return starts if step.sources else [Choice(None, {})]

    def _plan_filled(self, step: Step, start: Choice) -> list[PlannedStep]:
        """Plan a step that has just been read again, with numbers in the place of its expressions."""
        step = replace(
            step, tasks=self.with_globs_expanded(step), calculators=self.with_files(step.calculators)
        )
        return self._plan(step, [start])

    def _plan(self, step: Step, starts: list[Choice]) -> list[PlannedStep]:
        if step.task_name == "structure":
            return self._plan_structures(step, starts[0])
        return self._follow(step, starts)

    def _plan_structures(self, step: Step, start: Choice) -> list[PlannedStep]:
        """Return a branch for each structure that a `structure` step loads or builds."""
        branches = []
        for position, (task, variant) in enumerate(step.tasks):
            assert isinstance(task, StructureSource)
            if not start.operands:  # one that is built from earlier results is no further material
                self.lookup.materials.add((step.id, position))
            for planned in self._loaded(step, task):
                ranged = variant | planned.variant
                if "atoms" in variant:
                    ranged["atoms"] = position  # they are labelled by their place in the list
                if "formula" in variant and planned.formula:
                    ranged["formula"] = planned.formula  # as built, and not as typed
                choice = replace(start, own=ranged)
                planned.variant = choice.variant(step.id)
                if start.operands:
                    planned.inputs = {OPERANDS: list(start.operands)}
                    planned.document_calculator = document_calculator(task, choice)
                    descend_from(planned, planned.input_steps, [])
                branches.append(planned)
        return branches

    def _loaded(self, step: Step, task: StructureSource) -> list[PlannedStep]:
        """Read or build the atoms. A stored job that chose several branches gives each of them."""
        parameters = task.model_dump(exclude_none=True)
        try:
            whole = self.sources.load(task)
            is_search = task.magnetic_order == "search"
            sources = magnetism.searched_orders(whole) if is_search else whole.handed_on()
        except InputError as error:
            return [PlannedStep(step.id, step.task_name, parameters, error=str(error))]

        loaded = []
        for label, source in sources.items():
            planned = PlannedStep(step.id, step.task_name, dict(parameters))
            if task.atoms is not None:
                source = replace(source, material=source.material.warned(*self.dropped_from_atoms))
            if task.magnetic_order is None:
                source = self.lookup.with_usual_order(source)
                if source.usual_order and not task.job:
                    planned.parameters["magnetic_order"] = source.usual_order
            planned.variant = {"magnetic_order" if is_search else "chosen": label} if len(sources) > 1 else {}
            planned.named_jobs = (str(whole.job_id),) if whole.chosen else ()
            named = {key: value for key, value in planned.parameters.items() if key in BARE[1:]}
            is_by_name = task.formula and not (task.smiles or task.space_group)
            planned.origin = ({"prototype": kind_of(str(task.formula))} if is_by_name else {}) | named
            loaded.append(from_source(planned, source))
        return loaded

    def _follow(self, step: Step, starts: list[Choice]) -> list[PlannedStep]:
        followed = []
        relaxations = [task for task, _ in step.tasks if isinstance(task, RelaxingTask)]
        shared: dict[str, dict[str, Any]] = {}  # by calculator
        for task, choice in self._choices(step, starts):
            if isinstance(task, Selects):
                self.defaults.link(start.atoms for start in choice.starts)
            for chosen in chosen_calculators(self.document, step, task, choice, self.defaults):
                calculator = chosen.calculator
                if calculator and calculator.name not in shared and isinstance(task, RelaxingTask):
                    shared[calculator.name] = task.as_one_range(relaxations, calculator)
                whole = task.model_copy(update=shared.get(calculator.name)) if calculator else task
                usual = self.usual.fill(calculator, choice)
                self.usual_notes.add(usual.note)
                whole, untried = magnetism.with_search_decided(whole, choice.parent, usual.calculator)
                whole = slabs.with_lattice_kept(whole, choice.parent)
                followed.append(next_step(self.document, step, whole, chosen, usual, choice))
                followed[-1].notes += (untried,) if untried else ()
                check_count(len(followed))
        return followed

    def _choices(self, step: Step, starts: list[Choice]) -> Iterator[tuple[Task, Choice]]:
        """Give each way to pick a parent, the parameters and the named inputs."""
        ranges = [start.inherited for start in starts]
        prepared = []
        for task, own in step.tasks:
            jobs = tuple(filter(None, map(self.lookup.stored_job_id, structure_names(task))))
            prepared.append(
                (self._with_named_atoms(task), own, jobs, input_picker(task, ranges, self.lookup))
            )

        for start in starts:
            for task, own, jobs, pick in prepared:
                for inputs, told_apart in pick(start.inherited):
                    choice = replace(start, inputs=inputs, own=own | told_apart, named_jobs=jobs)
                    yield from _own_branches(task, choice)

    def _with_named_atoms(self, task: Task) -> Task:
        if not isinstance(task, NamesStructures):
            return task
        return task.with_structures({name: self.lookup.atoms_of(name) for name in task.structure_names()})


def _own_branches(task: Task, choice: Choice) -> list[tuple[Task, Choice]]:
    if not (isinstance(task, HasBranches) and choice.parent and choice.parent.atoms):
        return [(task, choice)]
    try:
        branches = task.branches(choice.parent.atoms)
    except InputError as error:
        return [(task, replace(choice, error=str(error)))]
    return [(branch, replace(choice, own=choice.own | variant)) for branch, variant in branches]
