"""A plan as a jobflow Flow."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jobflow import Flow, Job

from atomatic_wf.tasks.jobs import StepMaker, refuse

if TYPE_CHECKING:
    from atomatic_wf.documents.plan import PlannedStep


def compile_steps(steps: list[PlannedStep], name: str) -> Flow:
    """One job for each planned step, in the same order. It needs nothing of our engine or store."""
    jobs: dict[PlannedStep, Job] = {}
    for step in steps:
        unmade = []
        ancestor: PlannedStep | None = step
        while ancestor is not None and ancestor not in jobs:
            unmade.append(ancestor)
            ancestor = ancestor.parent
        for planned in reversed(unmade):
            jobs[planned] = _job(planned, jobs[planned.parent] if planned.parent else None)
    return Flow([jobs[step] for step in steps], name=name)


def _job(step: PlannedStep, parent: Job | None) -> Job:
    source = parent.output if parent else step.source.material.to_value({}) if step.source else None
    if step.error:
        return Job(refuse, (step.error, source), name=step.step)
    parameters = {} if step.task == "structure" else step.parameters
    job = StepMaker(name=step.step, task=step.task, parameters=parameters, calculator=step.settings).make(
        source
    )
    if step.parent_job:
        job.metadata["atomatic"]["parents"] = [step.parent_job]
    if step.source and step.source.file:
        job.metadata["atomatic"]["source"] = {"file": step.source.file, "sha256": step.source.sha256}
    return job
