"""sbatch, squeue and scancel through pysqa, with their failures turned into errors that say what happened."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from atomatic_wf.errors import AtomaticError

if TYPE_CHECKING:
    from atomatic_wf.engine.slurm.profiles import Profile

SLURM_LOG = "slurm.log"
COMMAND_PATIENCE_SECONDS = 60
ENDED_STATES = ("bf", "ca", "cd", "dl", "f", "nf", "oom", "pr", "to")  # squeue's short codes

# No path and no name of the user's appears here: the job starts in its own folder, and is named by its ID.
SCRIPT = """#!/bin/bash{{ " -l" if setup }}
#SBATCH --job-name={{ job_name }}
#SBATCH --output={{ log }}
#SBATCH --ntasks={{ cores }}
{% for option in options %}#SBATCH {{ option }}
{% endfor %}
readonly atomatic_folder=$PWD
set -e
{% for line in setup %}{{ line }}
{% endfor %}
exec {{ command }} "$atomatic_folder"
"""


class SlurmError(AtomaticError):
    """A Slurm command failed, so nothing is known about the jobs that it was asked about."""


class QueueEntry(NamedTuple):
    number: int
    name: str
    state: str  # "pending", "running", or one of squeue's short codes

    @property
    def has_ended(self) -> bool:
        return self.state in ENDED_STATES


def submit_job(folder: Path, name: str, cores: int, profile: "Profile") -> int:
    named = {"nodes": min(profile.nodes, cores), "time": profile.time}
    optional = {"partition": profile.partition, "account": profile.account}
    options = [f"--{key}={value}" for key, value in (named | optional).items() if value]

    def sbatch(commands: list[str], **_: Any) -> str:
        return _run(commands, folder).strip().split(";")[0]  # a federation adds its cluster's name

    # pysqa refuses a folder with a space in its path. Slurm copies the script, so that can lie elsewhere.
    with tempfile.TemporaryDirectory(dir="/tmp" if " " in tempfile.gettempdir() else None) as scripts:
        try:
            return _adapter(sbatch).submit_job(
                job_name=name,
                working_directory=scripts,
                cores=cores,
                command=shlex.join([sys.executable, "-P", "-m", "atomatic_wf.engine.on_node"]),
                submission_template=SCRIPT,
                log=SLURM_LOG,
                options=options + profile.options,
                setup=profile.setup,
            )
        except (ValueError, IndexError) as error:
            raise SlurmError(f"sbatch gave no job number: {error}") from error


def read_queue(names: Collection[str]) -> list[QueueEntry]:
    """This user's jobs of these names. Slurm also remembers, for a few minutes, how ended ones ended."""

    def squeue(commands: list[str], **_: Any) -> str:
        chosen = ["--all", "--states=all", f"--user={os.getuid()}", f"--name={','.join(names)}"]
        rows = [line.split("|") for line in _run(commands + chosen).splitlines()]
        # The last field is a folder, whose name may hold anything.
        return "".join("|".join(row[:4]) + "|\n" for row in rows if len(row) > 4 and row[0].isdecimal())

    table = _adapter(squeue).get_queue_status()
    return [QueueEntry(int(row.jobid), row.jobname.strip(), row.status) for row in table.itertuples()]


def cancel_job(number: int) -> None:
    _adapter(lambda commands, **_: [_run(commands)]).delete_job(number)


def _adapter(execute: Any) -> Any:
    from pysqa import QueueAdapter

    return QueueAdapter(queue_type="slurm", execute_command=execute)


def _run(argv: list[str], folder: Path | None = None) -> str:
    environment = {name: value for name, value in os.environ.items() if _is_passed_on(name)}
    try:
        ran = subprocess.run(
            argv,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=COMMAND_PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{argv[0]} did not answer within {COMMAND_PATIENCE_SECONDS} s.") from None
    except OSError as error:
        raise SlurmError(f"{argv[0]} cannot be started: {error.strerror}.") from error
    if ran.returncode:
        raise SlurmError(f"{argv[0]} failed: {' '.join((ran.stderr or ran.stdout).split())[:500]}")
    return ran.stdout


def _is_passed_on(name: str) -> bool:
    """Slurm stores a job's environment, and its variables would hide jobs or describe another allocation."""
    is_slurms = name.startswith(("SLURM_", "SQUEUE_", "SCANCEL_")) and not name.startswith("SLURM_CONF")
    return not is_slurms and not name.endswith(("_API_KEY", "_TOKEN"))
