"""What is known of a flow without reading its jobs' records: its own record, its steps and their states."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import Any

from atomatic_wf import engine
from atomatic_wf.store import FlowRecord, Store
from atomatic_wf.workflow.stored_step import StoredStep, steps_from, stored_steps

Release = tuple[int, ...]


class StepGraph:
    """The steps of one flow, by job ID and in document order, with the links between them."""

    def __init__(self, steps: dict[str, StoredStep]) -> None:
        self.steps = steps
        self._children: dict[str, list[StoredStep]] = defaultdict(list)
        for step in steps.values():
            for parent_id in step.parent_ids:
                self._children[parent_id].append(step)

    def is_last(self, job_id: str) -> bool:
        """Tell whether no step of this flow builds on that job."""
        return job_id not in self._children

    def siblings(self, step: StoredStep, task: str) -> list[str]:
        """Return the IDs of the steps of that task which start from the same job with the same calculator."""
        others = self._children.get(step.parent_job or "", [])
        alike = (task, step.settings, step.parent_job)
        return [other.job_id for other in others if (other.task, other.settings, other.parent_job) == alike]

    def has_rivals(self, step: StoredStep) -> bool:
        """Tell whether the flow does the same to another phase of the step's material, and ends there."""
        return self.is_last(step.job_id) and len(self._phases[step.task, step.formula, step.calculator]) > 1

    @cached_property
    def _phases(self) -> dict[Any, set[Any]]:
        """The starting structures on which each task is done, by task, formula and calculator."""
        phases = defaultdict(set)
        for step in self.steps.values():
            start = step
            while start.parent_job in self.steps:
                start = self.steps[start.parent_job]
            prototype, atoms = start.parameters.get("prototype"), start.variant.get("atoms")
            phase = (prototype, start.file, start.parent_job, atoms)
            phases[step.task, step.formula, step.calculator].add(phase)
        return phases


class FlowOutline:
    """A stored flow without its results. `graph` and `status` alone read its steps and their states."""

    def __init__(self, store: Store, flow_id: str) -> None:
        self.store = store
        self.id = flow_id

    @cached_property
    def graph(self) -> StepGraph:
        """The flow's steps. A plain jobflow Flow has none."""
        return StepGraph(stored_steps(self.record))

    def status(self, only: Collection[str] | None = None) -> engine.FlowStatus:
        """Look up the state of the flow, and of all its steps or of the jobs in `only`."""
        status = engine.status(self.store, self.id, only=only)
        if only == () or not self._planning_jobs:
            return status
        if any(step.is_unplanned for step in self.steps.values()):
            del self.graph  # it may have been planned since
        return self._with_late_steps(status, only)

    def _with_late_steps(self, status: engine.FlowStatus, only: Collection[str] | None) -> engine.FlowStatus:
        """Put the results of each step that was planned late in the place of the job that planned them."""
        jobs = dict(status.jobs)
        if only is None:
            jobs = {job_id: job for job_id, job in jobs.items() if job_id in self.steps}
            jobs |= engine.status(self.store, self.id, only=self.steps.keys() - jobs.keys()).jobs
        for job_id in (self.steps.keys() if only is None else self.steps.keys() & only) - jobs.keys():
            # The index is a moment behind the record that planned it.
            jobs[job_id] = engine.JobStatus(
                job_id, self.steps[job_id].step, "waiting", None, False, 0, 0, 0.0, []
            )
        return replace(status, jobs=jobs)

    def results_planned_by(self, job_id: str) -> list[str]:
        """Return the IDs that have taken the place of a job which stood for a whole step."""
        step = self._planning_jobs.get(job_id)
        if step is None or job_id in self.steps:
            return []
        return [other.job_id for other in self.steps.values() if other.step == step.step]

    @cached_property
    def _planning_jobs(self) -> dict[str, StoredStep]:
        return steps_from(step for step in self.record.info.get("steps", []) if step.get("most_results"))

    @property
    def steps(self) -> dict[str, StoredStep]:
        """The flow's steps by job ID, in document order."""
        return self.graph.steps

    @property
    def state(self) -> str:
        """The flow's state, which is looked up each time."""
        return self.status(only=()).state

    @cached_property
    def record(self) -> FlowRecord:
        """The record that was written when the flow was submitted."""
        return self.store.flow(self.id)

    @property
    def name(self) -> str:
        """The name of its document, or of its jobflow Flow."""
        return self.record.name

    @property
    def created(self) -> str:
        """The time of its submission, in UTC and in ISO format."""
        return self.record.created

    @property
    def origin(self) -> dict[str, Any]:
        """The thread, request and model that made it, if the agent did."""
        return self.record.info.get("origin") or {}

    @property
    def document(self) -> dict[str, Any] | None:
        """The document as it was submitted, or None for a plain jobflow Flow."""
        return self.record.info.get("document")

    @cached_property
    def release(self) -> Release:
        """The release of atomatic that submitted it, such as (0, 2) for 0.2.1."""
        version = str(self.record.header.get("atomatic", ""))
        return tuple(int(part) for part in version.split(".")[:2] if part.isdigit())
