"""Finds a stored result for a calculation.

`index/reuse/<key>` lists the jobs that computed it, and its lock is the claim of whoever is computing it now.
A line there is only a hint: it counts once the record that it names is found to carry the same key.
"""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from atomatic_wf.errors import StoreError
from atomatic_wf.store import locks
from atomatic_wf.store.ids import JOB_ID
from atomatic_wf.store.records import JobRecord
from atomatic_wf.store.store import Store
from atomatic_wf.store.values import leaf_types, to_json


def reuse_key(function: str, version: str, inputs: dict[str, Any]) -> str:
    """Return the hash under which a function's result for these inputs is found again."""
    return hashlib.sha256(
        to_json([function, version, _canonical(inputs)], sort_keys=True).encode()
    ).hexdigest()


def _canonical(value: Any, as_float: bool = False) -> Any:
    """`[0, 0.5]` must give the key of the array that it would become."""
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        types = leaf_types(value)
        if not as_float and len(types) == 1 and types <= {float, int, bool, str}:
            return value
        return [_canonical(item, as_float or types == {int, float}) for item in value]
    return float(value) if as_float and abs(value) <= 2**53 else value


def claim_path(store: Store, key: str) -> Path:
    """Return the file that lists who computed this key. Its lock is the claim of who is computing it."""
    return store.index_folder / "reuse" / key


def find(store: Store, key: str) -> JobRecord | None:
    """Return the key's newest sound record.

    Imported ones never answer: anyone can put a key in an archive.
    """
    for job_id in reversed(_offers(store, key)):
        with suppress(StoreError):
            record = store.read_job(store.job_path(job_id))
            is_ours = record and record.reuse_key == key and not store.is_imported(record.flow_id)
            if record and is_ours and store.is_here_to_stay(record):
                return record
    return None


def offer(store: Store, key: str, job_id: str, durable: bool = False) -> None:
    """List a job as one that computed this key. With `durable`, the line survives a power cut."""
    if job_id in _offers(store, key):
        return
    # A project that is read-only or full must still be readable, and the next replay offers the job again.
    with suppress(OSError), os.fdopen(locks.open_lock(claim_path(store, key)), "ab") as file:
        file.write(f"\n{job_id}".encode())
        if durable:
            file.flush()
            os.fsync(file.fileno())


def withdraw(store: Store, key: str) -> None:
    """Delete the key's file, if no job that computed it is left and nobody is computing it."""
    path = claim_path(store, key)
    if (
        re.fullmatch("[0-9a-f]{64}", key)
        and not locks.is_held(path)
        and not any(map(store.job_paths, _offers(store, key)))
    ):
        path.unlink(missing_ok=True)


def _offers(store: Store, key: str) -> list[str]:
    try:
        return JOB_ID.findall(claim_path(store, key).read_text(errors="replace"))
    except OSError:
        return []
