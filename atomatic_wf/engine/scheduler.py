"""Decides which ready job runs next, where, and on how many cores.

A job that can use several cores, or that goes to Slurm, is first looked up on one core. Cores are then shared
among real calculations only, and a reused result never waits in a queue.
"""

import time
from collections import deque
from math import ceil
from typing import Any

from atomatic_wf.engine.cores import Slots, core_budget, memory_budget_MB
from atomatic_wf.engine.messages import Assignment, Failure, NotStored, Reply
from atomatic_wf.engine.slurm.cluster import Cluster, Lost, News, Started
from atomatic_wf.engine.workers import Workers
from atomatic_wf.states.graph import Completion, Graph, Node
from atomatic_wf.states.replay import find_record
from atomatic_wf.store import FlowRecord, Store, locks, reuse
from atomatic_wf.store.events import add_event

_PASSING_SECONDS = 3.0  # a one-core job that is younger than this may well end in a moment
_LONGEST_HOLD_BACK_SECONDS = 6.0


class Scheduler:
    """The queues of one flow's ready jobs. The coordinator calls `step` until nothing is left."""

    def __init__(
        self, store: Store, flow: FlowRecord, graph: Graph, workers: Workers, cluster: Cluster | None
    ) -> None:
        self.store, self.flow, self.graph, self.cluster = store, flow, graph, cluster
        self.profile: dict[str, Any] | None = cluster.profile.model_dump() if cluster else None
        self.slots = Slots(store, core_budget())
        self.slot_MB = memory_budget_MB() / self.slots.budget
        self.workers = workers
        self.narrow: deque[Node] = deque()  # to run on one core
        self.underway: deque[Node] = deque()  # to run on one core, for a job that waits for them
        self.unchecked: deque[Node] = deque()  # to look up, before they join one of the next two
        self.wide: deque[Node] = deque()  # to run on as many cores as can be had
        self.outbound: deque[Node] = deque()  # to send to Slurm
        self.parked: dict[str, list[Node]] = {}  # by a reuse key that someone else is computing
        self.claims: dict[str, tuple[str, int]] = {}  # by job ID: the reuse key and its lock
        self.granted: dict[str, list[int]] = {}  # by job ID
        self.holding_back_since: float | None = None
        self.disk_error: str | None = None  # nothing more is started, since it could not be stored

    def step(self) -> bool:
        """Start what can start, and take in what ends within a moment. False when nothing is left to do."""
        for node in self.graph.settle():
            self._enqueue(node)
        self._unpark()
        if self.graph.stopped_by or self.disk_error:
            self._drop_queued()
        self._start_local()
        if self.cluster:
            while self.outbound and self.cluster.has_room():
                self._send_out(self.cluster, self.outbound.popleft())
        is_queued = self.underway or self.narrow or self.unchecked or self.wide or self.parked
        is_out = self.outbound or (self.cluster and self.cluster.is_busy())
        if not (is_queued or is_out or self.granted):
            return False
        waits_for_others = is_queued and sum(map(len, self.granted.values())) < self.slots.budget
        for task, reply in self.workers.replies(timeout=0.02 if waits_for_others else 0.1):
            self.slots.release(self.granted.pop(task.job_id))
            self._take_reply(self.graph.nodes[task.job_id], reply, task.look_up_only)
        if self.cluster:
            for job_id, news in self.cluster.news():
                self._take_news(self.graph.nodes[job_id], news)
        return True

    def _enqueue(self, node: Node) -> None:
        if self.cluster and self.cluster.adopt(node.id):
            node.phase = "running"
            key = self.cluster.reuse_key(node.id)
            if key is not None:
                self._claim(node, key)
        elif not self._is_outbound(node) and self._most_cores(node) == self._least_slots(node) == 1:
            # What has begun is finished first, while its workers still have it in memory.
            has_begun = node.owner or node.planned["index"] > 1
            queue = self.underway if has_begun else self.narrow
            queue.append(node)
        elif self.flow.reuse and "version" in node.options:
            self.unchecked.append(node)
        else:
            self._queue_to_compute(node)

    def _queue_to_compute(self, node: Node) -> None:
        queue = self.outbound if self._is_outbound(node) else self.wide
        queue.append(node)

    def _is_outbound(self, node: Node) -> bool:
        return bool(self.cluster and node.options.get("expensive"))

    def _most_cores(self, node: Node) -> int:
        return min(node.options.get("max_cores", 1), self.slots.budget)

    def _least_slots(self, node: Node) -> int:
        """A job that needs more than a core's share of the memory keeps other cores idle, or uses them."""
        return min(max(ceil(node.options.get("memory_MB", 0) / self.slot_MB), 1), self.slots.budget)

    def _unpark(self) -> None:
        for key in [key for key in self.parked if not locks.is_held(reuse.claim_path(self.store, key))]:
            for node in self.parked.pop(key):
                self._enqueue(node)

    def _drop_queued(self) -> None:
        for queue in (self.underway, self.narrow, self.unchecked, self.wide, self.outbound, self.parked):
            queue.clear()

    def _start_local(self) -> None:
        while (self.underway or self.narrow) and self.slots.collect(1):
            queue = self.underway or self.narrow
            self._start(queue.popleft(), 1)
        # Every checked job holds a claim, an open file, so only enough are checked to fill the cores.
        while self._may_check() and self.slots.collect(1):
            self._start(self.unchecked.popleft(), 1, look_up_only=True)
        while self.wide and (free := self.slots.collect(self.slots.budget)):
            cores = self._share(self.wide[0], free)
            if cores > free and self.granted:
                break  # its own jobs will free more
            if cores > free or self._should_hold_back(self.wide[0], free, cores):
                return  # with the spare slots and the turn, so that a busy flow cannot take them meanwhile
            self.holding_back_since = None
            self._start(self.wide.popleft(), cores)
        self.slots.end_turn(is_waiting=bool(self.underway or self.narrow or self.wide or self._may_check()))

    def _may_check(self) -> bool:
        return bool(self.unchecked) and len(self.wide) + len(self.outbound) < 2 * self.slots.budget

    def _share(self, node: Node, free: int) -> int:
        return max(self._least_slots(node), min(self._most_cores(node), ceil(free / len(self.wide))))

    def _should_hold_back(self, node: Node, free: int, cores: int) -> bool:
        """Tell whether waiting a moment may give a long job more cores."""
        if self._share(node, free + self.slots.recently_taken(_PASSING_SECONDS)) == cores:
            return False
        self.holding_back_since = self.holding_back_since or time.monotonic()
        return time.monotonic() - self.holding_back_since < _LONGEST_HOLD_BACK_SECONDS

    def _task(self, node: Node, **details: Any) -> Assignment:
        place = str(self.store.root), self.flow.id, node.id
        details["create_folder"] = self.flow.header.get("create_folders", False)
        return Assignment(*place, node.planned, node.parent_ids, self.flow.reuse, self.profile, **details)

    def _start(self, node: Node, n_slots: int, look_up_only: bool = False) -> None:
        self.granted[node.id] = self.slots.grant(n_slots, look_up_only or self._most_cores(node) == 1)
        cores = min(n_slots, self._most_cores(node))
        self.workers.start(
            self._task(node, cores=cores, look_up_only=look_up_only, claimed=node.id in self.claims)
        )
        node.phase = "running"
        if not look_up_only:
            self.graph.mark_started(node)
            add_event(self.store, self.flow.id, "started", job=node.id, cores=cores)

    def _send_out(self, cluster: Cluster, node: Node) -> None:
        cores = min(node.options.get("max_cores", 1), cluster.profile.cores)
        node.phase = "running"
        key = self.claims[node.id][0] if node.id in self.claims else None
        cluster.submit(self._task(node, cores=cores, claimed=True, on_cluster=True), key)

    def _take_reply(self, node: Node, reply: Reply, was_look_up: bool) -> None:
        if isinstance(reply, NotStored):
            self.graph.put_back(node)
            if was_look_up and self._claim(node, reply.key):
                self._queue_to_compute(node)
            else:
                self.parked.setdefault(reply.key, []).append(node)
            return
        # A worker can die between committing its record and saying so.
        if isinstance(reply, Failure):
            record = find_record(self.store, node.id, node.planned["index"], repair=True)
            if record:
                reply = Completion.of(record)
        self._drop_claim(node)
        if isinstance(reply, Completion):
            self.graph.finish(node, reply)
        else:
            add_event(self.store, self.flow.id, reply.state, durable=True, job=node.id, error=reply.error)
            self.graph.end(node, reply.state, reply.error)
            if reply.is_disk_full:
                self.disk_error = reply.error

    def _take_news(self, node: Node, news: News) -> None:
        if isinstance(news, Started):
            self.graph.mark_started(node)
            add_event(self.store, self.flow.id, "started", job=node.id)
        elif isinstance(news, Lost):
            self._drop_claim(node)
            self.graph.put_back(node)
            self._enqueue(node)
        else:
            self._take_reply(node, news, False)

    def _drop_claim(self, node: Node) -> None:
        if node.id in self.claims:
            locks.release(self.claims.pop(node.id)[1])

    def _claim(self, node: Node, key: str) -> bool:
        claim = locks.acquire(reuse.claim_path(self.store, key))
        if claim is not None:
            self.claims[node.id] = key, claim
        return claim is not None
