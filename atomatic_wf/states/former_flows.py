"""What can be told of the flows that earlier releases stored with fewer events."""

from typing import Any

from atomatic_wf.states.graph import Graph
from atomatic_wf.store.layout import RESERVE
from atomatic_wf.store.records import FlowRecord


def wound_down_with_gaps(flow: FlowRecord, graph: Graph, events: list[dict[str, Any]]) -> bool:
    """Tell whether a flow whose log names no release, and so never notes its end, has lost records.

    A job that started and has no outcome is the trace of a kill only if the coordinator's reserve is left.
    """
    kinds, work = {event["event"] for event in events}, flow.store.work_folder(flow.id)
    if flow.imported or "started" not in kinds or kinds & {"cancel", "crash"} or "atomatic" in events[0]:
        return False
    has_gaps = any(node.started and node.phase == "waiting" for node in graph.nodes.values())
    return has_gaps and work.is_dir() and not (work / RESERVE).exists()
