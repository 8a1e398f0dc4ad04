"""Where a result came from: through replacements, reuse and other flows, back to the input files."""

import hashlib
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from functools import cache
from typing import Any

from atomatic_wf.states.catalog import look_up
from atomatic_wf.states.index import JobRow
from atomatic_wf.states.lookup import flow_of
from atomatic_wf.store.ids import job_id
from atomatic_wf.store.records import FlowRecord
from atomatic_wf.store.store import Store
from atomatic_wf.store.values import strict_json


def lineage(store: Store, identifier: str) -> dict[str, Any]:
    """Return a job, or all of a flow's jobs, with everything that led to them. Older flows come first.

    Each job names its `parents`, the job that planned it (`created_by`), and the job that computed it if it
    was `reused_from` one. All of these are in the graph.
    """
    walk = _Walk(store)
    is_flow = identifier.startswith("f")
    walk.load_flow(identifier if is_flow else flow_of(store, identifier))
    rows = walk.ancestry(list(walk.rows) if is_flow else [identifier])
    flow_ids = {row.flow_id for row in rows.values()} | ({identifier} if is_flow else set())
    flows = sorted(map(store.flow, flow_ids), key=lambda flow: flow.created)
    order = {flow.id: position for position, flow in enumerate(flows)}
    in_order = sorted(rows.values(), key=lambda row: (order[row.flow_id], row.position))
    return {
        "jobs": [_described(row, walk.history(row.id), rows) for row in in_order],
        "flows": [_described_flow(flow) for flow in flows],
    }


def _described_flow(flow: FlowRecord) -> dict[str, Any]:
    return {
        "flow_id": flow.id,
        "name": flow.name,
        "created": flow.created,
        "imported": flow.imported,
        "files": {name: hashlib.sha256(data).hexdigest() for name, data in flow.files.items()},
    }


@dataclass
class _History:
    """What the records of one job, over all its rounds, say of where it came from."""

    metadata: dict[str, Any]
    reused_from: list[str]
    parents_when_planning: dict[str, list[str]]  # by the job that it planned


class _Walk:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.rows: dict[str, JobRow] = {}
        self.members: dict[str | None, list[str]] = defaultdict(list)
        self.load_flow, self.history = cache(self._load_flow), cache(self._history)

    def ancestry(self, pending: list[str]) -> dict[str, JobRow]:
        causes: dict[str, JobRow] = {}
        planners: dict[str, JobRow] = {}
        while pending:
            name = pending.pop()
            row = None if name in causes else self._row(name)
            if row is None:
                continue
            causes[name] = row
            pending += [*row.parents.split(), *self.members[name], *self.history(name).reused_from]
            # A planner led to this job, but what it planned besides, and made of the results, did not.
            while row.owner:
                pending += self.history(row.owner).parents_when_planning.get(row.id, [])
                row = self.rows[row.owner]
                planners[row.id] = row
        return planners | causes

    def _row(self, name: str) -> JobRow | None:
        """Return a job's row, or None if its flow lacks it because a damaged planner ran again."""
        record = None if name in self.rows else self.store.job(name)
        if record:
            self.load_flow(record.flow_id)
        return self.rows.get(name)

    def _load_flow(self, flow_id: str) -> None:
        for row in look_up(self.store, flow_id, None)[1]:
            self.rows[row.id] = row
            if row.is_member:
                self.members[row.owner].append(row.id)

    def _history(self, name: str) -> _History:
        records = list(filter(None, map(self.store.read_job, self.store.job_paths(name))))
        planned = {}
        for record in records:
            for job in record.response.get("new_jobs", []):
                planned[job_id(record.flow_id, job["uuid"])] = record.parents
        reused = [record.reused_from for record in records if record.reused_from]
        return _History(strict_json(records[0].metadata) if records else {}, reused, planned)


def _described(row: JobRow, history: _History, known: Container[str]) -> dict[str, Any]:
    return {
        "job_id": row.id,
        "flow_id": row.flow_id,
        "name": row.name,
        "state": row.state,
        "parents": [parent for parent in row.parents.split() if parent in known],
        "created_by": row.owner,
        "reused_from": history.reused_from[-1] if history.reused_from else None,
        "metadata": history.metadata,
    }
