"""A planned step as its flow's record holds it. Reading one loads nothing of the planner."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any

from atomatic_wf.errors import StoreError
from atomatic_wf.store import FlowRecord, Store
from atomatic_wf.store.ids import JOB_ID, job_id
from atomatic_wf.store.values import defuse, from_json

LATE_RECORDS = "steps"  # in the output of a job that planned a step
# Among a step's input jobs, beside those of its parameters.
CHOSEN_BY, PLANNED_AFTER = "(chosen by)", "(planned after)"


@dataclass(frozen=True)
class StoredStep:
    """What the plan said of one result."""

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
    most_results: int | None = None  # of a step that is still to be planned

    @property
    def is_unplanned(self) -> bool:
        """Whether it stands for a whole step that waits to be planned from earlier results."""
        return self.most_results is not None

    @property
    def parent_ids(self) -> list[str]:
        """The job that it starts from, and then those that its parameters name."""
        named = [job for jobs in self.input_jobs.values() for job in jobs]
        return list(dict.fromkeys(filter(None, [self.parent_job, *named])))


def stored_steps(flow: FlowRecord) -> dict[str, StoredStep]:
    """Return the steps by job ID, in document order. A plain jobflow Flow has none.

    A step that is planned while the flow runs stands there as one, until the record of its results exists.
    """
    steps: dict[str, StoredStep] = {}
    results_of: dict[str, list[str]] = {}  # by the job that planned them
    for submitted in submitted_steps(flow).values():
        late = _planned_late(flow, submitted) if submitted.is_unplanned else {}
        steps |= late or {submitted.job_id: submitted}
        if late:
            results_of[submitted.job_id] = list(late)
    for step in [step for step in steps.values() if step.is_unplanned]:
        awaited = [job for name in step.parent_ids for job in results_of.get(name, [name])]
        steps[step.job_id] = replace(step, input_jobs={PLANNED_AFTER: awaited})
    return steps


def submitted_steps(flow: FlowRecord) -> dict[str, StoredStep]:
    """Return the steps as they were when the flow was submitted. They are its top-level jobs."""
    return steps_from(flow.info.get("steps", []))


def _planned_late(flow: FlowRecord, step: StoredStep) -> dict[str, StoredStep]:
    try:
        record = Store(flow.store.root).job(step.job_id)
    except StoreError:
        return {}  # the step then shows the damage

    def with_id(name: str) -> str:
        return name if JOB_ID.fullmatch(name) else job_id(flow.id, name)

    planned = defuse(from_json(record.output[LATE_RECORDS])) if record else []
    for entry in planned:
        entry["job_id"] = with_id(entry["job_id"])
        entry["parent_job"] = entry["parent_job"] and with_id(entry["parent_job"])
        for names in entry["input_jobs"].values():
            names[:] = map(with_id, names)
    return steps_from(planned)


def steps_from(records: Iterable[dict[str, Any]]) -> dict[str, StoredStep]:
    """Read steps from their records, by job ID."""
    names = [known.name for known in fields(StoredStep)]
    return {
        step["job_id"]: StoredStep(**{name: step[name] for name in names if name in step}) for step in records
    }


def names_a_calculator(document: dict[str, Any]) -> bool:
    """Tell whether a stored document names a calculator, for itself or for any step."""
    given = {key.strip().lower(): value for key, value in document.items()}
    keys = [key.strip().lower() for step in given.get("steps", []) for key in step]
    return bool(given.get("calculator")) or "calculator" in keys
