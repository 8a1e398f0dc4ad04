"""sbatch, squeue and scancel through pysqa, with their failures turned into errors that say what happened."""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from atomatic_wf.errors import AtomaticError

if TYPE_CHECKING:
    from atomatic_wf.engine.slurm.profiles import Profile

SLURM_LOG = "slurm.log"
_COMMAND_PATIENCE_SECONDS = 60
_ENDED_STATES = ("bf", "ca", "cd", "dl", "f", "nf", "oom", "pr", "to")  # squeue's short codes

# No path and no name of the user's appears here: the job starts in its own folder, and is named by its ID.
SCRIPT = """#!/bin/bash{{ " -l" if setup }}
readonly atomatic_folder=$PWD
set -e
{% for line in setup %}{{ line }}
{% endfor %}
cd "$atomatic_folder"
exec {{ command }}
"""
# Each would make another job than the one that is watched. Others, such as SBATCH_QOS, are a site's defaults.
_UNFIT_VARIABLES = ("SBATCH_ARRAY_INX", "SBATCH_WAIT", "SBATCH_ERROR", "SBATCH_CLUSTERS")
_IS_FULL = re.compile(r"Submit\w*Job|queue (is )?full|temporarily un(able|available)", re.IGNORECASE)
_MAY_HAVE_ARRIVED = re.compile(r"timed out|did not answer|Zero Bytes|Unable to contact", re.IGNORECASE)


class SlurmError(AtomaticError):
    """A Slurm command failed, so nothing is known about the jobs that it was asked about."""


class QueueFullError(SlurmError):
    """A limit on the number of submitted jobs is reached, for now."""


class NoAnswerError(SlurmError):
    """The job may be in the queue all the same."""


class QueueEntry(NamedTuple):
    """One job as squeue lists it."""

    number: int
    name: str
    state: str  # "pending", "running", or one of squeue's short codes

    @property
    def has_ended(self) -> bool:
        """Tell whether Slurm is done with the job, however it ended."""
        return self.state in _ENDED_STATES


def clusters_of(profile: "Profile") -> str:
    """Return the clusters that its jobs go to, as for --clusters. The local one is an empty text."""
    given = [o.partition("=")[2] for o in profile.options if o.startswith(("--clusters=", "--cluster="))]
    return given[-1] if given else os.environ.get("SBATCH_CLUSTERS") or os.environ.get("SLURM_CLUSTERS", "")


def submit_job(folder: Path, name: str, cores: int, profile: "Profile", command: list[str]) -> int:
    """Queue a command that runs in the folder, and return Slurm's number for it.

    The options go on the command line, since SBATCH_ variables override those in a script.
    """
    named = {"ntasks": cores, "nodes": min(profile.nodes, cores), "time": profile.time}
    named |= {"partition": profile.partition, "account": profile.account, "clusters": clusters_of(profile)}
    options = [f"--{key}={value}" for key, value in named.items() if value]
    options += [*profile.options, f"--job-name={name}", f"--output={SLURM_LOG}", f"--chdir={folder}"]

    def sbatch(commands: list[str], **_: Any) -> str:
        answer = _run([commands[0], *options, *commands[1:]], folder)
        return answer.strip().splitlines()[-1].split(";")[0]  # the cluster's name may follow

    # pysqa refuses a folder with a space in its path. Slurm copies the script, so that can lie elsewhere.
    with tempfile.TemporaryDirectory(dir="/tmp" if " " in tempfile.gettempdir() else None) as scripts:
        try:
            return _adapter(sbatch).submit_job(
                job_name=name,
                working_directory=scripts,
                cores=cores,
                command=shlex.join(command),
                submission_template=SCRIPT,
                setup=profile.setup,
            )
        except (ValueError, IndexError) as error:
            raise SlurmError(f"sbatch gave no job number: {error}") from error
        except SlurmError as error:
            if _IS_FULL.search(str(error)):
                raise QueueFullError(*error.args) from None
            if _MAY_HAVE_ARRIVED.search(str(error)):
                raise NoAnswerError(*error.args) from None
            raise


def read_queue(names: Collection[str], clusters: str = "") -> list[QueueEntry]:
    """Return this user's jobs of these names. Slurm lists ended ones too, for a few minutes."""

    def squeue(commands: list[str], **_: Any) -> str:
        chosen = ["--all", "--states=all", f"--name={','.join(names)}", *_whose_and_where(clusters)]
        rows = [line.split("|") for line in _run(commands + chosen).splitlines()]
        # The last field is a folder, whose name may hold anything.
        return "".join("|".join(row[:4]) + "|\n" for row in rows if len(row) > 4 and row[0].isdecimal())

    table = _adapter(squeue).get_queue_status()
    return [QueueEntry(int(row.jobid), row.jobname.strip(), row.status) for row in table.itertuples()]


def cancel_job(name: str, clusters: str = "") -> None:
    """Cancel a job by its name, since on another cluster its number is a stranger's."""
    _run(["scancel", f"--name={name}", *_whose_and_where(clusters)])


def _whose_and_where(clusters: str) -> list[str]:
    options = [f"--user={os.getuid()}"]
    if clusters:
        options.append(f"--clusters={clusters}")
    return options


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
            timeout=_COMMAND_PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{argv[0]} did not answer within {_COMMAND_PATIENCE_SECONDS} s.") from None
    except OSError as error:
        raise SlurmError(f"{argv[0]} cannot be started: {error.strerror}.") from error
    if ran.returncode:
        raise SlurmError(f"{argv[0]} failed: {' '.join((ran.stderr or ran.stdout).split())[:500]}")
    return ran.stdout


def _is_passed_on(name: str) -> bool:
    """Slurm stores a job's environment, and its variables would hide jobs or describe another allocation."""
    is_slurms = name.startswith(("SLURM_", "SQUEUE_", "SCANCEL_")) and not name.startswith("SLURM_CONF")
    return not is_slurms and name not in _UNFIT_VARIABLES and not name.endswith(("_API_KEY", "_TOKEN"))
