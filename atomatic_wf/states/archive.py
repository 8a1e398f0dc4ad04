"""Flows with all their ancestors as one HDF5 file, to be read into another project under the same IDs.

An archive is a stranger's word. Its records are decoded and written afresh, so that they hold nothing that
makes pyiron or jobflow import code. Its flows never run, and its results never answer for a calculation.
"""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from atomatic_wf.errors import InputError, StoreError
from atomatic_wf.states import catalog
from atomatic_wf.states.lookup import flow_of, resolve
from atomatic_wf.states.losses import LOST
from atomatic_wf.states.named_jobs import outside_parents
from atomatic_wf.store.events import events_path
from atomatic_wf.store.hdf import Group, build_image, read_member
from atomatic_wf.store.ids import FLOW_ID, JOB_FILE, JOB_ID, job_id
from atomatic_wf.store.links import no_new_removal, refuse_if_half_removed
from atomatic_wf.store.records import FlowRecord, JobRecord
from atomatic_wf.store.sealed import make_folder, seal, unseal, write_once
from atomatic_wf.store.store import Store
from atomatic_wf.writing import replace_file

MALFORMED = (StoreError, OSError, KeyError, IndexError, TypeError, ValueError, AttributeError, RuntimeError)


def export_archive(store: Store, ids: Iterable[str], path: Path) -> list[str]:
    """Write the flows of `ids`, and every flow that they start from or reuse. Returns the flows' IDs."""
    full_ids = [resolve(store, text) for text in ids]
    pending = [name if name.startswith("f") else flow_of(store, name) for name in full_ids]
    flows = Group()
    with no_new_removal(store):
        while pending:
            flow_id = pending.pop(0)
            if flow_id not in flows:
                refuse_if_half_removed(store, flow_id)
                flows[flow_id], ancestors = _pack_flow(store, flow_id)
                pending += sorted(ancestors)
    replace_file(Path(path), seal("archive", build_image({"flows": flows})))
    return list(flows)


def _pack_flow(store: Store, flow_id: str) -> tuple[Group, set[str]]:
    flow_record = store.flow(flow_id)
    events = events_path(store, flow_id)
    packed = Group(
        record=flow_record.path.read_bytes(), events=events.read_bytes() if events.exists() else b""
    )
    jobs, logs, ancestors = Group(), Group(), set()
    flow, rows = catalog.reindex(store, flow_id)  # the index would not show a record that is gone
    if flow.error and flow.error.startswith(LOST):
        raise StoreError(f"Flow {flow_id} cannot be exported. {flow.error}")
    pending = []
    for row in rows:
        pending += [row.id, *row.parents.split()]
    own, seen = {row.id for row in rows}, set()
    needed = outside_parents(flow_record.plan())
    while pending:
        name = pending.pop()
        if name in seen:
            continue
        seen.add(name)
        if name not in own and name in needed and not store.job_paths(name):
            raise StoreError(
                f"Flow {flow_id} cannot be exported: it needs job {name}, whose record is missing. "
                "`atomatic verify` tells more."
            )
        for path in store.job_paths(name):
            content = path.read_bytes()
            job = JobRecord(store, path, content)
            if job.flow_id != flow_id:
                ancestors.add(job.flow_id)
                break
            jobs[path.name] = content
            pending += [*job.parents, *filter(None, [job.reused_from])]
            needed.update(filter(None, [job.reused_from]))
        if name in own and store.log_path(flow_id, name).exists():
            logs[name] = store.log_path(flow_id, name).read_bytes()
    packed.update(jobs=jobs, logs=logs)
    return packed, ancestors


def import_archive(store: Store, path: Path) -> list[str]:
    """Read an archive into the project, and return its flows' IDs. Flows that ran here stay as they are."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    try:
        flows = read_member(unseal("archive", content, "It"), "flows")
        with tempfile.TemporaryDirectory() as folder:  # a trial, so that a bad archive leaves nothing behind
            trial = Store(Path(folder))
            files = {name: _unpack_flow(trial, name, packed) for name, packed in flows.items()}
            for flow_id in files:
                _try_out(trial, flow_id, files[flow_id])
            headers = {flow_id: trial.flow(flow_id).header for flow_id in files}
    except MALFORMED as error:
        raise InputError(f"{path} is not a sound atomatic archive. {error}") from error
    with no_new_removal(store):
        _take_in(store, path, files, headers)
    return list(files)


def _take_in(store: Store, path: Path, files: dict[str, dict[Path, bytes]], headers: dict[str, Any]) -> None:
    for flow_id in files:
        refuse_if_half_removed(store, flow_id)
    present = [flow_id for flow_id in files if store.flow_path(flow_id).exists()]
    for flow_id in present:
        if store.flow(flow_id).header != headers[flow_id]:
            raise InputError(f"{path} holds another flow than the project's under the ID {flow_id}.")
    new = [flow_id for flow_id in reversed(files) if flow_id not in present or store.is_imported(flow_id)]
    for flow_id in new:  # ancestors first
        _commit(store, flow_id, files[flow_id])
    for flow_id in new:  # once every job that it names is here
        catalog.reindex(store, flow_id)


def _unpack_flow(trial: Store, flow_id: str, packed: dict[str, Any]) -> dict[Path, bytes]:
    """Return the flow's files, by their paths within a project.

    Its own record, the commit point, comes last.
    """
    if not FLOW_ID.fullmatch(flow_id) or not all(map(JOB_ID.fullmatch, packed["logs"])):
        raise ValueError("It holds an ID of the wrong form.")
    files = {trial.flow_folder(flow_id) / "imported": b""}
    for name, content in packed["jobs"].items():
        if not JOB_FILE.fullmatch(name):
            raise ValueError("It holds a file name of the wrong form.")
        job = JobRecord(trial, trial.jobs_folder / name, content)
        if not (job.flow_id == flow_id and name[:12] == job.id == job_id(flow_id, job.uuid)):
            raise ValueError(f"{name} does not belong to flow {flow_id}.")
        files[job.path] = job.rewritten()
    files |= {trial.log_path(flow_id, name): log for name, log in packed["logs"].items()}
    files[events_path(trial, flow_id)] = packed["events"]
    flow = FlowRecord(trial, trial.flow_path(flow_id), packed["record"])
    files[flow.path] = flow.rewritten()
    return {path.relative_to(trial.root): content for path, content in files.items()}


def _try_out(trial: Store, flow_id: str, files: dict[Path, bytes]) -> None:
    for path, content in files.items():
        (trial.root / path).parent.mkdir(parents=True, exist_ok=True)
        (trial.root / path).write_bytes(content)
    for job in catalog.reindex(trial, flow_id)[1]:
        if not all(map(JOB_ID.fullmatch, job.parents.split())):
            raise ValueError(f"Job {job.id} has a parent of the wrong form.")


def _commit(store: Store, flow_id: str, files: dict[Path, bytes]) -> None:
    store.prepare(flow_id)
    for relative, content in files.items():
        path = store.root / relative
        make_folder(path.parent)
        is_longer_diary = (
            path.suffix in (".jsonl", ".log") and path.exists() and path.stat().st_size < len(content)
        )
        if is_longer_diary:  # the flow was exported again after it had gone on
            path.unlink()
        write_once(path, content, store.work_folder(flow_id))
