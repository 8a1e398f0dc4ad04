"""Keeps a flow from being removed while something comes to depend on it.

Whoever stores a link to another flow's job, or starts a flow again, does so under a lock that they all
share, and first looks for the mark of a removal. A removal takes that lock alone, only for the moment in
which it looks for the latest links and sets its marks. So either it sees the link, or the other
sees the mark.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from atomatic_wf.errors import InputError
from atomatic_wf.store import locks
from atomatic_wf.store.sharing import open_shared
from atomatic_wf.store.store import Store

_LOCK_FILE = "removal.lock"


@contextmanager
def no_new_removal(store: Store) -> Iterator[None]:
    """Keep any flow from being marked within this block. Marked ones may still lose their files."""
    descriptor = _open_for_sharing(store)
    try:
        if descriptor is not None:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield
    finally:
        if descriptor is not None:
            locks.release(descriptor)


@contextmanager
def no_new_links(store: Store) -> Iterator[None]:
    """Keep anything from coming to depend on any flow within this block."""
    descriptor = locks.open_lock(store.root / _LOCK_FILE)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        locks.release(descriptor)


def _open_for_sharing(store: Store) -> int | None:
    """Open the lock, or return None for a project that is absent, or read-only and never had a removal."""
    with suppress(OSError):
        return os.open(store.root / _LOCK_FILE, os.O_RDONLY)
    if store.flows_folder.is_dir():
        with suppress(OSError):
            return open_shared(store.root / _LOCK_FILE, os.O_RDONLY)
    return None


def half_removed_text(flow_id: str) -> str:
    """Return the message for a flow whose removal was cut short, with the way out."""
    return (
        f"Flow {flow_id} is half-removed, and cannot be used. Unless its removal is still under way, "
        f"`atomatic remove {flow_id}` finishes it."
    )


def refuse_if_half_removed(store: Store, flow_id: str) -> None:
    """Raise InputError for a flow whose removal has begun."""
    if store.is_half_removed(flow_id):
        raise InputError(half_removed_text(flow_id))
