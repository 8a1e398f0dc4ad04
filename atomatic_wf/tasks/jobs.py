"""Tasks as jobflow jobs. Stored flows name these functions, so they keep their names and arguments."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from jobflow import Flow, Job, Maker, OutputReference, Response

from atomatic_wf import __version__
from atomatic_wf.calculators import calculator_class
from atomatic_wf.calculators.base import Goal, Outcome
from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.plain import plain
from atomatic_wf.structures.value import Structure
from atomatic_wf.tasks import task_class
from atomatic_wf.tasks.base import Request
from atomatic_wf.tasks.material import Material

_CALCULATION_VERSION = "calculation/1"  # raise it when the same arguments would give another result
_MAX_ROUNDS = 200


@dataclass(kw_only=True)
class StepMaker(Maker):
    """Makes the job of one step, from the value of the step before it or a reference to that."""

    name: str = "step"
    task: str
    parameters: dict[str, Any]
    calculator: dict[str, Any] | None = None

    def make(self, source: Any) -> Job:
        step = Job(run_step, (self.task, self.parameters, self.calculator, source), name=self.name)
        # A step that calculates is reused calculation by calculation; the others as a whole.
        step.metadata["atomatic"] = {} if self.calculator else {"version": f"{self.task}/{__version__}"}
        return step


def refuse(reason: str, source: Any) -> None:
    """Stands for a material that was found bad before the run, among others that go ahead."""
    raise InputError(reason)


def calculate(structure: dict[str, Any], method: dict[str, Any], goal: dict[str, Any]) -> dict[str, Any]:
    geometry = Structure.from_dict(structure)
    return (
        calculator_class(method["calculator"]).compute(geometry, plain(method), Goal(**plain(goal))).to_dict()
    )


def run_step(
    task: str,
    parameters: dict[str, Any],
    calculator: dict[str, Any] | None,
    source: dict[str, Any],
    done: dict[str, dict[str, Any]] | None = None,
    round_number: int = 1,
) -> Any:
    """Replay the task against the calculations that are done; finish it, or ask for its next batch.

    `done` is keyed by what was asked, so a replay that asks for something else (pw.x was upgraded while
    the flow stood still, say) computes it and never takes another calculation's outcome for it.
    """
    material = Material.from_value(source)
    material = material.using(plain(calculator)) if calculator else material
    steps = task_class(task).model_validate(plain(parameters)).run(material)
    done = done or {}
    warnings: list[str] = []
    outcomes: Any = None
    while True:
        try:
            requests = steps.send(outcomes)
        except StopIteration as end:
            material, output = end.value
            return plain(material.warned(*warnings).to_value(output))
        keys = [_fingerprint(request) for request in requests]
        missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in done}
        if missing:
            break
        outcomes = [Outcome.from_dict(done[key]["outcome"]) for key in keys]
        for request, outcome in zip(requests, outcomes, strict=True):
            warnings += [] if request.is_estimate else outcome.warnings

    if round_number > _MAX_ROUNDS:
        raise CalculationError(f"The task {task} still asks for calculations after {_MAX_ROUNDS} rounds.")
    jobs = {key: _calculation_job(request, material) for key, request in missing.items()}
    uuids = {key: entry["uuid"] for key, entry in done.items()} | {key: job.uuid for key, job in jobs.items()}
    asked = {key: {"uuid": uuid, "outcome": OutputReference(uuid)} for key, uuid in uuids.items()}
    follow_up = Job(run_step, (task, parameters, calculator, source, asked, round_number + 1))
    return Response(replace=Flow([*jobs.values(), _as_next_index(follow_up)]))


def _as_next_index(follow_up: Job) -> Job:
    """Take this job's place directly; a Flow with an output would add a job that only copies it."""
    from jobflow import CURRENT_JOB

    current = CURRENT_JOB.job
    follow_up.set_uuid(current.uuid)
    follow_up.index, follow_up.name, follow_up.metadata = current.index + 1, current.name, current.metadata
    return follow_up


def _arguments(request: Request) -> tuple[dict[str, Any], ...]:
    # Rounded, so that the last bits of arithmetic on another machine do not defeat reuse.
    cell, positions = (
        np.round(array, 10) + 0.0 for array in (request.structure.cell, request.structure.positions)
    )
    return (
        request.structure.replace(cell=cell, positions=positions).to_dict(),
        request.method,
        asdict(request.goal),
    )


def _fingerprint(request: Request) -> str:
    return (
        "c" + hashlib.sha256(json.dumps(plain(_arguments(request)), sort_keys=True).encode()).hexdigest()[:20]
    )


def _calculation_job(request: Request, material: Material) -> Job:
    job = Job(calculate, _arguments(request), name=request.label)
    job.metadata["atomatic"] = {
        "version": _CALCULATION_VERSION,
        "calculator": request.method["calculator"],
        **material.calculator.scheduling(request.structure, request.method),
    }
    return job
