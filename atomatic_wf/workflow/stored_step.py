"""A planned step as its flow's record holds it. Reading one loads nothing of the planner."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from atomatic_wf.store import FlowRecord

if TYPE_CHECKING:
    from atomatic_wf.workflow.planning.planned import Plan, PlannedStep


@dataclass(frozen=True)
class StoredStep:
    job_id: str
    step: str
    task: str
    formula: str | None = None
    calculator: str | None = None
    settings: dict[str, Any] | None = None  # the calculator's
    parameters: dict[str, Any] = field(default_factory=dict)
    variant: dict[str, Any] = field(default_factory=dict)
    pressure_GPa: float = 0.0
    notes: list[str] = field(default_factory=list)
    calculator_note: str | None = None
    calculator_warning: str | None = None
    calculator_is_default: bool | None = None  # not stored before release 0.3
    file: str | None = None
    sha256: str | None = None
    parent_job: str | None = None
    input_jobs: dict[str, list[str]] = field(default_factory=dict)  # by parameter
    n_calculations: int = 0  # expected, as is the next
    core_seconds: float = 0.0

    @property
    def parent_ids(self) -> list[str]:
        named = [job for jobs in self.input_jobs.values() for job in jobs]
        return list(dict.fromkeys(filter(None, [self.parent_job, *named])))


def step_records(plan: "Plan", job_ids: Iterable[str] | None = None) -> list[dict[str, Any]]:
    """With no job IDs, as before a submission, the steps' positions stand in for them."""
    ids = dict(zip(plan.steps, job_ids or map(str, range(len(plan.steps))), strict=True))

    def id_of(step: "PlannedStep") -> str | None:
        return step.parent_job if step.is_stored else ids[step]

    return [
        step.to_dict()
        | {"job_id": ids[step], "parent_job": ids[step.parent] if step.parent else step.parent_job}
        | {"input_jobs": {name: [id_of(i.branch) for i in given] for name, given in step.inputs.items()}}
        for step in plan.steps
    ]


def stored_steps(flow: FlowRecord) -> dict[str, StoredStep]:
    """By job ID, in document order. A plain jobflow Flow has none."""
    return steps_from(flow.info.get("steps", []))


def steps_from(records: Iterable[dict[str, Any]]) -> dict[str, StoredStep]:
    names = [known.name for known in fields(StoredStep)]
    return {
        step["job_id"]: StoredStep(**{name: step[name] for name in names if name in step}) for step in records
    }


def names_a_calculator(document: dict[str, Any]) -> bool:
    """Tell whether a stored document names a calculator, for itself or for any step."""
    given = {key.strip().lower(): value for key, value in document.items()}
    keys = [key.strip().lower() for step in given.get("steps", []) for key in step]
    return bool(given.get("calculator")) or "calculator" in keys
