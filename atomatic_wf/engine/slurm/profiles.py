"""Executor profiles: the `[executors.NAME]` tables of the user's configuration."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from atomatic_wf.config import config_path, read_config, read_section
from atomatic_wf.engine.context import current_attempt
from atomatic_wf.errors import InputError, suggest

# These become #SBATCH lines, where a space or a line break would start something else.
Word = Annotated[str, StringConstraints(pattern=r"^[\w.,:@+-]+$")]
Duration = Annotated[str, StringConstraints(pattern=r"^(\d+-)?\d+(:\d\d){0,2}$")]
Option = Annotated[str, StringConstraints(pattern=r"^--[a-z][a-z-]*(=[^\s\"'#]+)?$")]


class Profile(BaseModel):
    """How a flow's expensive jobs are sent to Slurm."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    partition: Word | None = Field(default=None, description="Slurm's default if left out.")
    account: Word | None = Field(default=None, description="The account to charge.")
    cores: int = Field(default=1, ge=1, description="MPI tasks of one job, over all its nodes.")
    nodes: int = Field(default=1, ge=1, description="Nodes of one job.")
    time: Duration = Field(default="01:00:00", description="Time limit of one job, in Slurm's notation.")
    options: list[Option] = Field(default=[], description="More sbatch options, such as --mem=16G.")
    setup: list[str] = Field(default=[], description="Shell lines that run first, such as module loads.")
    pw_command: str | None = Field(
        default=None, description="How to start pw.x in a job, such as 'srun pw.x'."
    )
    pw_version: Word | None = Field(default=None, description="Of that pw.x; else a short job asks it.")
    max_queued: int = Field(
        default=20, ge=1, le=500, description="Most jobs of one flow that are pending or running."
    )
    poll_seconds: float = Field(default=30, ge=0.1, description="Time between two calls of squeue.")


def load_profile(name: str) -> Profile:
    known = read_config().get("executors", {})
    if not isinstance(known, dict) or name not in known:
        hint = (
            f"Known: {', '.join(known)}. {suggest(name, known)}" if isinstance(known, dict) and known else ""
        )
        raise InputError(f"There is no [executors.{name}] table in {config_path()}. {hint}".strip())
    profile = read_section(Profile, "executors", name)
    if unfit := [o for o in profile.options if o.partition("=")[0] in ("--array", "--wait", "--test-only")]:
        raise InputError(
            f"{config_path()}: executors.{name}: {unfit[0]} cannot be used for a job. Leave it out."
        )
    if profile.nodes > profile.cores:
        raise InputError(
            f"{config_path()}: executors.{name}: 'cores' counts all nodes, so it is at least 'nodes'."
        )
    return profile


def active_profile() -> Profile | None:
    """The executor of the flow whose job is running in this process, in place or on Slurm."""
    profile = current_attempt().profile
    return None if profile is None else Profile.model_validate(profile)
