"""Starts a flow's coordinator so that it outlives its caller, and hands it the flow's lock.

The lock passes as an open descriptor. So it is held without a gap from before the flow exists until the
coordinator ends, and a flow that is starting never looks interrupted.
"""

import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from atomatic_wf.engine.forks import drop_descriptors, fork_child, has_one_thread
from atomatic_wf.errors import AtomaticError
from atomatic_wf.store import Store
from atomatic_wf.store.sharing import open_shared

OUTPUT_FILE = "output.log"
_OUR_VARIABLES = "ATOMATIC_"  # these are read when they are needed, so each flow can bring its own
_IDLE_SECONDS = 30
_LENGTH_BYTES = 8
_old_streams: list[object] = []  # kept, so that they are not flushed or closed a second time


@dataclass
class _Order:
    """What a coordinator is told, besides its lock and its output file."""

    root: Path
    flow_id: str
    variables: dict[str, str]
    script: bytes


def start_coordinator(store: Store, flow_id: str, lock: int, script: bytes, may_fork: bool) -> None:
    """Start the flow's coordinator as a process that outlives this one.

    Only our own command may be forked, which saves it loading jobflow again, and only with one thread.
    """
    ours = {name: value for name, value in os.environ.items() if name.startswith(_OUR_VARIABLES)}
    order = _Order(store.root, flow_id, ours, script)
    with open(store.flow_folder(flow_id) / OUTPUT_FILE, "ab", opener=open_shared) as output:
        if not (may_fork and has_one_thread()):
            _launcher.start(order, lock, output.fileno())
        elif _fork(order, lock, output.fileno()):
            raise AtomaticError(
                f"Flow {flow_id} is stored, but could not be started. See `atomatic log {flow_id}`."
            )


class _Launcher:
    """A fresh interpreter that forks coordinators for this program, so that jobflow is loaded only once.

    It ends with this program, or when it is idle. It never imports a job's module, so none goes stale, and
    none starts a thread.
    """

    def __init__(self) -> None:
        self.channel: socket.socket | None = None
        self.serves: object = None
        self.turn = threading.Lock()

    def start(self, order: _Order, lock: int, output: int) -> None:
        with self.turn:
            if self.channel and self.serves == _surroundings():
                with suppress(OSError):  # it has ended for being idle
                    self._send(self.channel, order, lock, output)
                    return
            if self.channel:
                self.channel.close()
            self.channel = _new_launcher(output)
            self.serves = _surroundings()
            self._send(self.channel, order, lock, output)

    def _send(self, channel: socket.socket, order: _Order, lock: int, output: int) -> None:
        message = pickle.dumps(order)
        try:
            # A descriptor holds its lock also while it is on its way.
            socket.send_fds(channel, [len(message).to_bytes(_LENGTH_BYTES)], [lock, output])
            channel.sendall(message)
        except BaseException:  # nothing can follow half a message
            channel.close()
            self.channel = None
            raise


_launcher = _Launcher()


def _new_launcher(output: int) -> socket.socket:
    ours, theirs = socket.socketpair()
    ours.setblocking(True)  # whatever time limit the program has set for its own sockets
    with theirs:
        theirs.setblocking(True)
        subprocess.run(  # it forks at once, so that this program is left with no child to wait for
            [sys.executable, "-P", "-c", f"import {__name__} as m; m.main()"],
            stdin=theirs.fileno(),
            stdout=output,
            stderr=output,
            # OpenBLAS would start its threads as numpy loads. Each worker sets its own number.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )
    return ours


def _surroundings() -> object:
    """Return what a coordinator inherits from the launcher."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    variables = {name: value for name, value in os.environ.items() if not name.startswith(_OUR_VARIABLES)}
    return os.getpid(), os.geteuid(), variables, cores


def _fork(order: _Order, lock: int, output: int) -> int:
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
        for name in [name for name in os.environ if name.startswith(_OUR_VARIABLES)]:
            del os.environ[name]
        os.environ.update(order.variables)
        _orphan(order, lock)

    return os.waitpid(fork_child(detach), 0)[1]


def _orphan(order: _Order, lock: int) -> None:
    """Fork once more, so that the caller has no child to wait for."""

    def coordinate() -> None:
        from atomatic_wf.engine.coordinator import coordinate

        coordinate(Store(order.root), order.flow_id, lock, order.script)

    os.set_inheritable(lock, False)
    fork_child(coordinate)


def main() -> None:
    """Become the launcher. Its starter runs this in a fresh interpreter, and waits only for the fork."""
    fork_child(_serve)


def _serve() -> None:
    import atomatic_wf.engine.attempt
    import atomatic_wf.engine.coordinator
    import atomatic_wf.store.hdf  # noqa: F401

    # It may serve other projects, and so lets go of the first one's output file and folder.
    drop_descriptors(keep=[0])
    os.chdir("/")
    channel = socket.socket(fileno=0)
    while _start_next(channel):
        pass


def _start_next(channel: socket.socket) -> bool:
    """Start the coordinator of the next order, and return False when no more orders will come."""
    if not select.select([channel], [], [], _IDLE_SECONDS)[0]:
        channel.shutdown(socket.SHUT_RD)  # what was sent before this still arrives
    length, descriptors, *_ = socket.recv_fds(channel, _LENGTH_BYTES, 2)
    if not length:
        return False
    missing, message = int.from_bytes(length), bytearray()
    while missing:
        part = channel.recv(min(missing, 2**20))
        if not part:
            return False
        message += part
        missing -= len(part)
    _fork(pickle.loads(message), *descriptors)
    for descriptor in descriptors:
        os.close(descriptor)
    return True
