"""Checks every record's checksum and links, and rebuilds the index from the files."""

from collections.abc import Iterator
from typing import Any

from atomatic_wf.errors import StoreError
from atomatic_wf.states.catalog import reindex, stamp
from atomatic_wf.states.index import Index
from atomatic_wf.states.losses import LOST
from atomatic_wf.store.events import events_path
from atomatic_wf.store.ids import JOB_FILE, job_id
from atomatic_wf.store.links import no_new_removal
from atomatic_wf.store.records import JobRecord
from atomatic_wf.store.store import Store


def verify(store: Store) -> dict[str, Any]:
    """Report the project's damaged and missing records, which `atomatic resume` computes again.

    Half-removed flows are named and not checked: what they lack was meant to go, and nothing needs them.
    """
    with no_new_removal(store):
        half_removed = sorted(filter(store.is_half_removed, store.flow_folders()))
        return _verify(store, set(half_removed)) | {"half_removed": half_removed}


def _verify(store: Store, left_out: set[str]) -> dict[str, Any]:
    # Listed before the flows, so that a flow submitted meanwhile leaves no record without its flow.
    paths = sorted(path for path in store.jobs_folder.glob("*.h5") if JOB_FILE.fullmatch(path.name))
    flow_ids = [flow_id for flow_id in store.flow_ids() if flow_id not in left_out]
    index = Index(store)
    before = index.flows()
    index.tidy(keep=store.flow_ids)
    problems: list[str] = []
    states: dict[str, str] = {}
    for flow_id in flow_ids:
        try:
            store.flow(flow_id).check()
            flow, jobs = reindex(store, flow_id)
        except StoreError as error:
            problems.append(str(error))
            continue
        states |= {job.id: job.state for job in jobs}
        was = before.get(flow_id)
        if flow.error and flow.error.startswith(LOST):
            problems.append(f"Flow {flow_id}: {flow.error}")
        elif (
            was
            and was.state == "finished"
            and was.stamp == stamp(store, flow_id)
            and flow.state == "interrupted"
        ):
            problems.append(
                f"Flow {flow_id} had finished, but has lost a record. `atomatic resume` restores it."
            )
    known_flows = set(flow_ids)
    problems += [
        f"Flow {name} has a log, but no record of its own. Copy {store.flow_path(name)} back."
        for name in store.flow_folders()
        if name not in left_out
        and events_path(store, name).exists()
        and not (store.flow_path(name).exists() or store.is_imported(name))
    ]
    jobs_found = set()
    for path in paths:
        try:
            record = store.read_job(path)
            if record and record.flow_id not in left_out:
                jobs_found.add(path.name[:12])
                problems += _broken_links(store, record, known_flows, states)
        except StoreError as error:
            jobs_found.add(path.name[:12])
            problems.append(str(error))
    problems = list(dict.fromkeys(problems))
    return {"ok": not problems, "flows": len(flow_ids), "jobs": len(jobs_found), "problems": problems}


def _broken_links(
    store: Store, record: JobRecord, flow_ids: set[str], states: dict[str, str]
) -> Iterator[str]:
    record.check()
    if not record.path.name.startswith(record.id) or record.id != job_id(record.flow_id, record.uuid):
        yield f"{record.path} is not the record of the job that it is named after."
    if record.flow_id not in flow_ids:
        yield f"Flow {record.flow_id} has job records, but no record of its own."
    if record.reused_from and not store.job_paths(record.reused_from):
        yield f"Job {record.id} reuses job {record.reused_from}, whose record is missing."
    for parent in record.parents:
        if not store.job_path(parent).exists() and not store.job_paths(parent):
            # A job that accepts missing inputs may follow one that gave none.
            rounds = filter(None, map(store.read_job, store.job_paths(record.id)))
            if states.get(parent) == "finished" or not any(r.header["tolerant"] for r in rounds):
                yield f"Job {record.id} starts from job {parent}, whose record is missing."
