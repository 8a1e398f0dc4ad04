"""From what a person types to the full ID of a flow or job."""

from contextlib import suppress

from atomatic_wf.errors import InputError
from atomatic_wf.states.catalog import find_jobs
from atomatic_wf.store import Store
from atomatic_wf.store.ids import FLOW_ID, ID_PREFIX, JOB_ID, SHORTEST_PREFIX
from atomatic_wf.store.sealed import DamagedRecordError


def resolve(store: Store, text: str) -> str:
    """Return the full ID of the one flow or job whose ID starts with `text`."""
    prefix = text.strip().lower()
    if len(prefix) < SHORTEST_PREFIX:
        raise InputError(f"{text!r} is too short for an ID: give at least {SHORTEST_PREFIX} characters.")
    if not ID_PREFIX.fullmatch(prefix):
        raise store.unknown(text)
    if JOB_ID.fullmatch(prefix) and store.job_path(prefix).exists():
        return prefix
    if prefix.startswith("j"):
        matches = list(find_jobs(store, prefix))
    else:
        folders = [prefix] if FLOW_ID.fullmatch(prefix) else store.flow_folders()
        matches = [name for name in folders if name.startswith(prefix) and store.flow_path(name).exists()]
    if len(matches) > 1:
        raise InputError(f"{text!r} starts several IDs: {', '.join(sorted(matches))}. Give more of it.")
    if not matches:
        raise store.unknown(text)
    return matches[0]


def flow_of(store: Store, job_id: str) -> str:
    """Return the ID of the flow that a job belongs to, even if the job has no sound record."""
    with suppress(DamagedRecordError):
        record = store.job(job_id)
        if record:
            return record.flow_id
    flow_id = find_jobs(store, job_id).get(job_id)
    if flow_id:
        return flow_id
    raise store.unknown(job_id)
