"""A flow's jobs that are with Slurm. All that is assumed is a shared file system.

Each has a folder under `queue/`, made before `sbatch` is called and removed once its fate is recorded. A new
coordinator therefore finds, and adopts, whatever a dead one left in the queue.
"""

import json
import os
import shutil
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from atomatic_wf.engine.context import append_log, read_tail
from atomatic_wf.engine.leftovers import remove_attempt
from atomatic_wf.engine.messages import Assignment, Failure
from atomatic_wf.engine.slurm.commands import (
    SLURM_LOG,
    NoAnswerError,
    QueueEntry,
    QueueFullError,
    SlurmError,
    cancel_job,
    clusters_of,
    read_queue,
    submit_job,
)
from atomatic_wf.states.catalog import QUEUE_NOTES, QUEUED_TASK, queued_jobs
from atomatic_wf.states.graph import Completion
from atomatic_wf.states.replay import find_record
from atomatic_wf.store import Store
from atomatic_wf.store.events import add_event
from atomatic_wf.store.sealed import FORMAT_VERSION
from atomatic_wf.store.sharing import make_shared_folder
from atomatic_wf.store.values import from_json, to_json

if TYPE_CHECKING:
    from atomatic_wf.engine.slurm.profiles import Profile

FAILURE_FILE = "failure.json"
_LOOK_EVERY_SECONDS = 0.5
CANCEL_PATIENCE_SECONDS = 90
LATE_FILE_SECONDS = 75  # NFS remembers for up to 60 s that a file was missing
_ON_NODE = [sys.executable, "-P", "-m", "atomatic_wf.engine.on_node", "."]


class Started:
    """The job has left the queue for a node."""


class Lost:
    """A job is to be sent again: it found no room, never arrived, or had ended before a resume."""


News = Completion | Failure | Started | Lost


@dataclass
class _Sent:
    index: int
    reuse_key: str | None
    clusters: str
    number: int | None = None  # Slurm's; for an adopted job it is found by name
    has_started: bool = False
    gone_since: float | None = None


