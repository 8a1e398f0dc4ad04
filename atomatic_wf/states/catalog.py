"""True states, quickly: from the index where it can be trusted, and from a replay of the files where not."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from atomatic_wf.errors import InputError, StoreError
from atomatic_wf.states.index import Index, IndexedFlow, JobRow
from atomatic_wf.store import locks
from atomatic_wf.store.events import events_path
from atomatic_wf.store.links import half_removed_text
from atomatic_wf.store.records import FlowRecord
from atomatic_wf.store.store import Store

if TYPE_CHECKING:
    from atomatic_wf.states.graph import Graph, Node

QUEUE_NOTES = "queue"  # in a flow's folder: one folder for each job that is with Slurm
QUEUED_TASK = "task.json"
_HALF_REMOVED = "half-removed"  # a stamp that the index never holds
_JUST_REMOVED = (InputError, FileNotFoundError)  # what reading a flow raises once it is gone


def stamp(store: Store, flow_id: str) -> str:
    """Return a text that changes when the flow's record is damaged, it gets an event, or it is removed."""
    if store.is_half_removed(flow_id):
        return _HALF_REMOVED
    try:
        record = store.flow_path(flow_id).stat()
    except FileNotFoundError:
        raise store.unknown(flow_id) from None
    events = 0
    with suppress(FileNotFoundError):
        events = events_path(store, flow_id).stat().st_size
    return f"{record.st_size}/{record.st_mtime_ns}/{events}"


def flow_row(store: Store, flow: FlowRecord, state: str, error: str | None = None) -> IndexedFlow:
    """Return the index's row for a flow in this state, stamped as its files are at this moment."""
    named = ("\n".join(flow.named_by_steps[key]) for key in ("formula", "calculator"))
    return IndexedFlow(
        flow.id, _text(flow.name), flow.created, state, error and _text(error), stamp(store, flow.id), *named
    )


def job_rows(graph: "Graph", nodes: Iterable["Node"]) -> list[JobRow]:
    """Return the index's rows for these jobs of a graph."""
    return [
        JobRow(
            node.id,
            graph.flow_id,
            node.position,
            node.owner.id if node.owner else None,
            node.is_member,
            _text(node.name),
            node.shown_state,
            _text(node.error) if node.state and node.error else None,
            node.calculations,
            node.calculations_done,
            node.calculations_reused,
            node.core_seconds,
            " ".join(node.parent_ids),
        )
        for node in nodes
    ]


def _text(text: str) -> str:
    return text.encode(errors="replace").decode()  # SQLite refuses the stray surrogates of a file's name


def look_up(
    store: Store, flow_id: str, only: Collection[str] | None = ()
) -> tuple[IndexedFlow, list[JobRow]]:
    """Return a flow's row, with at least the jobs in `only` and their members, or with all its jobs."""
    # Twice, as the coordinator may have written its last rows and ended since they were first read.
    for _ in range(2):
        indexed = Index(store).flow(flow_id, only)
        if indexed and _checked(store, indexed[0]):
            return indexed
    return reindex(store, flow_id)


def _checked(store: Store, row: IndexedFlow) -> IndexedFlow | None:
    """Return the row if it is still true."""
    if row.state != "running" and row.stamp == stamp(store, row.id):
        return row
    if row.state == "running" and locks.is_held(store.lock_path(row.id)):
        return row
    return None


def index_graph(store: Store, flow: FlowRecord, graph: "Graph", state: str, error: str | None) -> bool:
    """Write all of a flow's rows, and tell whether that worked. The caller holds the flow's lock."""
    return Index(store).replace(flow_row(store, flow, state, error), job_rows(graph, graph.nodes.values()))


