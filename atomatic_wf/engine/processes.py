"""Finds and ends the external programs that an attempt started.

Every such program carries its attempt's tag in its environment, and hands it on to its children. Unlike a
process ID, a tag is never reused by a stranger, needs no note on disk, and reaches MPI ranks that have moved
to other process groups.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

TAG_VARIABLE = "ATOMATIC_ATTEMPT"
POLITE_SECONDS = 1.0  # lets mpirun and srun end their ranks on other nodes
PATIENCE_SECONDS = 10.0


def find_tagged(prefix: str) -> list["psutil.Process"]:
    """The live processes whose tag starts with `prefix`, and all others in their sessions."""
    import psutil

    sessions: dict[int, list[psutil.Process]] = {}
    tagged = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process, session = psutil.Process(pid), os.getsid(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                sessions.setdefault(session, []).append(process)
                if process.environ().get(TAG_VARIABLE, "").startswith(prefix):
                    tagged.add(session)
    # Programs start in a session of their own, so its other members are theirs even with a cleared environment.
    return [process for session in tagged - {os.getsid(0)} for process in sessions[session]]


def end_tagged(prefix: str) -> None:
    import psutil

    began = time.monotonic()
    asked: list[psutil.Process] = []
    while time.monotonic() - began < PATIENCE_SECONDS:
        new = [process for process in find_tagged(prefix) if process not in asked]
        asked = [process for process in asked if _is_alive(process)]
        if not new and not asked:
            return
        for process in new:
            with suppress(psutil.Error):
                process.terminate()
        asked += new
        if time.monotonic() - began > POLITE_SECONDS:
            for process in asked:
                with suppress(psutil.Error):
                    process.kill()
        time.sleep(0.02)


def _is_alive(process: "psutil.Process") -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


@contextmanager
def guarded(tag: str) -> Iterator[None]:
    """End the tagged processes when this block is left, even if that is by `kill -9`."""
    # The shell sleeps on a pipe that closes only when this process dies, so the guard costs nothing until then.
    guard = subprocess.Popen(
        ["/bin/sh", "-c", 'read _; exec "$@"', "guard", sys.executable, "-P", __file__, tag],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        end_tagged(tag)
        guard.kill()
        guard.communicate()


if __name__ == "__main__":
    end_tagged(sys.argv[1])