class Cluster:
    """Sends one flow's jobs to Slurm, and finds out what became of them."""

    def __init__(self, store: Store, flow_id: str, profile: "Profile") -> None:
        self.store, self.flow_id, self.profile = store, flow_id, profile
        self.folder = store.flow_folder(flow_id) / QUEUE_NOTES
        self.sent: dict[str, _Sent] = {}
        self.refused: list[tuple[str, News]] = []
        self.next_look = self.next_poll = self.full_until = 0.0
        self.last_complaint = ""
        self.has_been_full = False
        self.orphans = self._find_orphans()

    def has_room(self) -> bool:
        """Tell whether another job may be sent, within our own limit and Slurm's."""
        return len(self.sent) < self.profile.max_queued and time.monotonic() >= self.full_until

    def is_busy(self) -> bool:
        """Tell whether news of any job is still to come."""
        return bool(self.sent or self.refused)

    def adopt(self, job_id: str) -> bool:
        """Take over a job that an earlier coordinator left in the queue, and tell whether it is there."""
        if job_id in self.orphans:
            self.sent[job_id] = self.orphans.pop(job_id)
        return job_id in self.sent

    def reuse_key(self, job_id: str) -> str | None:
        """Return the reuse key that a sent job is computing, if it has one."""
        return self.sent[job_id].reuse_key

    def submit(self, task: Assignment, reuse_key: str | None) -> None:
        """Send a job to Slurm. A refusal is not raised, but comes with the next `news`."""
        folder = self.folder / task.job_id
        sent = _Sent(task.planned["index"], reuse_key, clusters_of(self.profile))
        try:
            shutil.rmtree(folder, ignore_errors=True)
            make_shared_folder(folder)
            note = {"format": FORMAT_VERSION, "reuse_key": reuse_key, "clusters": sent.clusters}
            (folder / QUEUED_TASK).write_text(to_json(note | {"task": vars(task)}))
            sent.number = submit_job(folder, task.job_id, task.cores, self.profile, _ON_NODE)
        except NoAnswerError as error:
            self._warn(f"{error} The job is looked for in the queue.")
            self.sent[task.job_id] = sent
            self.next_poll = self.full_until = time.monotonic() + self.profile.poll_seconds
        except QueueFullError as error:
            if not self.has_been_full:
                self._warn(f"{error} Jobs wait here until there is room.")
            self._forget(task.job_id)
            self.full_until, self.has_been_full = time.monotonic() + self.profile.poll_seconds, True
            self.refused.append((task.job_id, Lost()))
        except (SlurmError, OSError) as error:
            self._forget(task.job_id)
            self.refused.append((task.job_id, Failure("failed", f"It could not be queued: {error}")))
        else:
            self.sent[task.job_id] = sent
            add_event(
                self.store, self.flow_id, "queued", job=task.job_id, slurm_job=sent.number, cores=task.cores
            )

    def news(self) -> list[tuple[str, News]]:
        """Return what has happened to the sent jobs since the last call, by their IDs."""
        news, self.refused = self.refused, []
        if not self.sent or time.monotonic() < self.next_look:
            return news
        self.next_look = time.monotonic() + min(_LOOK_EVERY_SECONDS, self.profile.poll_seconds)
        # The queue is read first: a job that had ended by then has written all that it ever will.
        queue = self._poll()
        if any(sent.gone_since for sent in self.sent.values()):
            with suppress(OSError):
                os.scandir(self.store.jobs_folder).close()  # which makes NFS ask its server again
        for job_id, sent in list(self.sent.items()):
            if not sent.has_started and sent.number and (self.folder / job_id / SLURM_LOG).exists():
                sent.has_started = True
                news.append((job_id, Started()))
            record = find_record(self.store, job_id, sent.index, repair=True)
            fate: News | None = Completion.of(record) if record else None
            if not record and queue is not None:
                fate = self._fate(job_id, sent, queue)
            if fate:
                self._forget(job_id)
                news.append((job_id, fate))
        return news

    def cancel_all(self) -> None:
        """Return once they have left the queue. If Slurm does not answer, the folders stay for next time."""
        names, deadline = queued_jobs(self.store, self.flow_id), time.monotonic() + CANCEL_PATIENCE_SECONDS
        places = _places(self.store, self.flow_id)
        cancelled: set[str] = set()
        while live := {entry.name for entry in _entries(places) if not entry.has_ended}:
            if time.monotonic() > deadline:
                raise SlurmError(f"Slurm has not ended job {min(live)} yet. Try again in a while.")
            for name in live - cancelled:
                cancel_job(name, places[name])
            cancelled |= live
            time.sleep(0.5)
        for job_id in names:
            self._forget(job_id)

    def _find_orphans(self) -> dict[str, _Sent]:
        orphans = {}
        for job_id, clusters in _places(self.store, self.flow_id).items():
            with suppress(ValueError):  # a note that was cut short never reached sbatch
                task, reuse_key = read_task(self.folder / job_id)
                if not find_record(self.store, job_id, task.planned["index"], repair=True):
                    orphans[job_id] = _Sent(task.planned["index"], reuse_key, clusters)
            if job_id not in orphans:
                self._forget(job_id)
        return orphans

    def _poll(self) -> list[QueueEntry] | None:
        if time.monotonic() < self.next_poll:
            return None
        try:
            queue = _entries({job_id: sent.clusters for job_id, sent in self.sent.items()})
            self.last_complaint = ""
        except SlurmError as error:
            # No answer says nothing about the jobs, and their records still arrive.
            if str(error) != self.last_complaint:
                self._warn(f"{error} Its jobs count as still queued.")
            queue, self.last_complaint = None, str(error)
        self.next_poll = time.monotonic() + self.profile.poll_seconds
        return queue

    def _fate(self, job_id: str, sent: _Sent, queue: list[QueueEntry]) -> Failure | Lost | None:
        """Return how a job with no record ended, or None if it has not."""
        own = [entry for entry in queue if entry.name == job_id]
        if sent.number is None:
            # One that has just completed has written a record, which may not show here yet.
            sent.number = max((e.number for e in own if not e.has_ended or e.state == "cd"), default=None)
            if sent.number is None:
                return Lost()
            add_event(self.store, self.flow_id, "adopted", job=job_id, slurm_job=sent.number)
        entry = next((entry for entry in own if entry.number == sent.number), None)
        if entry and not entry.has_ended:
            sent.gone_since = None
            return None
        if sent.gone_since is None:  # one more round at least
            sent.gone_since = time.monotonic()
            return None
        is_late = time.monotonic() - sent.gone_since > LATE_FILE_SECONDS
        return _explain(self.folder / job_id, sent.number, entry.state if entry else None, is_late)

    def _warn(self, text: str) -> None:
        add_event(self.store, self.flow_id, "warning", error=text)

    def _forget(self, job_id: str) -> None:
        folder, log_path = self.folder / job_id, self.store.log_path(self.flow_id, job_id)
        self.sent.pop(job_id, None)
        remove_attempt(folder / "attempt", log_path)
        output = read_tail(folder / SLURM_LOG)
        if output:
            append_log(log_path, f"--- end of Slurm's output ---\n{output}")
        shutil.rmtree(folder, ignore_errors=True)


