"""Executor profiles: the `[executors.NAME]` tables of the user's configuration."""

from collections.abc import Collection
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from atomatic_wf.config import config_path, read_config, read_section
from atomatic_wf.engine.context import current_attempt
from atomatic_wf.errors import InputError, suggest

# These become #SBATCH lines, where a space or a line break would start something else.
Word = Annotated[str, StringConstraints(pattern=r"^[\w.,:@+-]+$")]
Duration = Annotated[str, StringConstraints(pattern=r"^(\d+-)?\d+(:\d\d){0,2}$")]
Option = Annotated[str, StringConstraints(pattern=r"^--[a-z][a-z-]*(=[^\s\"'#]+)?$")]
_PROGRAM_KEYS = ("_command", "_version")
_UNFIT_OPTIONS = ("--array", "--wait", "--test-only")


class Profile(BaseModel):
    """How a flow's expensive jobs are sent to Slurm.

    Besides its fields it holds `PROGRAM_command` and `PROGRAM_version` for any program. The engine only hands
    those on to the jobs.
    """

    model_config = ConfigDict(extra="allow", frozen=True, coerce_numbers_to_str=True)
    __pydantic_extra__: dict[str, str | None] = Field(init=False)

    partition: Word | None = Field(default=None, description="Slurm's default if left out.")
    account: Word | None = Field(default=None, description="The account to charge.")
    cores: int = Field(default=1, ge=1, description="MPI tasks of one job, over all its nodes.")
    nodes: int = Field(default=1, ge=1, description="Nodes of one job.")
    time: Duration = Field(default="01:00:00", description="Time limit of one job, in Slurm's notation.")
    options: list[Option] = Field(default=[], description="More sbatch options, such as --mem=16G.")
    setup: list[str] = Field(default=[], description="Shell lines that run first, such as module loads.")
    max_queued: int = Field(
        default=20, ge=1, le=500, description="Most jobs of one flow that are pending or running."
    )
    poll_seconds: float = Field(default=30, ge=0.1, description="Time between two calls of squeue.")

    def command_of(self, program: str) -> str | None:
        """Return how a job starts that program, if the executor says."""
        return self.__pydantic_extra__.get(f"{program}_command")

    def version_of(self, program: str) -> str | None:
        """Return the version of that program on the nodes, if the executor says."""
        return self.__pydantic_extra__.get(f"{program}_version")


def load_profile(name: str, programs: Collection[str] | None = None) -> Profile:
    """Read and check an executor. With `programs`, it may hold a command or a version only for those."""
    known = read_config().get("executors", {})
    if not isinstance(known, dict) or name not in known:
        hint = (
            f"Known: {', '.join(known)}. {suggest(name, known)}" if isinstance(known, dict) and known else ""
        )
        raise InputError(f"There is no [executors.{name}] table in {config_path()}. {hint}".strip())
    profile = read_section(Profile, "executors", name)
    where = f"{config_path()}: executors.{name}"
    _check_keys(profile, programs, where)
    for option in profile.options:
        if option.partition("=")[0] in _UNFIT_OPTIONS:
            raise InputError(f"{where}: {option} cannot be used for a job. Leave it out.")
    if profile.nodes > profile.cores:
        raise InputError(f"{where}: 'cores' counts all nodes, so it is at least 'nodes'.")
    return profile


def _check_keys(profile: Profile, programs: Collection[str] | None, where: str) -> None:
    known = list(Profile.model_fields)
    for program in programs or ():
        known += [program + ending for ending in _PROGRAM_KEYS]
    for key in profile.model_extra or {}:
        is_for_any_program = programs is None and key.endswith(_PROGRAM_KEYS)
        if key not in known and not is_for_any_program:
            raise InputError(f"{where}.{key}: there is no such key. {suggest(key, known)}")


def active_profile() -> Profile | None:
    """Return the executor of the flow whose job is running in this process, in place or on Slurm."""
    profile = current_attempt().profile
    return None if profile is None else Profile.model_validate(profile)
