"""One planned step after another, with a trial of its task on the atoms as far as they are known."""

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dft import is_dft
from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.shapes import require_dimensions, true_formula
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.block_parts import Decides, MatchesInputs, NamesResults, Selects
from atomatic_wf.workflow.documents.schema import Document, Step
from atomatic_wf.workflow.expressions.reader import suggesting_steps
from atomatic_wf.workflow.inputs import OPERANDS, Input, input_fields, with_inputs
from atomatic_wf.workflow.material import NO_ATOMS, Context, Material
from atomatic_wf.workflow.planning.as_input import outlined, previewed
from atomatic_wf.workflow.planning.choice import Choice
from atomatic_wf.workflow.planning.clean_host import clean_host_warnings
from atomatic_wf.workflow.planning.cost_bound import largest_possible, most_at_once
from atomatic_wf.workflow.planning.defaults.settings import Usual
from atomatic_wf.workflow.planning.planned import Guess, PlannedInput, PlannedStep
from atomatic_wf.workflow.planning.step_calculator import StepCalculator, document_calculator
from atomatic_wf.workflow.task import Task, Workload, lack_in
from atomatic_wf.workflow.task_parts import (
    ChangesStructure,
    ChecksCalculator,
    ChecksPressure,
    NeedsOnlyEnergies,
    added_elements,
    pressure_after,
    starting_from,
)
from atomatic_wf.workflow.uncertainty.budget import expected_workload

_MOST_ELEMENTS_NAMED = 9


def next_step(
    document: Document, step: Step, task: Task, chosen: StepCalculator, usual: Usual, choice: Choice
) -> PlannedStep:
    """Plan one result. A fault of its material becomes its `error`, and one of an expression is raised."""
    calculator, parent = usual.calculator, choice.parent
    is_documents = calculator and document.calculators and not step.calculators
    of_document = chosen.calculator if is_documents else document_calculator(task, choice)
    inputs = _of_one_study(choice, of_document)
    subjects = [parent] if parent else _subjects(task, inputs)
    start = next((branch for branch in subjects if branch.atoms not in (None, NO_ATOMS)), subjects[0])
    named = {"calculator" if key == "name" else key: value for key, value in chosen.variant.items()}
    child = PlannedStep(
        step.id,
        step.task_name,
        task.model_dump(mode="json"),
        choice.variant(step.id, named),
        start.formula if parent or isinstance(task, MatchesInputs) else _common_formula(subjects),
        calculator.model_dump(mode="json") if calculator else None,
        pressure_GPa=pressure_after(task, start.pressure_GPa),
        parent=None if not parent or parent.is_stored else parent,
        source=parent.source if parent and parent.is_stored else None,
        inputs=inputs,
        named_jobs=(*choice.named_jobs, *(job for s in choice.starts if s.is_stored for job in s.named_jobs)),
        error=choice.error,
        origin=start.origin if parent or isinstance(task, MatchesInputs) else {},
        usual_order=start.usual_order,
        last_calculator=calculator or start.last_calculator,
        document_calculator=of_document,
        calculator_note=chosen.note if task.calculates else start.calculator_note,
        calculator_warning=chosen.warning,
        calculator_is_default=chosen.is_default if task.calculates else start.calculator_is_default,
    )
    if isinstance(task, NamesResults):
        with suggesting_steps(document.steps):
            _try_expression(child, task)
    try:
        if not child.error:
            _try_out(child, task, calculator, start, subjects)
    except InputError as error:
        child.error = str(error)
    if usual.note and usual.note not in child.notes:
        child.notes = (*child.notes, usual.note)
    _link(child, task, choice, subjects)
    return child


def descend_from(child: PlannedStep, needed: list[PlannedStep], gathered: list[PlannedStep]) -> None:
    """Hand down the ancestry of each branch that it needs, and what all that it gathers have in common."""
    guesses: list[Guess] = []
    for before in needed:
        child.ancestry |= before.ancestry
        child.choices |= before.choices
        guesses += before.guesses
    if gathered:
        first, *others = gathered
        for step, place in first.ancestry.items():
            if all(other.ancestry.get(step) == place for other in others):
                child.ancestry[step] = place
        guesses += [guess for guess in first.guesses if all(guess in other.guesses for other in others)]
    child.guesses = tuple(dict.fromkeys(guesses))