def read_task(folder: Path) -> tuple[Assignment, str | None]:
    """Return the assignment that a queued job's folder holds, and its reuse key."""
    note = from_json((folder / QUEUED_TASK).read_text())
    return Assignment(**note["task"]), note["reuse_key"]


def _places(store: Store, flow_id: str) -> dict[str, str]:
    """Return the clusters that each queued job was sent to, whatever the profile says by now."""
    places = dict.fromkeys(queued_jobs(store, flow_id), "")
    for job_id in places:
        with suppress(OSError, ValueError):
            note = store.flow_folder(flow_id) / QUEUE_NOTES / job_id / QUEUED_TASK
            places[job_id] = from_json(note.read_text()).get("clusters", "")
    return places


def _entries(places: dict[str, str]) -> list[QueueEntry]:
    entries = []
    for clusters in set(places.values()):
        names = [name for name in places if places[name] == clusters]
        entries += read_queue(names, clusters)
    return entries


def _explain(folder: Path, number: int, state: str | None, is_late: bool) -> Failure | None:
    """Say why a job left no record, or return None while a file that would tell may be on its way.

    Slurm's own verdict comes first, since a program that it killed reports only the symptom.
    """
    output = read_tail(folder / SLURM_LOG, 5)
    if state == "to" or (state is None and "DUE TO TIME LIMIT" in output):
        return Failure(
            "failed", f"Slurm job {number} reached its time limit. Raise the executor's 'time' and resume."
        )
    if state == "ca" or (state is None and "CANCELLED" in output):
        return Failure("cancelled", f"Slurm job {number} was cancelled from outside, as by scancel.")
    if state == "oom":
        return Failure(
            "failed", f"Slurm job {number} ran out of memory. Add --mem to the executor's 'options'."
        )
    with suppress(OSError, ValueError):
        return Failure(**json.loads((folder / FAILURE_FILE).read_text()))
    if not is_late and (state in ("cd", None) or (state == "f" and not output)):
        return None
    said = f" It said: {' '.join(output.split())[-500:]}" if output else ""
    how = f"Slurm job {number} ended with no result (state {state.upper() if state else 'unknown'})."
    return Failure("failed" if state == "f" else "interrupted", how + said)


def live_states(store: Store, flow_id: str) -> dict[str, str]:
    """Return Slurm's state of each job of the flow that is still in its queue, or nothing if it is silent."""
    try:
        entries = _entries(_places(store, flow_id))
    except SlurmError:
        return {}
    return {entry.name: entry.state for entry in entries if not entry.has_ended}
