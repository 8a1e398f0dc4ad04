"""The store's lineage, with what the documents and the agent recorded beside it."""

from typing import Any

from atomatic_wf.states.lineage import lineage
from atomatic_wf.store import Store


def described_lineage(store: Store, identifier: str) -> dict[str, Any]:
    graph = lineage(store, identifier)
    planned: dict[str, dict[str, Any]] = {}
    for flow in graph["flows"]:
        info = store.flow(flow["flow_id"]).info
        flow["origin"] = info.get("origin") or {}
        planned |= {step["job_id"]: step for step in info.get("steps", [])}
    for job in graph["jobs"]:
        options = job["metadata"].get("atomatic", {})
        step = planned.get(job["job_id"], {})
        job["task"] = step.get("task", "calculation" if "calculator" in options else None)
        job["formula"] = step.get("formula")
        job["calculator"] = step.get("calculator", options.get("calculator"))
        job["source"] = options.get("source")
    return {"id": identifier, **graph}
