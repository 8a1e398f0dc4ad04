"""Where a result came from: through replacements, reuse and other flows, back to the input files."""

import hashlib
from collections import defaultdict
from functools import cache
from typing import Any

from atomatic_wf.states.catalog import look_up
from atomatic_wf.states.index import JobRow
from atomatic_wf.states.lookup import flow_of
from atomatic_wf.store.ids import job_id
from atomatic_wf.store.records import JobRecord
from atomatic_wf.store.store import Store
from atomatic_wf.store.values import strict_json


def lineage(store: Store, identifier: str) -> dict[str, Any]:
    """A job, or all of a flow's jobs, with everything that led to them. Older flows come first.

    Each job names its `parents`, the job that planned it (`created_by`), and the job that computed it if it
    was `reused_from` one. All of these are in the graph.
    """
    walk = _Walk(store)
    if identifier.startswith("f"):
        walk.load_flow(identifier)
        walk.visit(list(walk.rows))
    else:
        walk.visit([identifier])
    flow_ids = {walk.rows[name].flow_id for name in walk.reached} | {identifier} & walk.flow_ids
    flows = sorted(map(store.flow, flow_ids), key=lambda flow: flow.created)
    order = {flow.id: position for position, flow in enumerate(flows)}
    rows = sorted(
        (walk.rows[name] for name in walk.reached), key=lambda row: (order[row.flow_id], row.position)
    )
    return {
        "jobs": [walk.describe(row) for row in rows],
        "flows": [
            {
                "flow_id": flow.id,
                "name": flow.name,
                "created": flow.created,
                "imported": flow.imported,
                "files": {name: hashlib.sha256(data).hexdigest() for name, data in flow.files.items()},
            }
            for flow in flows
        ],
    }


class _Walk:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.flow_ids: set[str] = set()
        self.rows: dict[str, JobRow] = {}
        self.members: dict[str | None, list[str]] = defaultdict(list)
        self.reached: set[str] = set()
        self.headers = cache(self._headers)
        self.planners = cache(self._planners)

    def load_flow(self, flow_id: str) -> None:
        if flow_id not in self.flow_ids:
            self.flow_ids.add(flow_id)
            for row in look_up(self.store, flow_id, None)[1]:
                self.rows[row.id] = row
                if row.is_member:
                    self.members[row.owner].append(row.id)

    def visit(self, pending: list[str]) -> None:
        expanded = set()
        while pending:
            name = pending.pop()
            if name in expanded or not (row := self._row(name)):
                continue
            expanded.add(name)
            self.reached.add(name)
            pending += [*row.parents.split(), *self.members[name]]
            pending += [header["reused_from"] for header in self.headers(name) if header["reused_from"]]
            # A planner led to this job, but what it planned besides, and made of the results, did not.
            while row.owner:
                self.reached.add(row.owner)
                pending += self.planners(row.owner).get(row.id, [])
                row = self.rows[row.owner]

    def describe(self, row: JobRow) -> dict[str, Any]:
        headers = self.headers(row.id)
        return {
            "job_id": row.id,
            "flow_id": row.flow_id,
            "name": row.name,
            "state": row.state,
            "parents": [parent for parent in row.parents.split() if parent in self.reached],
            "created_by": row.owner,
            "reused_from": headers[-1]["reused_from"] if headers else None,
            "metadata": strict_json(headers[0]["metadata"]) if headers else {},
        }

    def _row(self, name: str) -> JobRow | None:
        """None for a job that its flow no longer knows: a damaged planner ran again, and planned anew."""
        if name not in self.rows:
            record = self.store.job(name)
            if record or not self.flow_ids:
                self.load_flow(record.flow_id if record else flow_of(self.store, name))
        return self.rows.get(name)

    def _records(self, name: str) -> list[JobRecord]:
        return [record for path in self.store.job_paths(name) if (record := self.store.read_job(path))]

    def _headers(self, name: str) -> list[dict[str, Any]]:
        return [
            {"reused_from": record.reused_from, "metadata": record.metadata} for record in self._records(name)
        ]

    def _planners(self, name: str) -> dict[str, list[str]]:
        """For each job that this one created, the parents that it had at the time."""
        return {
            job_id(record.flow_id, planned["uuid"]): record.parents
            for record in self._records(name)
            for planned in record.response.get("new_jobs", [])
        }
