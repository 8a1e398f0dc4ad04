"""Rebuilds a flow's graph from its files. Resuming, indexing and verifying all start here."""

import os
from collections import deque
from collections.abc import Callable

from atomatic_wf.states.graph import UNFINISHED, Completion, Graph, Node
from atomatic_wf.states.losses import find_loss
from atomatic_wf.states.named_jobs import linked_plan
from atomatic_wf.store import reuse
from atomatic_wf.store.events import latest_run, read_events
from atomatic_wf.store.records import FlowRecord, JobRecord
from atomatic_wf.store.sealed import DamagedRecordError, make_folder
from atomatic_wf.store.store import Store


def replay(
    store: Store, flow: FlowRecord, *, repair: bool = False, visit: Callable[[JobRecord], None] | None = None
) -> Graph:
    """Return the flow's graph as its records and events have it.

    With `repair`, a damaged record is moved aside, and its job runs again. Without, that job has failed.
    """
    # Events are read before records: a job that ends in between then counts as finished, not as never begun.
    events = latest_run(read_events(store, flow.id))
    graph = Graph(flow.id, linked_plan(flow))
    queue = deque(graph.nodes.values())
    while queue:
        node = queue.popleft()
        try:
            record = find_record(store, node.id, node.planned["index"], repair)
        except DamagedRecordError as error:
            graph.end(node, "failed", str(error))
            continue
        if record:
            queue.extend(graph.finish(node, Completion.of(record)))
            if record.reuse_key and not record.reused_from and not flow.imported:
                reuse.offer(store, record.reuse_key, record.id)
            if visit:
                visit(record)
    for event in events:
        _apply(graph, graph.nodes.get(event.get("job", "")), event)
    if not repair:
        graph.loss = find_loss(flow, graph, events)
    return graph


def find_record(store: Store, job_id: str, index: int, repair: bool = False) -> JobRecord | None:
    """Return the record that answers for one index of a job."""
    for path in (store.job_path(job_id, index), store.job_path(job_id)):
        try:
            record = store.read_job(path)
        except DamagedRecordError:
            if not repair:
                raise
            make_folder(store.root / "damaged")
            path.rename(store.root / "damaged" / f"{path.stem}-{os.urandom(4).hex()}")
            continue
        # A higher index means that this one's record was lost: the job runs again to restore the way there.
        if record and record.index == index:
            return record
    return None


def _apply(graph: Graph, node: Node | None, event: dict) -> None:
    if event["event"] == "cancel":
        graph.cancelled = True
    elif event["event"] == "crash":
        graph.error = str(event.get("error"))
    elif node and node.phase == "waiting":
        if event["event"] == "started":
            graph.mark_started(node)
        elif event["event"] in (*UNFINISHED, "skipped"):
            graph.end(node, event["event"], str(event.get("error")))
