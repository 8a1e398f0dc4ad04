"""Deletes flows with their records.

A flow is first marked, and from then on nothing reuses, resumes or starts from it (see `store.links`). The
mark goes last, with the flow's folder, so a removal that was cut short shows, and can be repeated.
"""

import os
import shutil
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from atomatic_wf.errors import InputError, StoreError
from atomatic_wf.states import catalog
from atomatic_wf.states.index import Index
from atomatic_wf.states.named_jobs import linked_plan, outside_parents
from atomatic_wf.store import Store, locks, reuse
from atomatic_wf.store.ids import JOB_FILE
from atomatic_wf.store.links import no_new_links
from atomatic_wf.store.sealed import DamagedRecordError, sync_folder


def remove_flows(store: Store, flow_ids: list[str], dry_run: bool) -> dict[str, Any]:
    """Delete these flows, and return their IDs and size.

    Any that runs or is needed stops the whole removal.
    """
    flow_ids = list(dict.fromkeys(flow_ids))
    _refuse_if_busy(store, flow_ids)
    contents = _Contents(store, flow_ids)
    contents.refuse_if_needed()
    size = contents.size()
    if flow_ids and not dry_run:
        try:
            _remove(store, flow_ids, contents)
        except OSError as error:
            raise StoreError(f"The removal stopped at {error.filename}: {error.strerror}.") from error
    return {"flow_ids": flow_ids, "bytes": size}


def _remove(store: Store, flow_ids: list[str], contents: "_Contents") -> None:
    with ExitStack() as marks:
        # Reuse waits for this block, so it reads only what has been stored since the first look.
        with no_new_links(store):
            _refuse_if_busy(store, flow_ids)
            contents.refuse_if_needed()
            # Newest first, so that a kill in between leaves no flow that needs a marked one.
            for flow_id in sorted(flow_ids, key=lambda name: -store.flow_path(name).stat().st_mtime_ns):
                mark = locks.acquire(store.removal_mark(flow_id))
                assert mark is not None, "no other removal gets past the project's lock"
                marks.callback(locks.release, mark)
        for flow_id in flow_ids:
            sync_folder(store.flow_folder(flow_id))
        contents.delete()


def _refuse_if_busy(store: Store, flow_ids: list[str]) -> None:
    for flow_id in flow_ids:
        if not flow_id.startswith("f"):
            raise InputError(
                f"{flow_id} is a job. Only whole flows are removed; `atomatic show` names its flow."
            )
        if locks.is_held(store.removal_mark(flow_id)):
            raise InputError(f"Flow {flow_id} is being removed by another process.")
        if not store.flow_path(flow_id).exists():
            raise InputError(f"Flow {flow_id} has just been removed by another process.")
        is_running = catalog.queued_jobs(store, flow_id) or locks.is_held(store.lock_path(flow_id))
        if is_running and not store.is_half_removed(flow_id):
            raise InputError(f"Flow {flow_id} is running, or has jobs with Slurm. Cancel it first.")


class _Contents:
    """From every record's own header, since neither the index nor a flow need know of them all."""

    def __init__(self, store: Store, flow_ids: list[str]) -> None:
        self.store, self.flow_ids = store, flow_ids
        self.owners: dict[str, str] = {}  # by job ID
        self.needs: dict[str, set[str]] = defaultdict(set)  # by another flow
        self.reuse_keys: set[str] = set()
        self._seen_flows = set(flow_ids)
        self._seen_files: set[str] = set()
        self._damaged_files: set[str] = set()
        for flow_id in flow_ids:  # a damaged record cannot say whose it is
            with suppress(DamagedRecordError):
                for job in catalog.reindex(store, flow_id)[1]:
                    self.owners[job.id] = flow_id

    def refuse_if_needed(self) -> None:
        self._read_what_is_new()
        users = defaultdict(set)
        for other, jobs in self.needs.items():
            for flow_id in {self.owners[job] for job in jobs if job in self.owners}:
                if not self.store.is_half_removed(other) and self.store.flow_folder(other).exists():
                    users[flow_id].add(other)
        for flow_id in self.flow_ids:
            if users[flow_id]:
                names = sorted(users[flow_id])
                more = f" and {len(names) - 10} more" if len(names) > 10 else ""
                raise InputError(
                    f"Flow {flow_id} is needed by {', '.join(names[:10])}{more}, which named its "
                    "results or reused its calculations. Remove them with it, or keep it. Nothing was "
                    "removed."
                )

    def size(self) -> int:
        paths = self._paths()
        for flow_id in self.flow_ids:
            for folder, _, names in os.walk(self.store.flow_folder(flow_id)):
                paths += [Path(folder, name) for name in names]
        size = 0
        for path in paths:
            with suppress(FileNotFoundError):
                size += path.lstat().st_size
        return size

    def delete(self) -> None:
        for path in self._paths():
            path.unlink(missing_ok=True)
        sync_folder(self.store.jobs_folder)
        for key in self.reuse_keys:
            reuse.withdraw(self.store, key)
        for flow_id in self.flow_ids:
            folder = self.store.flow_folder(flow_id)
            for inner in folder.glob("*/"):  # what may be large goes while the flow is still listed
                shutil.rmtree(inner, ignore_errors=True)
            folder.rename(folder.with_name(f".removed-{os.urandom(4).hex()}"))
        for leftover in self.store.flows_folder.glob(".removed-*"):
            shutil.rmtree(leftover, ignore_errors=True)  # on NFS an open lock lingers in it until next time
        Index(self.store).tidy(keep=self.store.flow_ids)

    def _paths(self) -> list[Path]:
        """Damaged records come first, since only the others can tell a second removal whose they are."""
        names = [name for name in self._seen_files if name[:12] in self.owners]
        names.sort(key=lambda name: name not in self._damaged_files)
        return [self.store.jobs_folder / name for name in names]

    def _read_what_is_new(self) -> None:
        for name in {path.name for path in self.store.jobs_folder.glob("*.h5")} - self._seen_files:
            if JOB_FILE.fullmatch(name):
                self._seen_files.add(name)
                self._read_job(name)
        for other in set(self.store.flow_ids()) - self._seen_flows:
            self._seen_flows.add(other)
            # It may not have started from these yet. If it is gone by now, it needs nothing.
            with suppress(DamagedRecordError, InputError):
                self.needs[other] |= outside_parents(linked_plan(self.store.flow(other)))

    def _read_job(self, name: str) -> None:
        try:
            record = self.store.read_job(self.store.jobs_folder / name)
        except DamagedRecordError:
            self._damaged_files.add(name)
            return
        if record and record.flow_id in self.flow_ids:
            self.owners[record.id] = record.flow_id
            self.reuse_keys.update(filter(None, [record.reuse_key]))
        elif record:
            self.needs[record.flow_id].update(filter(None, [*record.parents, record.reused_from]))
