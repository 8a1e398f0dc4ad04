"""Clears what a killed attempt leaves behind: its external programs and its scratch files."""

import shutil
from contextlib import suppress
from pathlib import Path

from atomatic_wf.engine.context import LIVE_OUTPUT, append_log, read_tail
from atomatic_wf.engine.messages import process_tag
from atomatic_wf.engine.processes import end_tagged
from atomatic_wf.store import Store


def clear_attempts(store: Store, flow_id: str, job_id: str = "") -> None:
    """End the programs and delete the scratch of a job whose worker is dead, or of a flow with no workers."""
    work = store.work_folder(flow_id)
    entries = list(work.glob(job_id or "*"))
    if any(entry.is_dir() for entry in entries):  # every external program has a folder
        end_tagged(process_tag(store, flow_id, job_id))
    for entry in entries:
        if entry.is_dir():
            remove_attempt(entry, store.log_path(flow_id, entry.name))
        else:
            with suppress(OSError):
                entry.unlink()


def remove_attempt(folder: Path, log_path: Path) -> None:
    """Delete an attempt's folder, once the end of its program's output is in the job's log."""
    text = live_output(folder)
    if text:
        append_log(log_path, f"--- end of the program's output when it was stopped ---\n{text}")
    shutil.rmtree(folder, ignore_errors=True)


def live_output(folder: Path) -> str:
    """Return the end of what an attempt's external program has written so far."""
    try:
        return read_tail(Path((folder / LIVE_OUTPUT).read_text()))
    except OSError:
        return ""
