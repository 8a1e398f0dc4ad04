"""Times trivial jobs under aiida-core or pyiron_base, and prints seconds per job as JSON.

It imports nothing of atomatic, so that it runs in aiida-core's own environment. Both keep their default local
storage (SQLite and files), and run each job in the calling process, which is their cheapest way.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any


def add(x: Any, y: Any) -> Any:
    return x + y


def under_aiida() -> Callable[[Any, int], Any]:
    import subprocess
    from pathlib import Path

    os.environ["AIIDA_PATH"] = str(Path.cwd())
    verdi = [str(Path(sys.executable).with_name("verdi")), "profile", "setup", "core.sqlite_dos", "-n"]
    person = ["--email", "nobody@localhost", "--first-name", "A", "--last-name", "B", "--institution", "C"]
    subprocess.run(
        [*verdi, "--profile-name", "bench", *person, "--broker", "none"], check=True, stdout=sys.stderr
    )

    from aiida import load_profile
    from aiida.engine import calcfunction

    load_profile("bench")
    return calcfunction(add)


def under_pyiron() -> Callable[[Any, int], Any]:
    os.environ["PYIRONSQLFILE"] = "pyiron.db"

    from pyiron_base import Project

    project = Project("jobs")
    return lambda x, y: project.wrap_python_function(add, x, y, execute_job=True)


def seconds_per_job(call: Callable[[Any, int], Any], count: int) -> dict[str, float]:
    first = last = call(0, 1)  # not timed: it loads modules and creates tables
    began = time.perf_counter()
    for _ in range(count):
        last = call(last, 1)
    middle = time.perf_counter()
    for number in range(count):
        call(first, 1000 + number)  # other inputs each time, as pyiron would reuse a result
    ended = time.perf_counter()
    assert last == count + 1
    return {"chain": (middle - began) / count, "fan": (ended - middle) / count}


if __name__ == "__main__":
    name, count = sys.argv[1:]
    print(json.dumps(seconds_per_job({"aiida": under_aiida, "pyiron": under_pyiron}[name](), int(count))))
