"""One planned step after another, with a trial of its task on the unrelaxed atoms."""

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dft import is_dft
from atomatic_wf.errors import InputError
from atomatic_wf.structures.core.shapes import require_dimensions, true_formula
from atomatic_wf.workflow.documents.schema import Document, Step
from atomatic_wf.workflow.documents.validation import Variant
from atomatic_wf.workflow.inputs import Input, input_fields, with_inputs
from atomatic_wf.workflow.material import Context, Material
from atomatic_wf.workflow.planning.branches import Choice
from atomatic_wf.workflow.planning.defaults.settings import Usual
from atomatic_wf.workflow.planning.planned import PlannedInput, PlannedStep
from atomatic_wf.workflow.planning.step_calculator import Chosen, document_calculator
from atomatic_wf.workflow.task import Task, lack_in
from atomatic_wf.workflow.task_parts import (
    ChangesStructure,
    ChecksCalculator,
    ChecksPressure,
    NeedsOnlyEnergies,
    added_elements,
    pressure_after,
    starting_from,
)


def next_step(
    document: Document, step: Step, task: Task, chosen: Chosen, usual: Usual, choice: Choice
) -> PlannedStep:
    calculator = usual.calculator
    named = {"calculator" if key == "name" else key: value for key, value in chosen.variant.items()}
    is_documents = calculator and document.calculators and not step.calculators
    of_document = chosen.calculator if is_documents else document_calculator(task, choice)
    # A document with several calculators is several studies, whose branches are never gathered together.
    inputs = {
        name: [i for i in given if not of_document or i.branch.document_calculator in (None, of_document)]
        or given
        for name, given in choice.inputs.items()
    }
    gathered = [i.branch for name, given in inputs.items() if input_fields(type(task))[name] for i in given]
    parent = choice.parent
    start = parent or next((branch for branch in gathered if branch.atoms), gathered[0])
    child = PlannedStep(
        step.id,
        step.task_name,
        task.model_dump(mode="json"),
        _merged(choice.inherited, choice.own | named, step.id),
        start.formula if parent else _common_formula(gathered),
        calculator.model_dump(mode="json") if calculator else None,
        pressure_GPa=pressure_after(task, start.pressure_GPa),
        parent=None if not parent or parent.is_stored else parent,
        source=parent.source if parent and parent.is_stored else None,
        inputs=inputs,
        last_calculator=calculator or start.last_calculator,
        document_calculator=of_document,
        calculator_note=chosen.note if task.calculates else start.calculator_note,
        calculator_warning=chosen.warning,
        calculator_is_default=chosen.is_default if task.calculates else start.calculator_is_default,
    )
    try:
        _try_out(child, task, calculator, start, [start] if parent else gathered)
    except InputError as error:
        child.error = str(error)
    if usual.note and usual.note not in child.notes:
        child.notes = (*child.notes, usual.note)
    return child


def _try_out(
    child: PlannedStep,
    task: Task,
    calculator: Calculator | None,
    start: PlannedStep,
    subjects: list[PlannedStep],
) -> None:
    previews = {name: [_preview(i) for i in given if i.branch.atoms] for name, given in child.inputs.items()}
    if start.atoms is None or not all(previews.values()):
        return  # a step before it will fail
    material = Material(start.atoms, Context(parent_lattice=start.parent_lattice))
    task = starting_from(with_inputs(task, previews), material)
    for atoms in filter(None, (subject.atoms for subject in subjects)):
        require_dimensions(atoms, task.dimensions, f"The task {child.task}")
    preview = task.preview(start.atoms)
    if isinstance(task, ChecksPressure):
        task.check_pressure(start.atoms, start.pressure_GPa)
    if calculator:
        if lack := lack_in(calculator, task):
            way_out = f"Use {task.default_calculator or 'espresso (DFT)'}, or name no calculator."
            raise InputError(f"{calculator.title()} {lack}, which the task {child.task} needs. {way_out}")
        for goal in task.goals:
            if is_dft(calculator) and (obstacle := calculator.obstacle(goal, start.atoms)):
                raise InputError(f"The task {child.task} cannot run. {obstacle}")
        if isinstance(task, ChecksCalculator):
            task.check_calculator(calculator, start.atoms)
        else:
            calculator.check(start.atoms)
        elements = {e for subject in subjects if subject.atoms for e in subject.atoms.elements}
        elements.update(added_elements(task))
        needs_forces = not isinstance(task, NeedsOnlyEnergies)
        if needs_forces and is_dft(calculator) and (lack := calculator.lack_of_forces(sorted(elements))):
            raise InputError(f"The task {child.task} needs forces. {lack}")
        for given in previews.values():
            for other in given:
                calculator.check(other.material.structure)
        child.workload = task.workload(start.atoms, calculator)
        child.resolved = calculator.describe(start.atoms)
    child.atoms, child.parent_lattice = preview.structure, start.parent_lattice
    if isinstance(task, ChangesStructure):
        child.parent_lattice = task.parent_lattice_after(material)
    if preview.structure is not start.atoms:
        child.formula = true_formula(preview.structure)
    doubts = calculator.doubts(start.atoms) if calculator else []
    child.warnings = tuple(dict.fromkeys([*start.warnings, *doubts, *preview.warnings]))
    child.notes = _notes(task, start, child, preview.notes)


def _preview(given: PlannedInput) -> Input:
    branch = given.branch
    assert branch.atoms is not None
    material = Material(branch.atoms, Context(pressure_GPa=branch.pressure_GPa))
    return Input(given.name, given.label, branch.task, {}, material)


def _common_formula(branches: list[PlannedStep]) -> str | None:
    """The one that they share, else their system, such as Au-Cu."""
    formulas = {branch.formula for branch in branches if branch.formula}
    elements = {element for branch in branches if branch.atoms for element in branch.atoms.elements}
    return formulas.pop() if len(formulas) == 1 else "-".join(sorted(elements)) or None


def _merged(inherited: Variant, own: Variant, step_id: str) -> Variant:
    return inherited | {f"{step_id}.{key}" if key in inherited else key: value for key, value in own.items()}


def _notes(task: Task, start: PlannedStep, child: PlannedStep, own: list[str]) -> tuple[str, ...]:
    notes = []
    for before in (start, *child.input_steps):
        notes += [note for note in before.notes if note != before.calculator_note]
    notes += own
    if start.pressure_GPa != child.pressure_GPa and "pressure_GPa" not in task.model_fields_set:
        notes.append(
            f"Relaxed at 0 GPa, not the {start.pressure_GPa:g} GPa of its start: no pressure_GPa was given."
        )
    if child.calculator_note:
        notes.append(child.calculator_note)
    return tuple(dict.fromkeys(notes))
