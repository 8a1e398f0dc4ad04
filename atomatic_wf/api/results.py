"""One result, read by its job ID."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atomatic_wf.api.quantities import format_quantities
from atomatic_wf.engine import JobStatus
from atomatic_wf.errors import InputError, StoreError
from atomatic_wf.plain import plain
from atomatic_wf.store import JobRecord
from atomatic_wf.tasks import HANDED_ON, TASK_NAMES, cross_check, task_class

if TYPE_CHECKING:
    from ase import Atoms
    from matplotlib.figure import Figure

    from atomatic_wf.api.flows import Flow
    from atomatic_wf.structures.value import Structure


class _NoOutput(dict):
    """Empty, and says why when asked for a number."""

    reason = ""

    def __missing__(self, key: str) -> Any:
        raise KeyError(f"{key}: {self.reason}")


class Result:
    """A step on one material, a single calculation within it, or a job of a plain jobflow Flow.

    It shows the job as it was when it was looked up.
    """

    def __init__(self, flow: "Flow", status: JobStatus, planned: dict[str, Any] | None) -> None:
        self._flow, self._status, self._planned = flow, status, planned or {}
        self.id: str = status.id
        self.flow_id: str = flow.id
        self.step: str = self._planned.get("step", status.name)
        self.cached: bool = status.cached
        self.core_seconds: float = status.core_seconds
        self.variant: dict[str, Any] = self._planned.get("variant", {})
        self.parameters: dict[str, Any] = self._planned.get("parameters", {})
        self.notes: list[str] = self._planned.get("notes", [])

    def __repr__(self) -> str:
        found = self.error or format_quantities(self.summary)
        return f"<Result {self.id} {self._title}: {self.state}{'; ' + found if found else ''}>"

    def _repr_html_(self) -> str:
        from atomatic_wf.api.html import result_html

        return result_html(self)

    @property
    def task(self) -> str:
        return self._planned.get("task") or ("calculation" if self._flow.document else self.step)

    @property
    def formula(self) -> str | None:
        if self._planned or "structure" not in self._value:
            return self._planned.get("formula")
        return self._structure().formula

    @property
    def calculator(self) -> str | None:
        if self._planned or not self._value or self._record is None:
            return self._planned.get("calculator")
        return self._record.metadata.get("atomatic", {}).get("calculator")

    @property
    def state(self) -> str:
        return "failed" if self._damage else self._status.state

    @property
    def error(self) -> str | None:
        return self._damage or self._status.error

    @cached_property
    def output(self) -> Any:
        """For a step, a dict whose keys carry their units."""
        if self._record is None:
            nothing = _NoOutput()
            nothing.reason = f"job {self.id} is {self.state}, so it has no output. {self.error or ''}"
            return nothing
        if not self._flow.document:
            return self._flow._decoded_output(self._record)
        return {key: value for key, value in self._value.items() if key not in HANDED_ON}

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The few headline numbers of the output."""
        if not self._value:
            return {}
        if self.task in TASK_NAMES:
            return task_class(self.task).summary(self.output)
        return {key: self.output[key] for key in ("energy_eV", "stress_GPa") if key in self.output}

    @cached_property
    def warnings(self) -> list[str]:
        """Its own, and those of the steps before it."""
        warnings = list(self._value.get("warnings", []))
        if self._value and self.task in cross_check.CHECKED_AGAINST:
            for other in self._flow._siblings(self._planned, cross_check.CHECKED_AGAINST[self.task]):
                if other._value:
                    warnings += cross_check.compare({self.task: self.output, other.task: other.output})
        return list(dict.fromkeys(warnings))

    @property
    def atoms(self) -> "Atoms":
        return self._structure().to_atoms()

    @property
    def has_plot(self) -> bool:
        return bool(self._value) and self.task in TASK_NAMES and task_class(self.task).has_plot

    def figure(self) -> "Figure":
        from atomatic_wf.tasks.figure import make_figure

        self._require_finished()
        if not self.has_plot:
            plotted = [name for name in TASK_NAMES if task_class(name).has_plot]
            raise InputError(
                f"Job {self.id} is a {self.task}, which has no plot. These do: {', '.join(plotted)}."
            )
        title = f"{self._title}, job {self.id}"
        return make_figure(
            lambda figure: task_class(self.task).plot(figure, self.output), title, self.warnings
        )

    def plot(self, path: str | Path | None = None) -> Path:
        """Write the plot, by default into the project's `plots` folder, and return its path."""
        from atomatic_wf.tasks.figure import save_figure

        default = self._flow._store.root / "plots" / f"{self.task}-{self.id}.png"
        return save_figure(self.figure(), Path(path) if path else default)

    def to_dict(self) -> dict[str, Any]:
        output = self.output if self._flow.document or self._record is None else self._record.output
        keys = "step task formula calculator state cached warnings error notes variant core_seconds flow_id"
        return plain(
            {"job_id": self.id, **{key: getattr(self, key) for key in keys.split()}, "output": output}
        )

    @property
    def _title(self) -> str:
        return " ".join(filter(None, [self.formula, self.task, self.calculator and f"({self.calculator})"]))

    @cached_property
    def _read(self) -> tuple[JobRecord | None, str | None]:
        """The final record, or what is wrong with it. One damaged file must not hide the other results."""
        if self._status.state != "finished":
            return None, None
        try:
            record = self._flow._store.job(self.id)
        except StoreError as error:
            return None, str(error)
        if record is None or (self._flow.document and record.output is None):
            return (
                None,
                f"The record of job {self.id} is missing. `atomatic resume {self.flow_id}` restores it.",
            )
        return record, None

    @property
    def _record(self) -> JobRecord | None:
        return self._read[0]

    @property
    def _damage(self) -> str | None:
        return self._read[1]

    @cached_property
    def _value(self) -> dict[str, Any]:
        """All that a finished job of a document returned."""
        return plain(self._record.output) if self._record and self._flow.document else {}

    def _require_finished(self) -> None:
        if self._damage:
            raise StoreError(self._damage)
        if self.state != "finished":
            advice = (
                f"`atomatic wait {self.flow_id}` waits for it."
                if self.state in ("waiting", "running")
                else ""
            )
            raise InputError(
                f"Job {self.id} is {self.state}, so it has no result. {self.error or advice}".strip()
            )

    def _structure(self) -> "Structure":
        from atomatic_wf.structures.value import Structure

        self._require_finished()
        if "structure" not in self._value:
            raise InputError(f"Job {self.id} holds no structure. Use the ID of a workflow's step.")
        return Structure.from_dict(self._value["structure"])
