"""The stored jobs that a flow names, by whatever parameter.

A plan lists those that the planner looked up as `parents`. A stored plan may lack some, and a plug-in may
take an ID as plain text, so the steps of the document are searched as well.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from atomatic_wf.store import FlowRecord, job_id
from atomatic_wf.store.ids import ID_PREFIX, JOB_FILE, JOB_ID
from atomatic_wf.store.layout import ProjectFolder

_NO_PARAMETERS = ("id", "task")


def linked_plan(flow: FlowRecord) -> list[dict[str, Any]]:
    """Return the flow's plan, in which each job has all that its step names among its `parents`."""
    return with_named_jobs(flow.store, flow.id, flow.info, flow.plan())


def outside_parents(plan: list[dict[str, Any]]) -> set[str]:
    """Return the IDs of the stored jobs of other flows that a plan starts from."""
    parents = set()
    for planned in plan:
        parents.update(planned["options"].get("parents", []))
    return parents


def with_named_jobs(
    store: ProjectFolder, flow_id: str, info: dict[str, Any], plan: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Return the plan with each stored job that a step names added to the `parents` of the step's jobs."""
    named = _named_by_step(store, info)
    if not named:
        return plan
    step_of = {step["job_id"]: step["step"] for step in info["steps"]}
    steps = [step_of.get(job_id(flow_id, planned["uuid"])) for planned in plan]
    # Where a step ranges over several jobs, the plan knows better which result has which.
    listed = defaultdict(set)
    for step, planned in zip(steps, plan, strict=True):
        listed[step].update(planned["options"].get("parents", []))
    linked = []
    for step, planned in zip(steps, plan, strict=True):
        missing = named.get(step, set()) - listed[step]
        if missing:
            parents = [*planned["options"].get("parents", []), *sorted(missing)]
            planned = planned | {"options": planned["options"] | {"parents": parents}}
        linked.append(planned)
    return linked


def _named_by_step(store: ProjectFolder, info: dict[str, Any]) -> dict[Any, set[str]]:
    """Return, by step, the jobs that it names and that have a record."""
    document = {key.strip().lower(): value for key, value in (info.get("document") or {}).items()}
    names = list(dict.fromkeys(step["step"] for step in info.get("steps", [])))  # in document order
    named = defaultdict(set)
    for name, step in zip(names, document.get("steps", []), strict=False):
        parameters = [value for key, value in step.items() if key.strip().lower() not in _NO_PARAMETERS]
        for text in set(_texts(parameters)) - set(names):
            for job in _jobs_starting_with(store, text.strip().lower()):
                named[name].add(job)
    return named


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _jobs_starting_with(store: ProjectFolder, prefix: str) -> set[str]:
    if JOB_ID.fullmatch(prefix):
        return {prefix} if store.job_paths(prefix) else set()
    if not (prefix.startswith("j") and ID_PREFIX.fullmatch(prefix)):
        return set()
    return {path.name[:12] for path in store.jobs_folder.glob(f"{prefix}*") if JOB_FILE.fullmatch(path.name)}
