"""Which of a flow's jobs may run, and what state each is in. No files, processes or jobflow.

The coordinator feeds it as jobs end, and a replay feeds it from the records, so the two cannot disagree.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from atomatic_wf.store.ids import job_id
from atomatic_wf.store.records import JobRecord

UNFINISHED = ("failed", "interrupted", "cancelled")  # the first of these among the parts is the whole's state


@dataclass
class Completion:
    """The little that a graph needs to know of a record."""

    response: dict[str, Any]
    reused: bool
    core_seconds: float

    @classmethod
    def of(cls, record: JobRecord) -> "Completion":
        """Take that from a job's record."""
        return cls(record.response, record.reused_from is not None, record.core_seconds)


@dataclass(eq=False, slots=True)
class Node:
    """One job ID, through all the replacements that keep it."""

    id: str
    name: str
    position: int
    planned: dict[str, Any]  # its current index, as `engine.plans` describes it
    owner: "Node | None" = None  # the job that created it
    is_member: bool = False  # whether the owner, and so the owner's children, wait for it
    phase: str = "waiting"  # of the current index: waiting, ready, running, or how it ended
    state: str | None = None  # set once it and all its members have ended
    error: str | None = None
    started: bool = False
    stops_children: bool = False
    is_pending: bool = False  # it ended with no result, but only because something was killed or cancelled
    parent_ids: list[str] = field(default_factory=list)  # for provenance, over all its indexes
    parents: list["Node"] = field(default_factory=list)  # what the current index waits for
    children: list["Node"] = field(default_factory=list)
    members: list["Node"] = field(default_factory=list)
    open_parents: int = 0
    open_members: int = 0
    calculations: int = 0
    calculations_done: int = 0
    calculations_reused: int = 0
    core_seconds: float = 0.0

    @property
    def options(self) -> dict[str, Any]:
        """What the job's metadata asks of the engine."""
        return self.planned["options"]

    @property
    def shown_state(self) -> str:
        """Its state for a user, which is `waiting` or `running` until it has ended."""
        return self.state or ("running" if self.started else "waiting")


