"""What the coordinator and its workers tell each other."""

import hashlib
import os
from dataclasses import dataclass
from typing import Any

from atomatic_wf.states.graph import Completion
from atomatic_wf.store import Store


@dataclass
class Assignment:
    """All that a worker or a cluster's node is told to make one attempt at a job."""

    root: str
    flow_id: str
    job_id: str
    planned: dict[str, Any]
    parents: list[str]
    reuse: bool
    profile: dict[str, Any] | None
    cores: int = 1
    look_up_only: bool = False  # answer from a stored result or not at all
    claimed: bool = False  # the coordinator holds the claim on the reuse key
    on_cluster: bool = False
    create_folder: bool = False


@dataclass
class Failure:
    """Why an attempt left no record, and the state that the job is in for it."""

    state: str  # failed, skipped, interrupted or cancelled
    error: str
    is_disk_full: bool = False


@dataclass
class NotStored:
    """No record answers for this reuse key, and the worker was not free to compute it."""

    key: str


Reply = Completion | Failure | NotStored


def process_tag(store: Store, flow_id: str, job_id: str = "") -> str:
    """Return the mark of one job's external programs. Without `job_id` it starts all the flow's tags."""
    return f"{hashlib.sha256(os.fsencode(store.root)).hexdigest()[:12]}-{flow_id}-{job_id}"
