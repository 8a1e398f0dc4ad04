"""Child processes that share nothing with their parent but memory."""

import gc
import os
import traceback
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import NoReturn


def has_one_thread() -> bool:
    """Ask the kernel whether we have one thread: Python does not see those of OpenMP, BLAS, torch or Rust.

    A fork copies no other thread, and the child would wait for ever on a pool or a lock of theirs. Where
    there is no /proc, nobody can tell.
    """
    return len(list(Path("/proc/self/task").glob("*"))) == 1


def fork_child(work: Callable[[], None]) -> int:
    """Run `work` in a child that never returns into its parent's code. Returns its process ID."""
    return os.fork() or _run_and_exit(work)


def _run_and_exit(work: Callable[[], None]) -> NoReturn:
    status = 1
    try:
        gc.freeze()  # the parent's garbage is not ours to finalise, and left untouched its pages stay shared
        gc.set_threshold(20_000)  # jobs make many small lists, and few cycles
        work()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def drop_descriptors(keep: Collection[int]) -> None:
    """Let go of the parent's pipes and locks. The numbers stay taken, since objects still refer to them."""
    listing = Path("/proc/self/fd") if Path("/proc/self/fd").exists() else Path("/dev/fd")
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in {int(entry.name) for entry in listing.iterdir()} - {null, *keep}:
        with suppress(OSError):
            os.fstat(descriptor)
            os.dup2(null, descriptor, inheritable=descriptor == 0)
    if null > 2:
        os.close(null)
