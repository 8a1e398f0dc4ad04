"""Which steps must wait for results before they can be planned, and what can be said of them until then."""

from atomatic_wf.errors import InputError
from atomatic_wf.prose import listed, unique
from atomatic_wf.workflow.block_parts import Decides, Selects
from atomatic_wf.workflow.documents.schema import Document, Step
from atomatic_wf.workflow.documents.sources import SourcesRead
from atomatic_wf.workflow.planning.branches import label_of
from atomatic_wf.workflow.planning.cost_bound import most_at_once, worst_case
from atomatic_wf.workflow.planning.planned import PlannedInput, PlannedStep
from atomatic_wf.workflow.stored_step import PLANNED_AFTER
from atomatic_wf.workflow.task import Workload

_MOST_FAULTS = 3


def late_step_ids(document: Document) -> set[str]:
    """Return the steps whose branches or parameters depend on a result, and all that follow them."""
    late: set[str] = set()
    for step in document.in_running_order():
        started_from = set(filter(None, map(document.step_named, step.sources + step.inputs)))
        for name in document.steps_named_by(step):
            task = document.steps[name].tasks[0][0]
            decides = isinstance(task, Selects) or (isinstance(task, Decides) and name in started_from)
            if decides or name in late or name in document.steps_in_parameters(step):
                late.add(step.id)
    return late


def stand_in_for_step(
    step: Step, trials: list[PlannedStep], named: dict[str, list[PlannedStep]], reading: SourcesRead
) -> PlannedStep:
    """Return one planned step for all of a late step's results, with the most that they can cost."""
    faulty = [trial for trial in trials if trial.error]
    if trials and len(faulty) == len(trials):
        raise InputError(f"step '{step.id}': {faulty[0].error}")
    if not trials:
        raise InputError(f"step '{step.id}': no branches of {listed(named)} belong together.")

    worst = worst_case(trials, lambda trial: trial.workload.core_seconds)
    costliest = max(worst, key=lambda trial: trial.workload.core_seconds)
    formulas = {trial.formula for trial in trials}
    awaited = [PlannedInput(name, label_of(name, one), one) for name, own in named.items() for one in own]
    return PlannedStep(
        step.id,
        step.task_name,
        step.given_parameters,
        formula=formulas.pop() if len(formulas) == 1 else None,
        settings=costliest.settings,
        notes=_notes(step, trials, costliest),
        warnings=_warnings(step, trials, faulty),
        workload=sum((trial.workload for trial in worst), Workload()),
        inputs={PLANNED_AFTER: awaited},
        named_jobs=tuple(reading.job_ids()),
        calculator_note=costliest.calculator_note,
        calculator_is_default=costliest.calculator_is_default,
        most_results=most_at_once(trials),
    )


def _notes(step: Step, trials: list[PlannedStep], costliest: PlannedStep) -> tuple[str, ...]:
    """Return the step's own notes, as far as they hold whatever the results will be."""
    notes = [costliest.calculator_note] if costliest.settings and costliest.calculator_note else []
    if not step.placeholders:
        inherited = {note for before in costliest.steps_before for note in before.notes}
        notes = [note for note in costliest.notes if note not in inherited]
    notes = [note for note in notes if all(note in trial.notes for trial in trials if trial.atoms)]
    if step.placeholders and costliest.settings:
        names = listed(unique(placeholder.name for placeholder in step.placeholders))
        notes.append(f"The cost of '{step.id}' is a guess until {names} is known.")
    return tuple(notes)


def _warnings(step: Step, trials: list[PlannedStep], faulty: list[PlannedStep]) -> tuple[str, ...]:
    """Return the warnings that hold whatever is chosen, and the faults that a choice would bring."""
    sound = [trial for trial in trials if trial.atoms and not step.placeholders]
    warnings = [
        text
        for text in (sound[0].all_warnings if sound else [])
        if all(text in t.all_warnings for t in sound)
    ]
    for trial in faulty[:_MOST_FAULTS]:
        warnings.append(f"'{step.id}' would fail for {label_of(step.id, trial)}: {trial.error}")
    return tuple(warnings)
