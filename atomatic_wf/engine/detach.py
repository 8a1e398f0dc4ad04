"""Starts a flow's coordinator so that it outlives its caller, and hands it the flow's lock.

The lock passes as an open descriptor. So it is held without a gap from before the flow exists until the
coordinator ends, and a flow that is starting never looks interrupted.
"""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

from atomatic_wf.engine.forks import drop_descriptors, fork_child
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


def main() -> None:
    root, flow_id, lock = sys.argv[1:]
    _orphan(Store(Path(root)), flow_id, int(lock))
