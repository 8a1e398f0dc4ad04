"""A planned step as its flow's record holds it. Reading one loads nothing of the planner."""

from dataclasses import dataclass, field, fields
from typing import Any

from atomatic_wf.store import FlowRecord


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
    file: str | None = None
    sha256: str | None = None
    parent_job: str | None = None
    input_jobs: dict[str, list[str]] = field(default_factory=dict)  # by parameter

    @property
    def parent_ids(self) -> list[str]:
        named = [job for jobs in self.input_jobs.values() for job in jobs]
        return list(dict.fromkeys(filter(None, [self.parent_job, *named])))


def stored_steps(flow: FlowRecord) -> dict[str, StoredStep]:
    """By job ID, in document order. A plain jobflow Flow has none."""
    names = [known.name for known in fields(StoredStep)]
    return {
        step["job_id"]: StoredStep(**{name: step[name] for name in names if name in step})
        for step in flow.info.get("steps", [])
    }
