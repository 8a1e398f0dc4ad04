"""What state flows and jobs are in, and waiting for that to change. This never loads jobflow."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass

from atomatic_wf.states import catalog
from atomatic_wf.states.index import JobRow
from atomatic_wf.store import Store, locks

_PROGRESS_EVERY_SECONDS = 0.25


@dataclass
class JobStatus:
    """A job together with all that replaced it. Calculations are the jobs that declare a version."""

    id: str
    name: str
    state: str
    error: str | None
    cached: bool  # it has calculations, and all were reused
    done: int  # calculations that have a record
    total: int  # calculations known so far
    core_seconds: float
    members: list[str]


@dataclass
class FlowStatus:
    """A flow's state, and those of its jobs by their IDs."""

    id: str
    name: str
    state: str
    error: str | None
    jobs: dict[str, JobStatus]


@dataclass
class FlowSummary:
    """What a listing shows of a flow."""

    id: str
    name: str
    state: str
    created: str
    error: str | None
    materials: list[str]
    calculators: list[str]


def status(store: Store, flow_id: str, only: Collection[str] | None = None) -> FlowStatus:
    """Return the flow with its top-level jobs, or with those in `only`, which may also be inner jobs."""
    flow, rows = catalog.look_up(store, flow_id, only)
    members = defaultdict(list)
    for row in rows:
        if row.is_member:
            members[row.owner].append(row)
    if only is None:
        chosen = [row for row in rows if row.owner is None]
    else:
        wanted = set(only)
        chosen = [row for row in rows if row.id in wanted]
    jobs = {row.id: _rolled_up(row, members) for row in chosen}
    if flow.state == "interrupted" and catalog.queued_jobs(store, flow_id):
        _correct_by_queue(store, flow_id, list(jobs.values()))
    return FlowStatus(flow.id, flow.name, flow.state, flow.error, jobs)


def _correct_by_queue(store: Store, flow_id: str, jobs: list[JobStatus]) -> None:
    """A flow whose coordinator died is interrupted, but its jobs in Slurm's queue are alive."""
    from atomatic_wf.engine.slurm.cluster import live_states

    live = live_states(store, flow_id)
    for job in jobs:
        if job.state in ("interrupted", "waiting") and not live.keys().isdisjoint([job.id, *job.members]):
            job.state = "waiting" if live.get(job.id) == "pending" else "running"


def _rolled_up(job: JobRow, members: dict[str | None, list[JobRow]]) -> JobStatus:
    family = [job]
    for row in family:
        family.extend(members.get(row.id, ()))
    total = sum(row.total for row in family)
    return JobStatus(
        id=job.id,
        name=job.name,
        state=job.state,
        error=job.error,
        cached=job.state == "finished" and 0 < total == sum(row.reused for row in family),
        done=sum(row.done for row in family),
        total=total,
        core_seconds=sum(row.core_seconds for row in family),
        members=[row.id for row in family[1:]],
    )


def list_flows(store: Store, limit: int | None = None) -> list[FlowSummary]:
    """Return the flows, the newest first. One whose record is damaged is listed as failed."""
    rows = catalog.newest_flows(store, limit)
    return [
        FlowSummary(
            row.id,
            row.name,
            row.state,
            row.created,
            row.error,
            row.materials.splitlines(),
            row.calculators.splitlines(),
        )
        for row in rows
    ]


def wait(
    store: Store,
    flow_id: str,
    timeout: float | None = None,
    on_progress: Callable[[FlowStatus], None] | None = None,
) -> FlowStatus:
    """Return when nothing runs any more, for whatever reason, or after `timeout` seconds."""
    began = next_report = time.monotonic()
    reported = None
    lock = store.lock_path(flow_id)
    while locks.is_held(lock):
        now = time.monotonic()
        if timeout is not None and now - began >= timeout:
            break
        if on_progress and now >= next_report:
            current = status(store, flow_id)
            if current != reported:
                reported = current
                on_progress(current)
            # However large the flow, watching it takes a twentieth of a core at most.
            next_report = now + max(_PROGRESS_EVERY_SECONDS, 20 * (time.monotonic() - now))
        time.sleep(min(max((now - began) / 100, 0.003), 0.1))
    final = status(store, flow_id)
    if on_progress and final != reported:
        on_progress(final)
    return final
