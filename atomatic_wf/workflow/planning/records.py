"""Planned steps as a flow's record keeps them. `stored_step.py` reads them back."""

from collections.abc import Iterable, Sequence
from typing import Any

from atomatic_wf.workflow.planning.planned import PlannedStep
from atomatic_wf.workflow.stored_step import CHOSEN_BY


def records_of(steps: Sequence[PlannedStep], job_names: Iterable[str]) -> list[dict[str, Any]]:
    """Describe each step under its job's ID, or under its uuid where the flow's ID is not known."""
    names = dict(zip(steps, job_names, strict=True))

    def name_of(step: PlannedStep) -> str | None:
        return step.parent_job if step.is_stored else step.uuid or names[step]

    def candidate_behind(step: PlannedStep) -> str | None:
        while step.chosen:
            step = step.chosen.candidate
        return name_of(step)

    records = []
    for step in steps:
        input_jobs = {}
        for parameter, given in step.inputs.items():
            input_jobs[parameter] = [candidate_behind(entry.branch) for entry in given]
        choosers = [name_of(other) for other in step.steps_before if other.chosen]
        if choosers:
            input_jobs[CHOSEN_BY] = list(dict.fromkeys(choosers))
        parent = candidate_behind(step.parent) if step.parent else step.parent_job
        records.append(
            step.to_dict() | {"job_id": names[step], "parent_job": parent, "input_jobs": input_jobs}
        )
    return records