def leave_undecided(child: PlannedStep, missing: PlannedStep) -> None:
    """Note that a result from which this had to be planned did not finish."""
    child.is_undecided, child.atoms, child.workload = True, None, Workload()
    child.error = (
        f"'{missing.step}' had not finished when this was planned from it. Submit the document again, which "
        "computes nothing twice."
    )


def _link(child: PlannedStep, task: Task, choice: Choice, subjects: list[PlannedStep]) -> None:
    """Tie the result to the branches that it comes from."""
    needed = [choice.parent] if choice.parent else []
    gathered: list[PlannedStep] = []
    for name, given in child.inputs.items():
        if isinstance(task, MatchesInputs) or input_fields(type(task)).get(name) is False:
            needed += [entry.branch for entry in given]
        elif name != OPERANDS:
            gathered += [entry.branch for entry in given]
    if choice.operands:
        child.inputs = child.inputs | {OPERANDS: [*child.inputs.get(OPERANDS, []), *choice.operands]}
        needed += [given.branch for given in choice.operands]
    descend_from(child, needed, gathered)

    if isinstance(task, Decides):
        child.candidates = [] if choice.parent else subjects
        child.most_chosen = task.most_chosen(most_at_once(subjects))
    missing = [branch for branch in needed if branch.is_undecided]
    if missing or (gathered and all(branch.is_undecided for branch in gathered)):
        leave_undecided(child, (missing or gathered)[0])


def _of_one_study(choice: Choice, of_document: Calculator | None) -> dict[str, list[PlannedInput]]:
    """A document with several calculators is several studies, whose branches are never gathered together."""
    inputs = {}
    for name, given in choice.inputs.items():
        own = [i for i in given if not of_document or i.branch.document_calculator in (None, of_document)]
        if given:
            inputs[name] = own or given
    return inputs


def _subjects(task: Task, inputs: dict[str, list[PlannedInput]]) -> list[PlannedStep]:
    """Return the branches that a task with no structure works on."""
    subjects = []
    for name, is_list in input_fields(type(task)).items():
        if is_list:
            subjects += [given.branch for given in inputs.get(name, [])]
    operands = [given.branch for given in inputs.get(OPERANDS, [])]
    return subjects or operands or [PlannedStep("", "", atoms=NO_ATOMS)]


def _try_expression(child: PlannedStep, task: NamesResults) -> None:
    outlines = {name: [outlined(entry) for entry in given] for name, given in child.inputs.items()}
    operands = outlines.pop(OPERANDS, [])
    if all("outline" in entry.about for entry in operands) or not any(b.uuid for b in child.input_steps):
        child.resolved = {"unit": with_inputs(task, outlines).with_operands(operands).expected_unit()}


def _try_out(
    child: PlannedStep,
    task: Task,
    calculator: Calculator | None,
    start: PlannedStep,
    subjects: list[PlannedStep],
) -> None:
    previews = _previews(child.inputs)
    lacks_one = isinstance(task, MatchesInputs) and any(branch.atoms is None for branch in subjects)
    if start.atoms is None or lacks_one or not all(previews.values()):
        return  # a step before it will fail
    _check_shapes(child, task, subjects)
    material = Material(start.atoms, Context(parent_lattice=start.parent_lattice))
    bare, task = task, starting_from(with_inputs(task, previews), material)
    preview = task.preview(start.atoms)
    if isinstance(task, ChecksPressure):
        task.check_pressure(start.atoms, start.pressure_GPa)
    if calculator:
        others = [given.material.structure for own in previews.values() for given in own]
        _check_calculator(child.task, task, calculator, start.atoms, others)
        if not isinstance(task, MatchesInputs) and any(branch.guesses for branch in child.input_steps):
            bare = starting_from(with_inputs(bare, _previews(_costliest(child.inputs))), material)
            child.workload = expected_workload(bare, start.atoms, calculator)
        else:
            child.workload = expected_workload(task, start.atoms, calculator)
        child.resolved = calculator.describe(start.atoms)

    child.atoms, child.parent_lattice = preview.structure, start.parent_lattice
    if isinstance(task, ChangesStructure):
        child.parent_lattice = task.parent_lattice_after(material)
    if preview.structure is not start.atoms:
        child.formula = true_formula(preview.structure)
    doubts = calculator.doubts(start.atoms) if calculator else []
    inherited = () if isinstance(task, Selects) else start.warnings
    child.given_warnings = clean_host_warnings(child.task, subjects)
    child.warnings = tuple(dict.fromkeys([*inherited, *doubts, *preview.warnings, *child.given_warnings]))
    child.notes = _notes(task, start, child, preview.notes)


