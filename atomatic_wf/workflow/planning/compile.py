"""A plan as a jobflow Flow."""

from __future__ import annotations

from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, Any

from jobflow import Flow, Job

from atomatic_wf.workflow.inputs import input_fields
from atomatic_wf.workflow.jobs import StepMaker, refuse
from atomatic_wf.workflow.registry import task_class
from atomatic_wf.workflow.step import InputValue

if TYPE_CHECKING:
    from atomatic_wf.workflow.planning.planned import PlannedStep


def compile_steps(steps: list[PlannedStep], name: str) -> Flow:
    """One job for each planned step, in the same order. It needs nothing of our engine or store."""
    before = {
        step: [other for other in (step.parent, *step.input_steps) if other and not other.is_stored]
        for step in steps
    }
    jobs: dict[PlannedStep, Job] = {}
    for step in TopologicalSorter(before).static_order():
        jobs[step] = _job(step, jobs)
        _note_origins(jobs[step], step)
    return Flow([jobs[step] for step in steps], name=name)


def _job(step: PlannedStep, jobs: dict[PlannedStep, Job]) -> Job:
    def value_of(other: PlannedStep) -> Any:
        return (
            other.source.material.to_value(other.source.output)
            if other.is_stored and other.source
            else jobs[other].output
        )

    source = value_of(step.parent) if step.parent else step.source and step.source.material.to_value({})
    if step.error:
        return Job(refuse, (step.error, source), name=step.step)
    inputs = {
        name: [
            InputValue(name=i.name, label=i.label, task=i.branch.task, value=value_of(i.branch))
            for i in given
        ]
        for name, given in step.inputs.items()
    }
    parameters = {} if step.task == "structure" else step.parameters
    maker = StepMaker(name=step.step, task=step.task, parameters=parameters, calculator=step.settings)
    return maker.make(
        source, inputs, gathers=any(input_fields(task_class(step.task))[name] for name in inputs)
    )


def _note_origins(job: Job, step: PlannedStep) -> None:
    """Its file, and every stored job that it names: lineage, archives and `remove` go by these."""
    options = job.metadata.setdefault("atomatic", {})
    inputs = [other.parent_job for other in step.input_steps if other.is_stored]
    stored = [name for name in (step.parent_job, *inputs, *step.named_jobs) if name]
    if stored:
        options["parents"] = list(dict.fromkeys(stored))
    if step.source and step.source.file:
        options["source"] = {"file": step.source.file, "sha256": step.source.sha256}
