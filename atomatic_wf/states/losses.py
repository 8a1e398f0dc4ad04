"""Whether a flow that lacks records once had them."""

from typing import Any

from atomatic_wf.states.former_flows import wound_down_with_gaps
from atomatic_wf.states.graph import Graph
from atomatic_wf.store.events import add_event
from atomatic_wf.store.records import FlowRecord

LOST = "It has lost records"
_ENDED = "ended"  # the event of a coordinator that ran out of work, with the number of records by then


def find_loss(flow: FlowRecord, graph: Graph, events: list[dict[str, Any]]) -> str | None:
    """Say that the flow has lost records, and the way out; or return None.

    `graph` holds the records that are there, and `events` are those of the latest run.
    """
    way_out = (
        "Import its archive again."
        if flow.imported
        else f"Copy them back into jobs/, or let `atomatic resume {flow.id}` compute them again."
    )
    ended = [event for event in events if event["event"] == _ENDED]
    if ended:
        had = ended[-1].get("records")
        is_short = isinstance(had, int) and graph.n_records < had
        return f"{LOST}: it ended with {had}. {way_out}" if is_short else None
    if _has_orphans(graph) or wound_down_with_gaps(flow, graph, events):
        return f"{LOST}, as its log and its other records show. {way_out}"
    return None


def note_end(flow: FlowRecord, graph: Graph) -> None:
    """Log how many records the flow ends with, so that a later loss shows."""
    add_event(flow.store, flow.id, _ENDED, durable=True, records=graph.n_records)


def _has_orphans(graph: Graph) -> bool:
    """Tell whether a job has begun, though one whose output it needs has no record."""
    for node in graph.nodes.values():
        has_begun = node.phase == "finished" or (node.started and node.planned["index"] == 1)
        needs_parents = has_begun and not node.planned["tolerant"]
        if needs_parents and any(parent.phase == "waiting" for parent in node.parents):
            return True
    return False
