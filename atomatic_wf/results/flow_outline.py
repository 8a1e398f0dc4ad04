"""What is known of a flow without reading its jobs' records: its own record, its steps and their states."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import Any

from atomatic_wf import engine
from atomatic_wf.store import FlowRecord, Store
from atomatic_wf.workflow.stored_step import StoredStep, stored_steps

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
        return [other.job_id for other in others if (other.task, other.settings) == (task, step.settings)]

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
        return engine.status(self.store, self.id, only=only)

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
