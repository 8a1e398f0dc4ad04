"""Ask a program something on a compute node, where the login node must not run it."""

import re
import time

from atomatic_wf.engine.context import current_attempt
from atomatic_wf.engine.slurm.cluster import LATE_FILE_SECONDS
from atomatic_wf.engine.slurm.commands import SLURM_LOG, QueueFullError, clusters_of, read_queue, submit_job
from atomatic_wf.engine.slurm.profiles import Profile

_NAME = "atomatic-errand"


def output_on_node(profile: Profile, command: list[str], awaited: re.Pattern[str]) -> str:
    """Run a command on one core, and return its output once that holds the awaited text or it has ended."""
    attempt, pause = current_attempt(), min(profile.poll_seconds, 10)
    with attempt.scratch() as folder:
        number = None
        while number is None:
            try:
                number = submit_job(folder, _NAME, 1, profile.model_copy(update={"time": "5"}), command)
            except QueueFullError:
                time.sleep(profile.poll_seconds)
        attempt.log(f"waiting for Slurm job {number}, which runs {' '.join(command)}")
        log, deadline = folder / SLURM_LOG, None
        while True:
            time.sleep(pause)
            queue = read_queue([_NAME], clusters_of(profile))
            is_alive = any(entry.number == number and not entry.has_ended for entry in queue)
            output = log.read_text(errors="replace") if log.exists() else ""
            deadline = None if is_alive else deadline or time.monotonic() + LATE_FILE_SECONDS
            if awaited.search(output) or (deadline and (output or time.monotonic() > deadline)):
                return output
