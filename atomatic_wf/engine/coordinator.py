"""The one detached process that drives a flow. It holds the flow's lock, and nothing that the files lack."""

import os
import sys
import time
import traceback
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from atomatic_wf.engine.leftovers import clear_attempts
from atomatic_wf.engine.scheduler import Scheduler
from atomatic_wf.engine.slurm.cluster import Cluster
from atomatic_wf.engine.workers import Workers
from atomatic_wf.errors import AtomaticError, StoreError
from atomatic_wf.states.catalog import flow_row, job_rows
from atomatic_wf.states.graph import Graph
from atomatic_wf.states.index import Index
from atomatic_wf.states.losses import note_end
from atomatic_wf.states.replay import replay
from atomatic_wf.store import FlowRecord, Store, locks
from atomatic_wf.store.events import add_event
from atomatic_wf.store.layout import RESERVE

CANCEL_REQUEST = "cancel-requested"  # a file, because the coordinator may be on another host
_INDEX_EVERY_SECONDS = 0.25
_RESERVE_BYTES = 16_384


def coordinate(store: Store, flow_id: str, lock: int, script: bytes) -> None:
    """Run the flow to its end, and release its lock.

    `script` is for the workers. Unpacked here, it could start threads in the process that forks them.
    """
    add_event(store, flow_id, "coordinator", pid=os.getpid())
    try:
        flow = store.flow(flow_id)
        enter_submitters_place(flow)
        _Coordinator(store, flow).run(Workers(store, script))
    except BaseException as error:
        message = str(error) if isinstance(error, AtomaticError) else f"{type(error).__name__}: {error}."
        add_event(store, flow_id, "crash", error=f"Its coordinator stopped: {message}")
        traceback.print_exc()
    finally:
        locks.release(lock)


def enter_submitters_place(flow: FlowRecord) -> None:
    """Take the submitter's import path and folder, so that jobs see what `run_locally` would show them."""
    # Its own folders stand before the standard library's archive, and win over installed modules as they did.
    entries = flow.header["python_path"]
    own = takewhile(lambda entry: not entry.endswith(".zip"), entries)
    sys.path[:] = dict.fromkeys([*own, *sys.path, *entries])
    try:
        os.chdir(flow.header["working_folder"])
    except OSError:
        os.chdir(flow.store.work_folder(flow.id))


class _Coordinator:
    def __init__(self, store: Store, flow: FlowRecord) -> None:
        self.store, self.flow = store, flow
        self.cluster = self._cluster()  # first, so that the replay sees every record that this does
        self.graph: Graph = replay(store, flow, repair=True)
        self.cancel_request: Path = store.flow_folder(flow.id) / CANCEL_REQUEST
        self.indexed_stamp: str | None = None
        self.indexed_at = time.monotonic()

    def run(self, workers: Workers) -> None:
        scheduler = Scheduler(self.store, self.flow, self.graph, workers, self.cluster)
        # Freed with the scratch files, to leave room for saying that the disk is full.
        with suppress(OSError):
            (self.store.work_folder(self.flow.id) / RESERVE).write_bytes(bytes(_RESERVE_BYTES))
        try:
            while not (cancelled := self.cancel_request.exists()) and scheduler.step():
                if self.graph.changed and time.monotonic() - self.indexed_at > _INDEX_EVERY_SECONDS:
                    self._index("running", None)
        finally:
            workers.close()
            clear_attempts(self.store, self.flow.id)
        note_end(self.flow, self.graph)
        if cancelled:
            # The index is left to a replay, which also finds what was committed while the workers were ended.
            add_event(self.store, self.flow.id, "cancel", durable=True)
            if self.cluster:
                with suppress(AtomaticError):  # `cancel` tries again, and has someone to tell
                    self.cluster.cancel_all()
            return
        if scheduler.disk_error:
            raise StoreError(f"{scheduler.disk_error} Free some space.")
        self._fail_circular_waits()
        self.graph.halt()
        self._index(*self.graph.verdict())

    def _cluster(self) -> Cluster | None:
        if self.flow.executor is None:
            return None
        from atomatic_wf.engine.slurm.profiles import load_profile

        return Cluster(self.store, self.flow.id, load_profile(self.flow.executor))

    def _fail_circular_waits(self) -> None:
        for node in reversed(self.graph.nodes.values()):
            if node.phase == "waiting":
                error = "It waits for a job that waits for it."
                add_event(self.store, self.flow.id, "failed", job=node.id, error=error)
                self.graph.end(node, "failed", error)
                self.graph.settle()

    def _index(self, state: str, error: str | None) -> None:
        graph, index = self.graph, Index(self.store)
        row = flow_row(self.store, self.flow, state, error)
        done = self.indexed_stamp and index.update(row, job_rows(graph, graph.changed), self.indexed_stamp)
        done = done or index.replace(row, job_rows(graph, graph.nodes.values()))
        if done:
            graph.changed.clear()
        self.indexed_stamp, self.indexed_at = row.stamp if done else None, time.monotonic()
