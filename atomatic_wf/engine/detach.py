"""Starts a flow's coordinator so that it outlives its caller, and hands it the flow's lock.

The lock passes as an open descriptor. So it is held without a gap from before the flow exists until the
coordinator ends, and a flow that is starting never looks interrupted.
"""

import gc
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from atomatic_wf.errors import AtomaticError
from atomatic_wf.store import Store

OUTPUT_FILE = "output.log"
_old_streams: list[object] = []  # kept, so that they are not flushed or closed a second time


def can_fork() -> bool:
    """A fork would copy other threads' locks in whatever state they are, and torch's thread pools break."""
    return threading.active_count() == 1 and "torch" not in sys.modules


def start_coordinator(store: Store, flow_id: str, lock: int, fork: bool) -> None:
    with (store.flow_folder(flow_id) / OUTPUT_FILE).open("ab") as output:
        if fork:
            status = _fork(store, flow_id, lock, output.fileno())
        else:
            status = subprocess.call(
                [
                    sys.executable,
                    "-P",
                    "-c",
                    f"import {__name__} as m; m.main()",
                    str(store.root),
                    flow_id,
                    str(lock),
                ],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[lock],
                start_new_session=True,
            )
    if status:
        raise AtomaticError(
            f"Flow {flow_id} is stored, but could not be started. See `atomatic log {flow_id}`."
        )


def _fork(store: Store, flow_id: str, lock: int, output: int) -> int:
    def detach() -> None:
        os.setsid()
        os.dup2(output, 1)
        os.dup2(output, 2)
        _old_streams.extend([sys.stdout, sys.stderr])
        sys.stdout = sys.stderr = open(1, "w", buffering=1, errors="replace", closefd=False)  # noqa: SIM115
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        drop_descriptors(keep=[1, 2, lock])
        _orphan(store, flow_id, lock)

    return os.waitpid(fork_child(detach), 0)[1]


def _orphan(store: Store, flow_id: str, lock: int) -> None:
    """Fork once more, so that the caller has no child to wait for."""

    def coordinate() -> None:
        from atomatic_wf.engine.coordinator import coordinate

        coordinate(store, flow_id, lock)

    os.set_inheritable(lock, False)
    fork_child(coordinate)


def fork_child(work: Callable[[], None]) -> int:
    """Run `work` in a child that never returns into its parent's code. Returns its process ID."""
    return os.fork() or _run_and_exit(work)


def _run_and_exit(work: Callable[[], None]) -> NoReturn:
    status = 1
    try:
        gc.freeze()  # the parent's garbage is not ours to finalise, and left untouched its pages stay shared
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


def main() -> None:
    root, flow_id, lock = sys.argv[1:]
    _orphan(Store(Path(root)), flow_id, int(lock))
