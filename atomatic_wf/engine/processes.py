"""Finds and ends the external programs that an attempt started.

Every such program carries its attempt's tag in its environment, and hands it on to its children. Unlike a
process ID, a tag is never reused by a stranger, needs no note on disk, and reaches MPI ranks that have moved
to other process groups.
"""

import os
import subprocess
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

TAG_VARIABLE = "ATOMATIC_ATTEMPT"
_POLITE_SECONDS = 1.0  # lets mpirun and srun end their ranks on other nodes
PATIENCE_SECONDS = 10.0
_GUARD = 'trap "" TERM INT HUP; read _; exec "$@"'  # Slurm signals every process of a job, this one too


def end_tagged(prefix: str, known_sessions: Collection[int] = ()) -> None:
    """End the processes whose tag starts with `prefix`, and all others in their sessions."""
    import psutil

    began, sessions = time.monotonic(), set(known_sessions)
    asked: set[psutil.Process] = set()
    while (living := _find(prefix, sessions)) and time.monotonic() - began < PATIENCE_SECONDS:
        for process in living:
            with suppress(psutil.Error):
                if time.monotonic() - began > _POLITE_SECONDS:
                    process.kill()
                elif process not in asked:
                    process.terminate()
        asked.update(living)
        time.sleep(0.02)


def _find(prefix: str, sessions: set[int]) -> list["psutil.Process"]:
    """Programs start a session of their own, so its other members are theirs even if they lack the tag."""
    import psutil

    everyone = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process, session = psutil.Process(pid), os.getsid(pid)
            if session != os.getsid(0) and process.status() != psutil.STATUS_ZOMBIE:
                everyone.append((process, session))
                if process.environ().get(TAG_VARIABLE, "").startswith(prefix):
                    sessions.add(session)
    return [process for process, session in everyone if session in sessions]


@contextmanager
def guarded(tag: str) -> Iterator[list[int]]:
    """End the tagged processes when this block is left, even if that is by `kill -9`.

    Add a program's session to the list that this gives, to cover what the program leaves behind untagged.
    """
    sessions: list[int] = []
    # The shell sleeps on a pipe that closes only when this process dies, and costs nothing until then.
    guard = subprocess.Popen(
        ["/bin/sh", "-c", _GUARD, "guard", sys.executable, "-P", __file__, tag],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield sessions
    finally:
        end_tagged(tag, sessions)
        guard.kill()
        guard.communicate()


if __name__ == "__main__":
    end_tagged(sys.argv[1])
