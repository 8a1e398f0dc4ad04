"""Progress of a flow on standard error: a bar on a terminal, an occasional line elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from atomatic_wf.engine import FlowStatus
from atomatic_wf.engine.cores import core_budget
from atomatic_wf.prose import unique
from atomatic_wf.results.flow_outline import FlowOutline
from atomatic_wf.workflow.stored_step import StoredStep, submitted_steps

Steps = dict[str, StoredStep]

_UNDER_WAY = ("running", "waiting")
_ESTIMATES_HOLD_WITHIN = 3  # a factor
_QUIET_SECONDS = 2  # short work needs no progress
_SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_progress(flow: FlowOutline) -> Iterator[Callable[[FlowStatus], None]]:
    """Give a function that shows each status of the flow that it is called with, until the block ends."""
    if not sys.stderr.isatty():
        yield _line_printer(flow)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns: Any = (
        SpinnerColumn(),
        BarColumn(20),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda status: bar.update(
            task, description=_describe(status, submitted_steps(flow.record)), completed=_share_done(status)
        )


def _line_printer(flow: FlowOutline) -> Callable[[FlowStatus], None]:
    due = time.monotonic() + _QUIET_SECONDS

    def show(status: FlowStatus) -> None:
        nonlocal due
        if time.monotonic() >= due and status.state == "running":
            print(_describe(status, submitted_steps(flow.record)), file=sys.stderr, flush=True)
            due = time.monotonic() + _SECONDS_BETWEEN_LINES

    return show


def _share_done(status: FlowStatus) -> float:
    shares = []
    for job in status.jobs.values():
        shares.append(job.done / (job.total + 1) if job.state in _UNDER_WAY else 1.0)
    return sum(shares) / max(len(shares), 1)


def _time_left(status: FlowStatus, steps: Steps) -> str:
    """Say how long the flow will take, from the plan's estimate and the cost of what is done."""
    expected = done = 0.0
    for step in steps.values():
        job = status.jobs.get(step.job_id)
        if job and job.state in (*_UNDER_WAY, "finished") and not job.cached:
            share = job.done / max(step.n_calculations, job.total + 0.5)
            # A step's first calculations may be its cheapest, so their count alone would promise too much.
            begun = min(step.core_seconds * share, _ESTIMATES_HOLD_WITHIN * job.core_seconds)
            expected += step.core_seconds
            done += step.core_seconds if job.state == "finished" else begun
    if not expected:
        return ""
    spent = sum(job.core_seconds for job in status.jobs.values())
    # A tenth of the plan counts as done at its estimate, so that the first calculations cannot sway it.
    slowness = (spent + expected / 10) / (done + expected / 10)
    seconds = (expected - done) * slowness / core_budget()
    if seconds < 20:
        return ""
    if seconds > 5400:
        return f"about {seconds / 3600:.1f} h left"
    return f"about {max(seconds / 60, 1):.0f} min left"


def _describe(status: FlowStatus, steps: Steps) -> str:
    jobs = status.jobs.values()
    n_ended = sum(1 for job in jobs if job.state not in _UNDER_WAY)
    n_calculations = sum(job.done for job in jobs)
    parts = [f"{status.id}: {n_ended} of {len(jobs)} steps, {n_calculations} calculations done"]
    running = unique(job.name for job in jobs if job.state == "running")
    if running:
        parts.append(f"running {', '.join(running[:3])}")
    parts.append(_time_left(status, steps))
    return "; ".join(filter(None, parts))
