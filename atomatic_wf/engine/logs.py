"""The story of a flow or a job, as text: attempts, errors, and the end of what its programs wrote."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from atomatic_wf.engine.states import status
from atomatic_wf.errors import StoreError
from atomatic_wf.states import catalog
from atomatic_wf.states.index import JobRow
from atomatic_wf.states.lookup import flow_of
from atomatic_wf.store import Store
from atomatic_wf.store.events import read_events

_MOST_JOBS = 200
_LOG_LINES = 200
_FILE_LINES = 15


def read_log(store: Store, identifier: str) -> str:
    """Return the text that `atomatic log` shows for the full ID of a flow or a job."""
    from atomatic_wf.engine.context import read_tail
    from atomatic_wf.engine.detach import OUTPUT_FILE

    is_flow = identifier.startswith("f")
    flow_id = identifier if is_flow else flow_of(store, identifier)
    flow, rows = catalog.look_up(store, flow_id, None if is_flow else [identifier])
    events = defaultdict(list)
    for event in read_events(store, flow_id):
        events[event.get("job")].append(event)
    lines = []
    if is_flow:
        lines += [f"flow {flow.id} '{flow.name}': {flow.state}", *_indent(flow.error)]
        for event in events[None]:
            lines += _indent(_describe(event))
    else:
        family = {identifier}
        for job in status(store, flow_id, [identifier]).jobs.values():
            family.update(job.members)
        rows = [row for row in rows if row.id in family]
    # In a large flow, the jobs that need attention come before those that are merely done or waiting.
    shown = sorted(rows, key=lambda row: row.state in ("finished", "waiting", "skipped"))[:_MOST_JOBS]
    for row in sorted(shown, key=lambda row: row.position):
        lines += ["", *_job_lines(store, row, events[row.id], with_files=not is_flow)]
    if len(rows) > len(shown):
        lines += ["", f"{len(rows) - len(shown)} more jobs are left out. `atomatic log JOB` shows one."]
    output = read_tail(store.flow_folder(flow_id) / OUTPUT_FILE) if is_flow else ""
    if output:
        lines += ["", "--- end of what the coordinator and the workers printed ---", output]
    return "\n".join(lines).strip() + "\n"


def _job_lines(store: Store, row: JobRow, events: list[dict[str, Any]], with_files: bool) -> list[str]:
    from atomatic_wf.engine.context import read_tail, tail
    from atomatic_wf.engine.leftovers import live_output

    texts = [_describe(event) for event in events]
    if row.error and not any(event.get("error") == row.error for event in events):
        texts.append(row.error)
    texts.append(read_tail(store.log_path(row.flow_id, row.id), _LOG_LINES))
    queue_note = store.flow_folder(row.flow_id) / catalog.QUEUE_NOTES / row.id
    for folder in (store.work_folder(row.flow_id) / row.id, queue_note / "attempt"):
        output = live_output(folder)
        if output:
            texts.append(f"--- the program's output so far ---\n{output}")
    with suppress(StoreError):
        record = store.job(row.id) if row.state == "finished" else None
        if record:
            how = f"reused from {record.reused_from}" if record.reused_from else "finished"
            texts.append(f"{record.header['completed_at'][:19]}Z {how} ({row.core_seconds:.2f} core-seconds)")
            files = record.files if with_files else {}
            texts += [f"--- end of {name} ---\n{tail(text, _FILE_LINES)}" for name, text in files.items()]
    lines = [f"job {row.id} '{row.name}': {row.state}"]
    for text in texts:
        lines += _indent(text)
    return lines


def _describe(event: dict[str, Any]) -> str:
    details = ", ".join(
        f"{key} {event[key]}" for key in ("host", "pid", "cores", "slurm_job", "records") if key in event
    )
    text = f"{str(event['time'])[:19]}Z {event['event']}" + (f" ({details})" if details else "")
    return f"{text}: {event['error']}" if "error" in event else text


def _indent(text: str | None) -> list[str]:
    return [f"  {line}" for line in (text or "").splitlines()]
