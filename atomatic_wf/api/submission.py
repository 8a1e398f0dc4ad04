"""What is checked, installed and recorded before a plan is handed to the engine."""

import shutil
from pathlib import Path
from typing import Any, NamedTuple

import jobflow

from atomatic_wf.calculators.executors import executor_profile
from atomatic_wf.engine.context import Attempt, attempting
from atomatic_wf.errors import InputError
from atomatic_wf.store import job_id
from atomatic_wf.workflow.planning.plan import Plan


class CompiledPlan(NamedTuple):
    """A plan as the engine takes it: its jobs, and what its flow's record keeps beside them."""

    jobs: jobflow.Flow
    info: dict[str, Any]
    files: dict[str, bytes]


def compile_plan(plan: Plan, flow_id: str, project_folder: Path, executor: str | None) -> CompiledPlan:
    """Make sure that the plan can run here, and turn it into the jobs of the flow with that ID."""
    _check_room(plan, project_folder)
    _prepare_calculators(plan, executor)
    jobs = plan.to_jobflow()
    info = {
        "document": plan.document,
        "steps": plan.step_records([job_id(flow_id, job.uuid) for job in jobs.jobs]),
        "core_hours": plan.core_hours,
        "disk_GB": plan.disk_GB,
    }
    return CompiledPlan(jobs, info, plan.files)


def _check_room(plan: Plan, folder: Path) -> None:
    """Refuse a flow that would fill the disk before it ends."""
    existing = next(place for place in (folder, *folder.parents) if place.exists())
    free_GB = shutil.disk_usage(existing).free / 1e9
    if plan.disk_GB > max(free_GB, 0.1):
        raise InputError(
            f"This flow would store about {plan.disk_GB:.3g} GB, and {existing} has {free_GB:.3g} GB free. "
            "Store fewer frames, or keep the project on a larger disk."
        )


def _prepare_calculators(plan: Plan, executor: str | None) -> None:
    """Prepare them as a job will see them, for which the executor's own programs come first."""
    profile = None if executor is None else executor_profile(executor).model_dump()
    with attempting(Attempt(profile=profile)):
        plan.prepare_calculators()