class Graph:
    """The jobs of one flow and how far each has come, built up from its plan and then from its records."""

    def __init__(self, flow_id: str, plan: list[dict[str, Any]]) -> None:
        self.flow_id = flow_id
        self.nodes: dict[str, Node] = {}
        self.changed: set[Node] = set()  # emptied by whoever copies the graph to the index
        self.stopped_by: Node | None = None
        self.cancelled = False
        self.n_records = 0
        self.loss: str | None = None  # what is known of records that it once had
        self.error: str | None = None  # of the coordinator itself
        self._unsettled: deque[Node] = deque()
        self._add(plan, None)

    def put_back(self, node: Node) -> None:
        """Note that a job which was handed to a worker has to wait after all."""
        node.phase, node.started = "ready", node.planned["index"] > 1
        self.changed.add(node)
        self._unsettled.append(node)

    def mark_started(self, node: Node) -> None:
        """Note that a worker has taken up the job."""
        node.started = True
        self.changed.add(node)

    def finish(self, node: Node, outcome: Completion) -> list[Node]:
        """Take in a record. Returns the nodes that have a new job to run, which may include this one."""
        self.mark_started(node)
        self.n_records += 1
        node.phase = "finished"
        node.core_seconds += outcome.core_seconds
        if outcome.reused and "version" not in node.options:  # reused whole, with all that it would plan
            node.calculations += 1
        if outcome.reused or "version" in node.options:
            node.calculations_done += 1
            node.calculations_reused += outcome.reused
        node.planned = {**node.planned, "job": None}
        node.stops_children |= outcome.response.get("stop_children", False)
        self._unsettled.append(node)
        if outcome.response.get("stop_jobflow"):
            self.stopped_by = node
            self._unsettled.extend(self.nodes.values())
            return []
        return self._add(outcome.response.get("new_jobs", []), node)

    def end(self, node: Node, phase: str, error: str) -> None:
        """Note that the job's current index gave no record."""
        node.phase, node.error = phase, error
        self._unsettled.append(node)

    def settle(self) -> list[Node]:
        """Work out what follows from the latest news. Returns the jobs that have become ready to run."""
        ready = []
        while self._unsettled:
            node = self._unsettled.popleft()
            if self.stopped_by and node.phase in ("waiting", "ready"):
                self._skip(node, f"'{self.stopped_by.name}' ({self.stopped_by.id}) stopped the flow.", True)
            if node.phase == "waiting" and not node.open_parents and self._may_run(node):
                node.phase = "ready"
                ready.append(node)
            if not node.state and not node.open_members and node.phase not in ("waiting", "ready", "running"):
                self._close(node)
        return ready

    def halt(self) -> None:
        """Give every open job its state for a flow that has no coordinator any more."""
        self.settle()
        for node in self.nodes.values():
            if not node.state and (self.cancelled or node.started):
                node.state = "cancelled" if self.cancelled else "interrupted"
                self.changed.add(node)

    def verdict(self) -> tuple[str, str | None]:
        """The state and error of a flow that has been halted."""
        states = {node.state for node in self.nodes.values()}
        if states <= {"finished", "skipped"}:
            return "finished", None
        if self.loss:
            return "interrupted", self.loss
        if self.cancelled:
            return "cancelled", None
        if (
            self.error
            or None in states
            or any(n.state == "interrupted" and not n.error for n in self.nodes.values())
        ):
            return "interrupted", f"{self.error or 'Its process died.'} `atomatic resume` continues it."
        state = next(state for state in UNFINISHED if state in states)
        causes = [node for node in self.nodes.values() if node.phase == state]
        more = f" (and {len(causes) - 1} more)" if len(causes) > 1 else ""
        return state, _blame(causes[0]) + more if causes else None

    def _add(self, plan: list[dict[str, Any]], owner: Node | None) -> list[Node]:
        nodes = []
        for planned in plan:
            identifier = job_id(self.flow_id, planned["uuid"])
            if owner and identifier == owner.id:
                node = owner
                node.planned, node.phase = planned, "waiting"
            elif identifier in self.nodes:
                continue  # jobflow, too, keeps one output for a uuid and an index
            else:
                node = self.nodes[identifier] = Node(
                    identifier, planned["name"], len(self.nodes), planned, owner
                )
                if owner and planned["awaited"]:
                    node.is_member = True
                    owner.members.append(node)
                    owner.open_members += 1
            node.calculations += "version" in node.options
            nodes.append(node)
        for node in nodes:
            self._link(node)
        self.changed.update(nodes)
        self._unsettled.extend(nodes)
        return nodes

    def _link(self, node: Node) -> None:
        # A member reads what its owners have stored so far: waiting for them would be waiting for itself.
        waiting_for_it, inner = {node.id}, node
        while inner.is_member and inner.owner:
            inner = inner.owner
            waiting_for_it.add(inner.id)
        after = [job_id(self.flow_id, uuid) for uuid in node.planned["after"]]
        known = [*node.parent_ids, *after, *node.options.get("parents", [])]
        node.parent_ids = [parent for parent in dict.fromkeys(known) if parent != node.id]
        node.parents = [self.nodes[p] for p in after if p in self.nodes and p not in waiting_for_it]
        node.open_parents += sum(not parent.state for parent in node.parents)
        for parent in node.parents:
            parent.children.append(node)

    def _may_run(self, node: Node) -> bool:
        for parent in node.parents:
            if parent.stops_children:
                return self._skip(node, f"'{parent.name}' ({parent.id}) stopped its children.", True)
        # A job that accepts missing inputs must not make do without one that a resume would bring.
        node.is_pending = any(parent.is_pending for parent in node.parents)
        for parent in node.parents:
            if parent.state != "finished" and (node.is_pending or not node.planned["tolerant"]):
                return self._skip(node, f"Its parent '{parent.name}' ({parent.id}) did not finish.", False)
        return True

    def _skip(self, node: Node, reason: str, on_purpose: bool) -> bool:
        node.phase, node.error = "skipped", reason
        node.stops_children |= on_purpose
        return False

    def _close(self, node: Node) -> None:
        node.state = node.phase
        if node.phase in ("finished", "skipped") and (cause := _first_cause(node)):
            node.state = cause.state if cause.state in UNFINISHED else "failed"
            node.error = _blame(cause) if cause.phase == cause.state else cause.error
        node.is_pending |= node.state in ("interrupted", "cancelled")
        node.is_pending |= any(member.is_pending for member in node.members)
        self.changed.add(node)
        for child in node.children:
            child.open_parents -= 1
            self._unsettled.append(child)
        if node.is_member and node.owner:
            node.owner.open_members -= 1
            self._unsettled.append(node.owner)


def _first_cause(node: Node) -> Node | None:
    """The member that keeps this job from finishing. A failure that a later member accepts does not."""
    causes = [
        member
        for member in node.members
        if member.state != "finished"
        and not member.stops_children
        and not (member.state == "failed" and member.children and _are_tolerant(member.children))
    ]
    return min(causes, key=lambda member: (*UNFINISHED, "skipped").index(member.shown_state), default=None)


def _are_tolerant(nodes: list[Node]) -> bool:
    return all(node.planned["tolerant"] for node in nodes)


def _blame(node: Node) -> str:
    return f"'{node.name}' ({node.id}): {node.error}"
