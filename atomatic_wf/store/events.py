"""A flow's diary of what leaves no record: runs, attempts, failures and cancellations.

Only the holder of the flow's lock adds to it. A lost or torn line can make a job look interrupted or waiting,
and never finished, because that is for records to say.
"""

import json
import os
import socket
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from atomatic_wf import __version__
from atomatic_wf.store.layout import ProjectFolder
from atomatic_wf.store.sealed import FORMAT_VERSION
from atomatic_wf.store.sharing import open_shared


def now() -> str:
    """Return the time in UTC, in the form that records and events hold."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


def events_path(store: ProjectFolder, flow_id: str) -> Path:
    """Return the path of the flow's diary, which has one JSON object on each line."""
    return store.flow_folder(flow_id) / "events.jsonl"


def add_event(
    store: ProjectFolder, flow_id: str, event: str, *, durable: bool = False, **details: Any
) -> None:
    """Add a line to the diary. With `durable`, it survives a power cut."""
    line = json.dumps({"time": now(), "event": event, **details})
    # On a full disk the flow must still wind down in order.
    with suppress(OSError):
        _append(store, flow_id, line, durable)


def begin_run(store: ProjectFolder, flow_id: str) -> None:
    """Mark a submission or a resume. Failures and cancellations before the mark no longer count."""
    mark = {"time": now(), "event": "run", "format": FORMAT_VERSION, "host": socket.gethostname()}
    mark["atomatic"] = __version__
    _append(store, flow_id, json.dumps(mark), durable=False)


def _append(store: ProjectFolder, flow_id: str, line: str, durable: bool) -> None:
    with open(events_path(store, flow_id), "ab+", opener=open_shared) as file:
        is_torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
        start = b"\n" if is_torn else b""
        file.write(start + line.encode() + b"\n")
        if durable:
            file.flush()
            os.fsync(file.fileno())


def read_events(store: ProjectFolder, flow_id: str) -> list[dict[str, Any]]:
    """Return the sound lines of the diary, the oldest first."""
    try:
        return _parse_events(events_path(store, flow_id).read_bytes())
    except FileNotFoundError:
        return []


def _parse_events(content: bytes) -> list[dict[str, Any]]:
    """Return the events in a diary's bytes, without any line that is torn or of the wrong form."""
    events = []
    for line in content.splitlines():
        with suppress(ValueError, RecursionError):
            event = json.loads(line)
            flat = isinstance(event, dict) and all(isinstance(value, str | int) for value in event.values())
            if flat and "event" in event and "time" in event:
                events.append(event)
    return events


def latest_run(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the events since the flow was last submitted or resumed."""
    marks = [position for position, event in enumerate(events) if event["event"] == "run"]
    return events[marks[-1] :] if marks else events
