"""Progress of a flow on standard error: a bar on a terminal, an occasional line elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from atomatic_wf.engine import FlowStatus

_QUIET_SECONDS = 2  # short work needs no progress
_SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_progress() -> Iterator[Callable[[FlowStatus], None]]:
    if not sys.stderr.isatty():
        yield _line_printer()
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
        yield lambda status: bar.update(task, description=_describe(status), completed=_share_done(status))


def _line_printer() -> Callable[[FlowStatus], None]:
    due = time.monotonic() + _QUIET_SECONDS

    def show(status: FlowStatus) -> None:
        nonlocal due
        if time.monotonic() >= due and status.state == "running":
            print(_describe(status), file=sys.stderr, flush=True)
            due = time.monotonic() + _SECONDS_BETWEEN_LINES

    return show


def _share_done(status: FlowStatus) -> float:
    shares = [
        job.done / (job.total + 1) if job.state in ("running", "waiting") else 1
        for job in status.jobs.values()
    ]
    return sum(shares) / max(len(shares), 1)


def _describe(status: FlowStatus) -> str:
    jobs = status.jobs.values()
    ended = sum(job.state not in ("running", "waiting") for job in jobs)
    running = list(dict.fromkeys(job.name for job in jobs if job.state == "running"))[:3]
    counts = f"{ended} of {len(jobs)} steps, {sum(job.done for job in jobs)} calculations done"
    return f"{status.id}: {counts}" + (f"; running {', '.join(running)}" if running else "")
