"""One submitted flow: its state, its results, and control over it."""

from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

from atomatic_wf import engine
from atomatic_wf.api.results import Result
from atomatic_wf.errors import InputError, suggest
from atomatic_wf.results.recalls import Release, release_of
from atomatic_wf.states.lookup import flow_of
from atomatic_wf.store import FlowRecord, JobRecord, Store
from atomatic_wf.workflow.stored_step import StoredStep, stored_steps

if TYPE_CHECKING:
    from pandas import DataFrame


class Flow:
    """A submitted workflow. `state` and `results` are looked up each time they are read.

    >>> flow = Project("study").submit("workflows/relax_eos.yaml").wait()
    >>> flow.state
    'finished'
    >>> [result.step for result in flow.results]
    ['start', 'relaxed', 'eos']
    """

    def __init__(self, store: Store, flow_id: str, may_fork: bool = False) -> None:
        self._store, self._may_fork = store, may_fork
        self._finished: dict[str, Result] = {}
        self.id = flow_id

    def __repr__(self) -> str:
        return f"<Flow {self.id} {self.name!r}: {self.state}>"

    def _repr_html_(self) -> str:
        from atomatic_wf.present.html import flow_html

        return flow_html(self)

    def __getitem__(self, step: str) -> Result:
        """The one result of that step."""
        results = self.results
        found = [result for result in results if result.step == step]
        if not found:
            raise KeyError(f"Flow {self.id} has no step '{step}'. {suggest(step, [r.step for r in results])}")
        if len(found) > 1:
            raise KeyError(f"Step '{step}' has {len(found)} results. Choose among .results, or use .table().")
        return found[0]

    @property
    def name(self) -> str:
        return self._record.name

    @property
    def created(self) -> str:
        return self._record.created

    @property
    def origin(self) -> dict[str, Any]:
        """The thread, request and model that made it, if the agent did."""
        return self._record.info.get("origin") or {}

    @property
    def document(self) -> dict[str, Any] | None:
        """None for a plain jobflow Flow."""
        return self._record.info.get("document")

    @property
    def state(self) -> str:
        return engine.status(self._store, self.id, only=()).state

    @property
    def results(self) -> list[Result]:
        """One for each step and material, in document order."""
        return self._results(engine.status(self._store, self.id))

    def wait(self, timeout: float | None = None, progress: bool = False) -> "Flow":
        """Return when the flow has stopped, in whatever state, or after `timeout` seconds."""
        if not progress:
            engine.wait(self._store, self.id, timeout)
            return self
        from atomatic_wf.present.progress import showing_progress

        with showing_progress(self._planned) as show:
            engine.wait(self._store, self.id, timeout, show)
        return self

    def cancel(self) -> "Flow":
        """Stop it. Finished jobs are kept, and `resume` goes on from them."""
        engine.cancel(self._store, self.id)
        return self

    def resume(self) -> "Flow":
        """Run what is missing, failed or cancelled."""
        self._finished.clear()
        engine.resume(self._store, self.id, fork=self._may_fork)
        return self

    def table(self) -> "DataFrame":
        """One row for each result, with its headline numbers."""
        from pandas import DataFrame

        from atomatic_wf.results.tables import table_rows

        return DataFrame(table_rows(self.results))

    def to_dict(self) -> dict[str, Any]:
        """What `atomatic show FLOW --json` prints."""
        status = engine.status(self._store, self.id)
        results = self._results(status)
        damage = next((result._damage for result in results if result._damage), None)
        return {
            "flow_id": self.id,
            "name": self.name,
            "state": "failed" if damage and status.state == "finished" else status.state,
            "error": status.error or damage,
            "created": self.created,
            "origin": self.origin,
            "results": [result.to_dict() for result in results],
        }

    @cached_property
    def _record(self) -> FlowRecord:
        return self._store.flow(self.id)

    @cached_property
    def _release(self) -> Release:
        """The release of atomatic that submitted it."""
        return release_of(str(self._record.header.get("atomatic", "")))

    @cached_property
    def _planned(self) -> dict[str, StoredStep]:
        return stored_steps(self._record)

    @cached_property
    def _children(self) -> dict[str, list[StoredStep]]:
        children = defaultdict(list)
        for step in self._planned.values():
            for parent in step.parent_ids:
                children[parent].append(step)
        return children

    def _results(self, status: engine.FlowStatus) -> list[Result]:
        results = {
            job.id: self._finished.get(job.id) or Result(self, job, self._planned.get(job.id))
            for job in status.jobs.values()
        }
        for result in results.values():
            result._listed_with = results
        if status.state == "finished":  # nothing can change any more, so no record is read twice
            self._finished |= results
        order = {job_id: position for position, job_id in enumerate(self._planned)}
        return sorted(results.values(), key=lambda result: order.get(result.id, len(order)))

    def _result(self, job_id: str) -> Result:
        if job_id in self._finished:
            return self._finished[job_id]
        found = self._results(engine.status(self._store, self.id, only=[job_id]))
        if not found:
            raise InputError(f"Flow {self.id} has no job {job_id}. `atomatic verify` checks the project.")
        return found[0]

    def _siblings(self, step: StoredStep, task: str) -> list[str]:
        """The steps of that task which start from the same job with the same calculator."""
        others = self._children[step.parent_job] if step.parent_job else []
        return [o.job_id for o in others if (o.task, o.settings) == (task, step.settings)]

    def _has_rivals(self, step: StoredStep) -> bool:
        """Whether the flow does the same to another phase of its material, and ends there."""
        return (
            len(self._phases[step.task, step.formula, step.calculator]) > 1
            and not self._children[step.job_id]
        )

    @cached_property
    def _phases(self) -> dict[Any, set[Any]]:
        phases = defaultdict(set)
        for step in self._planned.values():
            start = step
            while start.parent_job in self._planned:
                start = self._planned[start.parent_job]
            phase = (
                start.parameters.get("prototype"),
                start.file,
                start.parent_job,
                start.variant.get("atoms"),
            )
            phases[step.task, step.formula, step.calculator].add(phase)
        return phases

    def _any_result(self, job_id: str) -> Result:
        """Also one of another flow."""
        if job_id in self._planned:
            return self._result(job_id)
        return Flow(self._store, flow_of(self._store, job_id))._result(job_id)

    def _decoded_output(self, record: JobRecord) -> Any:
        """As `run_locally` gives it. An imported record names no code by now, so none is loaded."""
        from monty.json import MontyDecoder

        return MontyDecoder().process_decoded(record.output)
