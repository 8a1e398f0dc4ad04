"""Submit, resume and cancel. Each changes a flow's files only while it holds the flow's lock."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atomatic_wf import __version__
from atomatic_wf.engine.cores import core_budget, memory_budget_MB
from atomatic_wf.errors import AtomaticError, InputError, StoreError
from atomatic_wf.states import catalog
from atomatic_wf.states.named_jobs import outside_parents, with_named_jobs
from atomatic_wf.store import FlowRecord, Store, locks
from atomatic_wf.store.events import add_event, begin_run, now, read_events
from atomatic_wf.store.links import no_new_removal, refuse_if_half_removed
from atomatic_wf.store.records import flow_content
from atomatic_wf.store.sealed import write_once

if TYPE_CHECKING:
    from jobflow import Flow, Job

CANCEL_PATIENCE_SECONDS = 120


def submit(
    store: Store,
    flow: "Flow | Job",
    *,
    flow_id: str,
    name: str,
    info: dict,
    files: dict[str, bytes],
    reuse: bool = True,
    executor: str | None = None,
    fork: bool = False,
    create_folders: bool = False,
) -> None:
    """Commit the flow's record and start its coordinator. A `flow_id` that exists is not submitted again."""
    from atomatic_wf.engine.plans import plan_flow
    from atomatic_wf.engine.scripts import pack_script

    def never_started() -> bool:
        events = read_events(store, flow_id)
        return not store.is_imported(flow_id) and not any(
            e["event"] in ("coordinator", "cancel") for e in events
        )

    path = store.flow_path(flow_id)
    refuse_if_half_removed(store, flow_id)
    if path.exists() and not never_started():
        return
    _check_settings(executor)
    plan = plan_flow(flow)
    script = pack_script(plan)
    parents = outside_parents(with_named_jobs(store, flow_id, info, plan))
    _check_parents(store, parents)
    header = _header(flow_id, name, reuse, executor) | ({"create_folders": True} if create_folders else {})
    content = flow_content(header, info, files, plan)
    store.prepare(flow_id)
    catalog.complete_index(store)
    lock = _lock(store, flow_id, give_up=path.exists)
    if lock is None:
        return  # a twin of this call got there first
    try:
        with no_new_removal(store):
            refuse_if_half_removed(store, flow_id)
            _check_parents(store, parents)
            is_new = write_once(path, content, store.work_folder(flow_id))
        if is_new or never_started():
            _launch(store, store.flow(flow_id), lock, script, fork)
    finally:
        os.close(lock)


def resume(store: Store, flow_id: str, fork: bool = False) -> None:
    """Run the jobs that have no sound record. Nothing happens to a flow that is running, or complete."""
    from atomatic_wf.engine.leftovers import clear_attempts
    from atomatic_wf.engine.scripts import pack_script

    flow = _own_flow(store, flow_id, "resumed")
    _check_settings(flow.executor)
    store.prepare(flow_id)
    catalog.complete_index(store)
    lock = _lock(store, flow_id, lambda: catalog.look_up(store, flow_id)[0].state == "running")
    if lock is None:
        return
    try:
        _check_not_removed(store, flow_id)
        clear_attempts(store, flow_id)
        _launch(store, flow, lock, pack_script(flow.plan()), fork)
    finally:
        os.close(lock)


def cancel(store: Store, flow_id: str) -> None:
    """Stop the flow, its programs and its Slurm jobs, and return when they have ended. Records stay."""
    from atomatic_wf.engine.coordinator import CANCEL_REQUEST
    from atomatic_wf.engine.leftovers import clear_attempts

    _own_flow(store, flow_id, "cancelled")
    request = store.flow_folder(flow_id) / CANCEL_REQUEST
    next_waking, deadline = time.monotonic() + 1, time.monotonic() + CANCEL_PATIENCE_SECONDS

    def ask_again() -> bool:
        nonlocal next_waking
        request.touch()  # each time, because a resume that was just starting withdraws it
        if time.monotonic() > next_waking:
            _wake_coordinator(store, flow_id)
            next_waking = time.monotonic() + 1
        return time.monotonic() > deadline

    lock = _lock(store, flow_id, ask_again)
    if lock is None:
        raise AtomaticError(
            f"Flow {flow_id} is asked to stop, but has not yet. `atomatic log {flow_id}` gives its "
            "coordinator's host and process ID: cancel it there, as its owner."
        )
    try:
        request.unlink(missing_ok=True)
        _check_not_removed(store, flow_id)
        clear_attempts(store, flow_id)
        if catalog.queued_jobs(store, flow_id):
            from atomatic_wf.engine.slurm.cluster import Cluster
            from atomatic_wf.engine.slurm.profiles import Profile

            Cluster(store, flow_id, Profile()).cancel_all()
        if catalog.reindex(store, flow_id, as_lock_holder=True)[0].state == "interrupted":
            add_event(store, flow_id, "cancel", durable=True)
            catalog.reindex(store, flow_id, as_lock_holder=True)
    finally:
        locks.release(lock)