def reindex(store: Store, flow_id: str, as_lock_holder: bool = False) -> tuple[IndexedFlow, list[JobRow]]:
    """Replay a flow from its files, and return its true rows. They are indexed unless it is running."""
    from atomatic_wf.states.replay import replay

    while True:
        before = stamp(store, flow_id)
        alive = not as_lock_holder and locks.is_held(store.lock_path(flow_id))
        flow = store.flow(flow_id)
        graph = replay(store, flow)
        if alive or stamp(store, flow_id) == before:  # otherwise it was resumed meanwhile
            break
    if before == _HALF_REMOVED:
        graph.halt()
        row = flow_row(store, flow, "failed", half_removed_text(flow_id))
        return row, job_rows(graph, graph.nodes.values())
    if alive:
        graph.settle()
        return flow_row(store, flow, "running"), job_rows(graph, graph.nodes.values())
    graph.halt()
    row = flow_row(store, flow, *graph.verdict())._replace(stamp=before)
    jobs = job_rows(graph, graph.nodes.values())
    # Jobs that are with Slurm go on writing records with no coordinator to tell of it.
    stored = row._replace(stamp="") if queued_jobs(store, flow_id) else row
    Index(store).replace(stored, jobs, still_true=lambda: stamp(store, flow_id) == before)
    return row, jobs


def queued_jobs(store: Store, flow_id: str) -> list[str]:
    """Return the IDs of the flow's jobs that were sent to Slurm and whose fate is not recorded yet."""
    return [task.parent.name for task in (store.flow_folder(flow_id) / QUEUE_NOTES).glob(f"*/{QUEUED_TASK}")]


def newest_flows(store: Store, limit: int | None = None) -> list[IndexedFlow]:
    """Return true rows of the project's flows, the newest first."""
    indexed = Index(store).flows()
    fresh = _index_the_rest(store, indexed)
    folders = set(store.flow_folders())
    rows: list[IndexedFlow] = []
    for row in sorted((indexed | fresh).values(), key=lambda row: row.created, reverse=True):
        if limit is not None and len(rows) >= limit:
            break
        if row.id in fresh:
            rows.append(row)
        elif row.id in folders and store.flow_path(row.id).exists():
            with suppress(*_JUST_REMOVED):
                rows.append(_checked(store, row) or _reindex_or_report(store, row.id))
    return rows


def _index_the_rest(store: Store, indexed: Collection[str]) -> dict[str, IndexedFlow]:
    fresh = {}
    for flow_id in _unindexed(store, indexed):
        with suppress(*_JUST_REMOVED):
            fresh[flow_id] = _reindex_or_report(store, flow_id)
    return fresh


def _unindexed(store: Store, indexed: Collection[str]) -> list[str]:
    return [name for name in store.flow_folders() if name not in indexed and store.flow_path(name).exists()]


def _reindex_or_report(store: Store, flow_id: str) -> IndexedFlow:
    try:
        return look_up(store, flow_id)[0]
    except StoreError as error:
        changed = datetime.fromtimestamp(store.flow_path(flow_id).stat().st_mtime, UTC)
        return IndexedFlow(
            flow_id, "(damaged)", changed.isoformat(timespec="microseconds"), "failed", str(error), ""
        )


def complete_index(store: Store) -> None:
    """Replay the flows that the index lacks, which also offers their results for reuse again."""
    _index_the_rest(store, Index(store).flows())


def find_jobs(store: Store, prefix: str) -> dict[str, str]:
    """Return the IDs that start with `prefix`, each with its flow."""
    index = Index(store)
    rows = index.flows()
    found = index.jobs_starting_with(prefix)
    behind = _unindexed(store, rows)
    if not found:  # the job may be newer than the last rows that a killed coordinator wrote
        for name in store.flow_ids():
            with suppress(*_JUST_REMOVED):
                if name in rows and not _checked(store, rows[name]):
                    behind.append(name)
    for flow_id in behind:
        with suppress(StoreError, *_JUST_REMOVED):
            found |= {job.id: flow_id for job in reindex(store, flow_id)[1] if job.id.startswith(prefix)}
    return found
