"""Turns jobflow's Flows and Responses into plans: plain JSON that the coordinator and readers understand.

A plan lists jobs, each as {uuid, index, name, after, tolerant, awaited, options, job}. Only `job` names code,
and only a worker unpacks it.
"""

from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise
from typing import Any

from jobflow import Flow, Job, JobOrder, OnMissing, Response
from jobflow.core.job import store_inputs
from monty.json import jsanitize

from atomatic_wf.engine.packing import pack_job
from atomatic_wf.errors import InputError
from atomatic_wf.limits import MAX_JOBS
from atomatic_wf.store.ids import JOB_ID

OPTIONS_KEY = "atomatic"
_OPTION_TYPES = {
    "version": str,
    "max_cores": int,
    "memory_MB": int,
    "expensive": bool,
    "parents": list,
    "as_json": list,  # members that are bookkeeping, and far quicker to store as one text than as datasets
}
# A replacement does not inherit these.
_ABOUT_ONE_FUNCTION = ("version", "max_cores", "memory_MB", "expensive")


def plan_flow(flow: Flow | Job) -> list[dict[str, Any]]:
    """Return the plan of a new flow, or raise InputError for one that could never run to its end."""
    plan = _plan(flow)
    if len(plan) > MAX_JOBS:
        raise InputError(f"The flow has {len(plan):,} jobs, and the limit is {MAX_JOBS:,}. Split it.")
    after = {planned["uuid"]: planned["after"] for planned in plan}
    if len(after) < len(plan):
        raise InputError("Two jobs of the flow have the same uuid.")
    for planned in plan:
        if planned["index"] != 1:
            raise InputError(
                f"Job '{planned['name']}' has index {planned['index']}, but a new job has index 1."
            )
        if not planned["tolerant"] and not all(uuid in after for uuid in planned["after"]):
            raise InputError(
                f"Job '{planned['name']}' refers to the output of a job that is not in the flow. "
                "Add that job, or pass its stored output as a value."
            )
    try:
        TopologicalSorter(after).prepare()
    except CycleError:
        raise InputError("The flow's jobs refer to each other in a circle, so none can run first.") from None
    return plan


def plan_response(job: Job, response: Response, output_refers_to: set[str]) -> dict[str, Any]:
    """Return what a job asked of its flow, with everything left out that it did not ask."""
    new_jobs = []
    for relation in ("replace", "detour", "addition"):
        flow = getattr(response, relation)
        if flow is not None:
            _hand_on_options(job, flow)
            for planned in _plan(flow):
                planned["awaited"] = relation != "addition" or planned["uuid"] in output_refers_to
                new_jobs.append(planned)
    asked = {
        "new_jobs": new_jobs,
        "stop_children": bool(response.stop_children),
        "stop_jobflow": bool(response.stop_jobflow),
        "stored_data": jsanitize(response.stored_data, enum_values=True, allow_bson=True),
    }
    return {key: value for key, value in asked.items() if value}


def passes_output_on(job: Job) -> bool:
    """Tell whether jobflow added this job to give a replacement's output the uuid of the original."""
    return getattr(job.function, "original", job.function) is store_inputs.original  # type: ignore[attr-defined]


def _hand_on_options(job: Job, flow: Flow | Job) -> None:
    if isinstance(flow, Flow):
        for item in flow:
            _hand_on_options(job, item)
    elif flow.uuid == job.uuid:
        flow.index = job.index + 1
        options = job.metadata.get(OPTIONS_KEY, {})
        inherited = {key: value for key, value in options.items() if key not in _ABOUT_ONE_FUNCTION}
        if inherited:
            flow.metadata = flow.metadata | {OPTIONS_KEY: inherited | flow.metadata.get(OPTIONS_KEY, {})}


def _plan(flow: Flow | Job) -> list[dict[str, Any]]:
    if isinstance(flow, Job):
        return [_plan_job(flow)]
    if not isinstance(flow, Flow):
        raise InputError(f"A jobflow Flow or Job is needed, not a {type(flow).__name__}.")
    parts = [part for part in map(_plan, flow) if part]
    if flow.order == JobOrder.LINEAR:
        for earlier, later in pairwise(parts):
            _chain(earlier, later)
    return list(chain.from_iterable(parts))


def _chain(earlier: list[dict[str, Any]], later: list[dict[str, Any]]) -> None:
    """Make the first jobs of the later part wait for the last jobs of the earlier one."""
    with_children = set(chain.from_iterable(planned["after"] for planned in earlier))
    leaves = [planned["uuid"] for planned in earlier if planned["uuid"] not in with_children]
    among_later = {planned["uuid"] for planned in later}
    for planned in later:
        if among_later.isdisjoint(planned["after"]):
            planned["after"] = list(dict.fromkeys(planned["after"] + leaves))


def _plan_job(job: Job) -> dict[str, Any]:
    packed, references = pack_job(job)
    return {
        "uuid": job.uuid,
        "index": job.index,
        "name": str(job.name),
        "after": references,
        # jobflow makes a replacement's output None when its source fails. A record is for ever, so not here.
        "tolerant": job.config.on_missing_references != OnMissing.ERROR and not passes_output_on(job),
        "options": _options(job),
        "job": packed,
    }


def _options(job: Job) -> dict[str, Any]:
    given = job.metadata.get(OPTIONS_KEY, {})
    where = f"Job '{job.name}': metadata['{OPTIONS_KEY}']"
    if not isinstance(given, dict):
        raise InputError(f"{where} must be a dict.")
    options = {key: given[key] for key in _OPTION_TYPES if given.get(key) is not None}
    for key, value in options.items():
        if not isinstance(value, _OPTION_TYPES[key]):
            raise InputError(f"{where}['{key}'] must be of type {_OPTION_TYPES[key].__name__}.")
    if options.get("max_cores", 1) < 1:
        raise InputError(f"{where}['max_cores'] must be at least 1.")
    if not all(isinstance(parent, str) and JOB_ID.fullmatch(parent) for parent in options.get("parents", [])):
        raise InputError(f"{where}['parents'] must list full job IDs.")
    return options