def _wake_coordinator(store: Store, flow_id: str) -> None:
    """Wake a coordinator that a signal has stopped, since it holds the lock and reads no request."""
    import psutil

    for event in [event for event in read_events(store, flow_id) if event["event"] == "coordinator"][-1:]:
        with suppress(psutil.Error):
            process = psutil.Process(event["pid"])
            # On another host that number is a stranger's.
            if str(store.lock_path(flow_id)) in [file.path for file in process.open_files()]:
                process.resume()


def _own_flow(store: Store, flow_id: str, verb: str) -> FlowRecord:
    refuse_if_half_removed(store, flow_id)
    flow = store.flow(flow_id)
    if flow.imported:
        raise InputError(
            f"Flow {flow_id} came from an archive, so it cannot be {verb}. Nothing that an archive names "
            "is run: export its document, read it, and submit that."
        )
    return flow


def _check_not_removed(store: Store, flow_id: str) -> None:
    """Refuse a removed flow. The caller holds the flow's lock, so any later removal is refused."""
    with no_new_removal(store):
        refuse_if_half_removed(store, flow_id)
        if not store.flow_path(flow_id).exists():
            raise store.unknown(flow_id)


def _check_parents(store: Store, parents: set[str]) -> None:
    for parent in sorted(parents):
        record = store.job(parent)
        if record:
            refuse_if_half_removed(store, record.flow_id)
        if not (record and store.is_here_to_stay(record)):
            raise InputError(f"The flow starts from job {parent}, which has no record in {store.root}.")


def _check_settings(executor: str | None) -> None:
    """A bad setting is refused here, because a detached coordinator has nobody to tell."""
    core_budget()
    memory_budget_MB()
    if executor is not None:
        import shutil

        from atomatic_wf.engine.slurm.profiles import load_profile

        load_profile(executor)
        if not shutil.which("sbatch"):
            raise InputError(
                f"Executor '{executor}' needs Slurm's sbatch. Submit from the cluster's login node."
            )


def _header(flow_id: str, name: str, reuse: bool, executor: str | None) -> dict[str, Any]:
    return {
        "id": flow_id,
        "name": name,
        "created": now(),
        "reuse": reuse,
        "executor": executor,
        "atomatic": __version__,
        "working_folder": str(Path.cwd()),
        "python_path": [str(Path(entry).absolute()) for entry in sys.path],
    }


def _lock(store: Store, flow_id: str, give_up: Callable[[], bool]) -> int | None:
    try:
        lock = locks.acquire(store.lock_path(flow_id))
        while lock is None and not give_up():
            time.sleep(0.01)
            lock = locks.acquire(store.lock_path(flow_id))
    except OSError as error:
        raise StoreError(f"Flow {flow_id} cannot be locked in {store.root}: {error.strerror}.") from error
    return lock


def _launch(store: Store, flow: FlowRecord, lock: int, script: bytes, fork: bool) -> None:
    from atomatic_wf.engine.coordinator import CANCEL_REQUEST
    from atomatic_wf.engine.detach import start_coordinator
    from atomatic_wf.states.losses import note_end
    from atomatic_wf.states.replay import replay

    try:
        (store.flow_folder(flow.id) / CANCEL_REQUEST).unlink(missing_ok=True)
        begin_run(store, flow.id)
        graph = replay(store, flow, repair=True)
        is_complete = not graph.settle() and not catalog.queued_jobs(store, flow.id)
        if is_complete and all(node.state for node in graph.nodes.values()):
            note_end(flow, graph)
            catalog.index_graph(store, flow, graph, *graph.verdict())
            return
        catalog.index_graph(store, flow, graph, "running", None)
        start_coordinator(store, flow.id, lock, script, fork)
    except OSError as error:
        problem = f"Flow {flow.id} is stored, but could not be started: {error.strerror}."
        raise StoreError(f"{problem} `atomatic resume {flow.id}` tries again.") from error
