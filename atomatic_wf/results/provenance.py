"""The store's lineage, with what the documents and the agent recorded beside it."""

from typing import Any

from atomatic_wf.states.lineage import lineage
from atomatic_wf.store import Store
from atomatic_wf.workflow.stored_step import StoredStep, stored_steps, submitted_steps


def described_lineage(store: Store, identifier: str) -> dict[str, Any]:
    """Return the flows and jobs behind an ID, with each flow's origin and each job's task and material."""
    graph = lineage(store, identifier)
    planned: dict[str, StoredStep] = {}
    planning: set[str] = set()  # the jobs that planned a step while the flow ran
    for flow in graph["flows"]:
        record = store.flow(flow["flow_id"])
        flow["origin"] = record.info.get("origin") or {}
        planned |= stored_steps(record)
        planning |= {job_id for job_id, step in submitted_steps(record).items() if step.is_unplanned}
    for job in graph["jobs"]:
        options = job["metadata"].get("atomatic", {})
        step = planned.get(job["job_id"])
        if step:
            job |= {"task": step.task, "formula": step.formula, "calculator": step.calculator}
        else:
            task = "calculation" if "calculator" in options else None
            task = "planning" if job["job_id"] in planning else task
            job |= {"task": task, "formula": None, "calculator": options.get("calculator")}
        job["source"] = options.get("source")
    return {"id": identifier, **graph}
