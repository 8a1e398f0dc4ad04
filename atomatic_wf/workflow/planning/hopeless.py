"""Refuse a plan whose faults leave nothing to answer. Among several materials, the sound ones go ahead."""

from collections import Counter

from atomatic_wf.errors import InputError
from atomatic_wf.workflow.planning.planned import PlannedStep

_MOST_CAUSES = 3


def refuse_if_hopeless(steps: list[PlannedStep], n_materials: int) -> None:
    """Raise InputError with the first causes, if the flow could give none of its final results."""
    faulty = [step for step in steps if step.error]
    if not faulty:
        return
    if n_materials == 1:
        raise InputError(_described(faulty[:1]))

    n_branches = Counter(step.step for step in steps)
    for step in faulty:
        if step.inputs and n_branches[step.step] == 1:  # the materials were all for this one result
            causes = [cause for given in step.input_steps if (cause := _first_fault(given))]
            raise InputError(_described([*causes[:_MOST_CAUSES], step]))

    continued = {before.step for step in steps for before in step.steps_before}
    final = [step for step in steps if step.step not in continued]
    # A step that is faulty, or lacks its start or an input, is planned with no atoms.
    if all(step.atoms is None for step in final):
        raise InputError(_described(faulty))


def _first_fault(step: PlannedStep) -> PlannedStep | None:
    """Return the step, this one or one before it, that keeps this branch from its result."""
    while not step.error and step.parent:
        step = step.parent
    return step if step.error else None


def _described(faulty: list[PlannedStep]) -> str:
    causes = list(dict.fromkeys(f"step '{step.step}': {step.error}" for step in faulty))
    shown = causes[: _MOST_CAUSES + 1]
    if len(causes) > len(shown):
        shown.append(f"{len(causes) - len(shown)} more branches would fail too.")
    return "\n".join(shown)
