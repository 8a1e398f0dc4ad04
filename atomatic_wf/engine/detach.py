"""Starts a flow's coordinator so that it outlives its caller, and hands it the flow's lock.

The lock passes as an open descriptor. So it is held without a gap from before the flow exists until the
coordinator ends, and a flow that is starting never looks interrupted.
"""

import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from atomatic_wf.engine.forks import drop_descriptors, fork_child
from atomatic_wf.errors import AtomaticError
from atomatic_wf.store import Store
from atomatic_wf.store.ids import ID_LENGTH
from atomatic_wf.store.sharing import open_shared

OUTPUT_FILE = "output.log"
_ROOT_VARIABLE = "ATOMATIC_LAUNCHER_FOR"
_IDLE_SECONDS = 30
_old_streams: list[object] = []  # kept, so that they are not flushed or closed a second time


def can_fork() -> bool:
    """A fork would copy other threads' locks in whatever state they are, and torch's thread pools break."""
    return threading.active_count() == 1 and "torch" not in sys.modules


def start_coordinator(store: Store, flow_id: str, lock: int, fork: bool) -> None:
    with open(store.flow_folder(flow_id) / OUTPUT_FILE, "ab", opener=open_shared) as output:
        if not fork:
            _launcher.start(store, flow_id, lock, output.fileno())
        elif _fork(store, flow_id, lock, output.fileno()):
            raise AtomaticError(
                f"Flow {flow_id} is stored, but could not be started. See `atomatic log {flow_id}`."
            )


class _Launcher:
    """A fresh interpreter that forks coordinators for this program, so that jobflow is loaded only once.

    It ends with this program, or when it is idle. It never imports a job's module, so none goes stale.
    """

    def __init__(self) -> None:
        self.channel: socket.socket | None = None
        self.serves: object = None
        self.turn = threading.Lock()

    def start(self, store: Store, flow_id: str, lock: int, output: int) -> None:
        # A descriptor holds its lock also while it is on its way.
        with self.turn:
            if self.channel and self.serves == _surroundings(store):
                with suppress(OSError):
                    socket.send_fds(self.channel, [flow_id.encode()], [lock, output])
                    return
            if self.channel:
                self.channel.close()
            self.channel, theirs = socket.socketpair()
            with theirs:
                socket.send_fds(self.channel, [flow_id.encode()], [lock, output])
                command = [sys.executable, "-P", "-c", f"import {__name__} as m; m.main()"]
                process = subprocess.Popen(
                    command,
                    stdin=theirs.fileno(),
                    stdout=output,
                    stderr=output,
                    env=os.environ | {_ROOT_VARIABLE: str(store.root)},
                    start_new_session=True,
                )
            self.serves = _surroundings(store)
            process.wait()  # it forks at once, so that this program has no child to wait for


_launcher = _Launcher()


def _surroundings(store: Store) -> object:
    """What a coordinator inherits."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    return store.root, os.getpid(), os.geteuid(), dict(os.environ), cores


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
    fork_child(_serve)


def _serve() -> None:
    store, channel = Store(Path(os.environ.pop(_ROOT_VARIABLE))), socket.socket(fileno=0)
    import atomatic_wf.engine.attempt
    import atomatic_wf.engine.coordinator
    import atomatic_wf.store.hdf  # noqa: F401

    while True:
        if not select.select([channel], [], [], _IDLE_SECONDS)[0]:
            channel.shutdown(socket.SHUT_RD)  # what was sent before this still arrives
        flow_id, descriptors, *_ = socket.recv_fds(channel, ID_LENGTH, 2)
        if not flow_id:
            return
        _fork(store, flow_id.decode(), *descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
