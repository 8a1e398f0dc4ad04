"""What a Slurm job runs: one attempt, told by the folder that the coordinator prepared."""

import json
import os
import sys
from pathlib import Path

from atomatic_wf.engine.attempt import make_attempt
from atomatic_wf.engine.coordinator import enter_submitters_place
from atomatic_wf.engine.messages import Failure
from atomatic_wf.engine.slurm.cluster import FAILURE_FILE, read_task
from atomatic_wf.engine.workers import limit_threads
from atomatic_wf.store import Store


def main(folder: Path) -> int:
    """Make the attempt that the folder describes, and return the exit status.

    A failure leaves a file there.
    """
    task, _ = read_task(folder)
    store = Store(Path(task.root))
    enter_submitters_place(store.flow(task.flow_id))
    limit_threads(min(task.cores, int(os.environ.get("SLURM_CPUS_ON_NODE", task.cores))))
    reply = make_attempt(store, task)
    if isinstance(reply, Failure):
        (folder / FAILURE_FILE).write_text(json.dumps(vars(reply)))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute()))
