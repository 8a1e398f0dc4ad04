"""Deletes flows with their records."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from atomatic_wf.errors import InputError, StoreError
from atomatic_wf.states import catalog
from atomatic_wf.states.index import Index
from atomatic_wf.store import JobRecord, Store, locks, reuse
from atomatic_wf.store.ids import JOB_FILE
from atomatic_wf.store.sealed import DamagedRecordError


def remove_flows(store: Store, flow_ids: list[str], dry_run: bool) -> dict[str, Any]:
    flow_ids = list(dict.fromkeys(flow_ids))
    with ExitStack() as held:
        for flow_id in flow_ids:
            held.callback(locks.release, _lock(store, flow_id))
        contents = _Contents(store, flow_ids)
        contents.refuse_if_needed()
        inside = [path for flow_id in flow_ids for path in store.flow_folder(flow_id).rglob("*")]
        size = sum(path.lstat().st_size for path in [*contents.paths, *inside] if not path.is_dir())
        if not dry_run:
            contents.delete()
    return {"flow_ids": flow_ids, "bytes": size}


def _lock(store: Store, flow_id: str) -> int:
    if not flow_id.startswith("f"):
        raise InputError(f"{flow_id} is a job. Only whole flows are removed; `atomatic show` names its flow.")
    try:
        lock = None if catalog.queued_jobs(store, flow_id) else locks.acquire(store.lock_path(flow_id))
    except OSError as error:
        raise StoreError(f"Flow {flow_id} cannot be removed: {error.strerror}.") from error
    if lock is None:
        raise InputError(f"Flow {flow_id} is running, or has jobs with Slurm. Cancel it first.")
    return lock


class _Contents:
    """From every record's own header, since neither the index nor a flow need know of them all."""

    def __init__(self, store: Store, flow_ids: list[str]) -> None:
        self.store, self.flow_ids = store, flow_ids
        self.owners: dict[str, str] = {}  # by job ID
        self.needs: dict[str, set[str]] = defaultdict(set)  # by another flow
        self.reuse_keys: set[str] = set()
        for flow_id in flow_ids:
            with suppress(DamagedRecordError):
                self.owners |= dict.fromkeys(
                    (job.id for job in catalog.reindex(store, flow_id, True)[1]), flow_id
                )
        self._seen: set[Path] = set()
        for _ in range(2):  # again, for what running flows wrote meanwhile
            for record in self._new_records():
                self._take_in(record)
        for other in set(store.flow_ids()) - set(flow_ids):
            with suppress(DamagedRecordError):  # it has not started from them yet, but will
                self.needs[other].update(
                    p for job in store.flow(other).plan() for p in job["options"].get("parents", [])
                )
        self.paths = [path for path in self._seen if path.name[:12] in self.owners]

    def refuse_if_needed(self) -> None:
        for flow_id in self.flow_ids:
            users = sorted(
                other for other, jobs in self.needs.items() if flow_id in map(self.owners.get, jobs)
            )
            if users:
                more = f" and {len(users) - 10} more" if len(users) > 10 else ""
                raise InputError(
                    f"Flow {flow_id} is needed by {', '.join(users[:10])}{more}, which started from its "
                    "results or reused its calculations. Remove them with it, or keep it. Nothing was "
                    "removed."
                )

    def delete(self) -> None:
        """A flow's own record goes after its jobs', so that an interrupted removal can be repeated."""
        try:
            for path in self.paths:
                path.unlink(missing_ok=True)
            for key in self.reuse_keys:
                reuse.withdraw(self.store, key)
            for flow_id in self.flow_ids:
                folder = self.store.flow_folder(flow_id)
                # On NFS the open lock lingers in it, so it first leaves its name.
                shutil.rmtree(
                    folder.rename(folder.with_name(f".removed-{os.urandom(4).hex()}")), ignore_errors=True
                )
        except OSError as error:
            raise StoreError(f"{error.filename} cannot be removed: {error.strerror}.") from error
        for leftover in self.store.flows_folder.glob(".removed-*"):
            shutil.rmtree(leftover, ignore_errors=True)
        Index(self.store).tidy(keep=self.store.flow_ids)

    def _new_records(self) -> Iterator[JobRecord]:
        for path in set(self.store.jobs_folder.glob("*.h5")) - self._seen:
            if JOB_FILE.fullmatch(path.name):
                self._seen.add(path)
                with suppress(DamagedRecordError):
                    yield from filter(None, [self.store.read_job(path)])

    def _take_in(self, record: JobRecord) -> None:
        if record.flow_id in self.flow_ids:
            self.owners[record.id] = record.flow_id
            self.reuse_keys.update(filter(None, [record.reuse_key]))
        else:
            self.needs[record.flow_id].update(filter(None, [*record.parents, record.reused_from]))