def _previews(inputs: dict[str, list[PlannedInput]]) -> dict[str, list[Input]]:
    previews = {}
    for name, given in inputs.items():
        if name != OPERANDS:
            previews[name] = [previewed(entry) for entry in given if entry.branch.atoms]
    return previews


def _costliest(inputs: dict[str, list[PlannedInput]]) -> dict[str, list[PlannedInput]]:
    """Leave out the trials that cannot all be chosen together."""
    kept = {}
    for name, given in inputs.items():
        branches = set(largest_possible([entry.branch for entry in given if entry.branch.atoms]))
        kept[name] = [entry for entry in given if entry.branch in branches]
    return kept


def _check_shapes(child: PlannedStep, task: Task, subjects: list[PlannedStep]) -> None:
    if isinstance(task, NamesResults):
        return  # it needs only numbers
    for subject in subjects:
        if subject.atoms is NO_ATOMS:
            raise InputError(f"'{subject.step or subject.parent_job}' is a number, and holds no atoms.")
        try:
            if subject.atoms:
                require_dimensions(subject.atoms, task.dimensions, f"The task {child.task}")
        except InputError as error:
            raise InputError(f"{error} {task.for_other_shapes}".strip()) from None


def _check_calculator(
    name: str, task: Task, calculator: Calculator, start: Structure, others: list[Structure]
) -> None:
    lack = lack_in(calculator, task)
    if lack:
        way_out = f"Use {task.default_calculator or 'espresso (DFT)'}, or name no calculator."
        raise InputError(f"{calculator.title()} {lack}, which the task {name} needs. {way_out}")
    for goal in task.asked_goals():
        obstacle = calculator.obstacle(goal, start) if is_dft(calculator) else None
        if obstacle:
            raise InputError(f"The task {name} cannot run. {obstacle}")
    if isinstance(task, ChecksCalculator):
        task.check_calculator(calculator, start)
    else:
        calculator.check(start)
    if is_dft(calculator) and not isinstance(task, NeedsOnlyEnergies):
        elements = set(added_elements(task)).union(*(own.elements for own in (start, *others)))
        lack = calculator.lack_of_forces(sorted(elements))
        if lack:
            raise InputError(f"The task {name} needs forces. {lack}")
    for other in others:
        calculator.check(other)


def _common_formula(branches: list[PlannedStep]) -> str | None:
    """Return the formula that they share, or else their system, such as Au-Cu."""
    formulas = {branch.formula for branch in branches if branch.formula}
    if len(formulas) == 1:
        return formulas.pop()
    elements: set[str] = set()
    for branch in branches:
        if branch.atoms and branch.atoms is not NO_ATOMS:
            elements.update(branch.atoms.elements)
    return "-".join(sorted(elements)) if 0 < len(elements) <= _MOST_ELEMENTS_NAMED else None


def _notes(task: Task, start: PlannedStep, child: PlannedStep, own: list[str]) -> tuple[str, ...]:
    notes = []
    for before in (start, *child.input_steps):
        notes += [note for note in before.notes if note != before.calculator_note]
    if isinstance(task, Selects):  # each candidate keeps those of its own
        notes = [note for note in start.notes if all(note in other.notes for other in child.input_steps)]
    notes += own
    if start.pressure_GPa != child.pressure_GPa and "pressure_GPa" not in task.model_fields_set:
        notes.append(
            f"Relaxed at 0 GPa, not the {start.pressure_GPa:g} GPa of its start: no pressure_GPa was given."
        )
    if child.calculator_note and not isinstance(task, Selects):
        notes.append(child.calculator_note)
    return tuple(dict.fromkeys(notes))
