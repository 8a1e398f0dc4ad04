"""File locks. The kernel drops one when its holder dies, so a held lock is proof of life."""

import fcntl
import os
import time
from pathlib import Path

from atomatic_wf.store.sharing import make_shared_folder, open_shared


def open_lock(path: Path) -> int:
    """Open a lock's file without locking it, and make it and its folder if need be."""
    try:
        return open_shared(path, os.O_RDWR)
    except FileNotFoundError:
        make_shared_folder(path.parent)
        return open_shared(path, os.O_RDWR)


def try_lock(descriptor: int, mode: int = fcntl.LOCK_EX) -> bool:
    """Take the lock if that needs no waiting, and tell whether it was taken."""
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def unlock(descriptor: int) -> None:
    """Give up the lock, and keep the descriptor open."""
    fcntl.flock(descriptor, fcntl.LOCK_UN)


def release(descriptor: int) -> None:
    """Unlock first, because a child that was forked a moment ago may still hold a copy of the descriptor."""
    unlock(descriptor)
    os.close(descriptor)


def acquire(path: Path) -> int | None:
    """Return a descriptor that holds the lock until it is closed, or None if another process has it."""
    descriptor = open_lock(path)
    while not try_lock(descriptor):
        # `is_held` shares the lock for an instant. Only an exclusive holder is a reason to give up.
        if not try_lock(descriptor, fcntl.LOCK_SH):
            os.close(descriptor)
            return None
        unlock(descriptor)
        time.sleep(0.001)
    return descriptor


def is_held(path: Path) -> bool:
    """Tell whether any process holds the lock for itself."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        return not try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        release(descriptor)
