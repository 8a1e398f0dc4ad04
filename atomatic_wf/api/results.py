"""One result, read by its job ID."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atomatic_wf.calculators import calculator_class
from atomatic_wf.engine import JobStatus
from atomatic_wf.errors import AtomaticError, InputError, StoreError
from atomatic_wf.paths import user_path
from atomatic_wf.plain import plain, with_arrays
from atomatic_wf.quantities import format_quantities
from atomatic_wf.results.foreign import ForeignOutput
from atomatic_wf.results.provenance import described_lineage
from atomatic_wf.results.recalls import LATEST_MEND, own_recalls
from atomatic_wf.store import JobRecord
from atomatic_wf.workflow.registry import all_tasks, task_that_made
from atomatic_wf.workflow.stored import DESCRIBED, output_of
from atomatic_wf.workflow.stored_step import StoredStep

if TYPE_CHECKING:
    from ase import Atoms
    from matplotlib.figure import Figure

    from atomatic_wf.api.flows import Flow
    from atomatic_wf.structures.core.symmetry import SpaceGroup
    from atomatic_wf.structures.core.value import Structure
    from atomatic_wf.workflow.measured import MeasuredValue
    from atomatic_wf.workflow.task import Task


class _NoOutput(dict):
    """Empty, and says why when asked for a number."""

    reason = ""

    def __missing__(self, key: str) -> Any:
        raise KeyError(f"{key}: {self.reason}")


class Result:
    """A step on one material, a single calculation within it, or a job of a plain jobflow Flow.

    It shows the job as it was when it was looked up.

    >>> result = Project("study").run("eos", "Au")["eos"]
    >>> round(result.output["bulk_modulus_GPa"], 1), result.warnings
    (173.8, [])
    >>> result.atoms.get_chemical_formula()
    'Au'
    """

    def __init__(self, flow: "Flow", status: JobStatus, planned: StoredStep | None) -> None:
        self._status, self._planned = status, planned
        self._listed_with: dict[str, Result] = {}  # the results of the same look-up
        self.id: str = status.id
        self.flow: Flow = flow
        self.flow_id: str = flow.id
        self.step: str = planned.step if planned else status.name
        self.cached: bool = status.cached
        self.core_seconds: float = status.core_seconds
        self.variant: dict[str, Any] = planned.variant if planned else {}
        self.parameters: dict[str, Any] = planned.parameters if planned else {}
        # Its structure's, then its inputs'.
        self.parent_ids: list[str] = planned.parent_ids if planned else []

    def __repr__(self) -> str:
        found = self.error or format_quantities(self.summary)
        return f"<Result {self.id} {self._title}: {self.state}{'; ' + found if found else ''}>"

    def _repr_html_(self) -> str:
        from atomatic_wf.present.html import result_html

        return result_html(self)

    @property
    def task(self) -> str:
        return self._planned.task if self._planned else "calculation" if self.flow.document else self.step

    @property
    def formula(self) -> str | None:
        if self._planned:
            return self._planned.formula
        return self._structure().formula if "structure" in self._value else None

    @property
    def calculator(self) -> str | None:
        if self._foreign:
            return self._foreign.calculator
        if self._planned or not self._value or self._record is None:
            return self._planned.calculator if self._planned else None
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
        if not self.flow.document:
            return self.flow._decoded_output(self._record)
        return output_of(self._value)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The few headline numbers of the output."""
        if self._foreign:
            return self._foreign.summary
        if DESCRIBED in self._value:
            return dict(self._value[DESCRIBED]["summary"])
        if self._task_class:
            return self._task_class.summary(self.output)
        return {key: self._value[key] for key in ("energy_eV", "stress_GPa") if key in self._value}

    @cached_property
    def notes(self) -> list[str]:
        """What was assumed, in the plan and while it ran."""
        planned = self._planned.notes if self._planned else []
        return list(dict.fromkeys([*planned, *self._value.get("context", {}).get("notes", [])]))

    @cached_property
    def warnings(self) -> list[str]:
        """Its own, and those of the steps before it."""
        return list(dict.fromkeys([*self._lasting_warnings, *self._calculator_warnings]))

    @property
    def _calculator_warnings(self) -> list[str]:
        """Those about the potential's error in this number, which no later step inherits."""
        if not self._planned or not self._value:
            return []
        warnings = [self._planned.calculator_warning]
        if "energy_per_atom_eV" in self.summary and self.flow._has_rivals(self._planned):
            warnings.append(
                calculator_class(str(self.calculator)).calibration.doubt_between([str(self.formula)])
            )
        return list(filter(None, warnings))

    @cached_property
    def _lasting_warnings(self) -> list[str]:
        from atomatic_wf.workflow.task_parts import CrossChecked

        warnings, task = list(self._value.get("warnings", [])), self._task_class
        if task and issubclass(task, CrossChecked) and self._planned:
            for sibling in self.flow._siblings(self._planned, task.checked_against):
                other = self._listed_with.get(sibling) or self.flow._result(sibling)
                warnings += task.cross_check(self.output, other.output) if other._value else []
        return list(dict.fromkeys([*self._recalls, *warnings]))

    @property
    def atoms(self) -> "Atoms":
        """The structure, with its energy, forces and stress where they were computed for exactly it."""
        from ase.calculators.singlepoint import SinglePointCalculator
        from ase.units import GPa

        atoms, known = self._structure().to_atoms(), self._calculated
        if known:
            stress = known.get("stress_GPa") if atoms.pbc.all() else None
            atoms.calc = SinglePointCalculator(
                atoms,
                energy=known["energy_eV"],
                forces=known.get("forces_eV_A"),
                stress=stress and [component * GPa for component in stress],
            )
        return atoms

    @property
    def has_plot(self) -> bool:
        from atomatic_wf.workflow.task import has_plot

        return self._task_class is not None and has_plot(self._task_class)

    def figure(self, *, warnings: bool = False) -> "Figure":
        """Return the plot as a Matplotlib figure. `warnings` writes the result's warnings under the axes."""
        from atomatic_wf.present.labels import plot_title
        from atomatic_wf.tasks.figure import make_figure
        from atomatic_wf.workflow.task import has_plot

        self._require_finished()
        if not (self.has_plot and (task := self._task_class)):
            plotted = [name for name, other in all_tasks().items() if has_plot(other)]
            raise InputError(
                f"Job {self.id} is a {self.task}, which has no plot here. These do: {', '.join(plotted)}."
            )
        shown = self.warnings if warnings else []
        return make_figure(lambda figure: task.plot(figure, self.output), plot_title([self]), shown)

    def lineage(self) -> dict[str, Any]:
        """All the jobs behind it, back to the input files' checksums and the requests."""
        return described_lineage(self.flow._store, self.id)

    def plot(self, path: str | Path | None = None, *, warnings: bool = False) -> Path:
        """Write the plot, by default into the project's `plots` folder, and return its path."""
        from atomatic_wf.tasks.figure import save_figure

        default = self.flow._store.root / "plots" / f"{self.task}-{self.id}.png"
        return save_figure(self.figure(warnings=warnings), user_path(path) if path else default, [self.id])

    def to_dict(self) -> dict[str, Any]:
        """What `atomatic show JOB --json` prints."""
        keys = "step task formula calculator state cached warnings error notes variant core_seconds flow_id"
        described = {"job_id": self.id, **{key: getattr(self, key) for key in keys.split()}}
        return plain(
            described | {"output": self._plain_output, "measured": [vars(entry) for entry in self._measured]}
        )

    @property
    def _plain_output(self) -> Any:
        return plain(self._record.output if self._record and self._foreign else self.output)

    @cached_property
    def _recalls(self) -> list[str]:
        """What an earlier release may have got wrong, in this step or in one before it."""
        if not self._planned or self.flow._release >= LATEST_MEND or not self._value:
            return []
        recalls = []
        for parent_id in self.parent_ids:
            with suppress(AtomaticError):  # a parent that is gone is for `verify` to report
                parent = self._listed_with.get(parent_id) or self.flow._any_result(parent_id)
                recalls += parent._recalls
        return list(dict.fromkeys([*recalls, *own_recalls(self)]))

    @cached_property
    def _measured(self) -> "list[MeasuredValue]":
        from atomatic_wf.results.measured import measured_beside

        return measured_beside(self)

    @property
    def _title(self) -> str:
        return " ".join(filter(None, [self.formula, self.task, self.calculator and f"({self.calculator})"]))

    @cached_property
    def _read(self) -> tuple[JobRecord | None, str | None]:
        """The final record, or what is wrong with it. One damaged file must not hide the other results."""
        if self._status.state != "finished":
            return None, None
        try:
            record = self.flow._store.job(self.id)
        except StoreError as error:
            return None, str(error)
        if record is None or (self.flow.document and record.output is None):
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
        """All that a finished job of a document returned; of another job, what a step can start from."""
        if self._foreign:
            found = self._foreign.imported
            return {"warnings": self._foreign.warnings} | (
                {"structure": found.structure.to_dict()} if found else {}
            )
        return with_arrays(plain(self._record.output)) if self._record else {}

    @cached_property
    def _foreign(self) -> ForeignOutput | None:
        return ForeignOutput(self._record.output) if self._record and not self.flow.document else None

    @cached_property
    def _task_class(self) -> "type[Task] | None":
        """Of a finished step, unless its plug-in is gone."""
        return task_that_made(self.task, self._value) if self._planned and self._value else None

    @cached_property
    def _space_group(self) -> "SpaceGroup | None":
        """Of a bulk crystal."""
        from atomatic_wf.structures.core.shapes import periodic_dimensions
        from atomatic_wf.structures.core.symmetry import space_group

        structure = self._structure() if "structure" in self._value else None
        return space_group(structure) if structure and periodic_dimensions(structure) == 3 else None

    @property
    def _calculated(self) -> dict[str, Any]:
        if not self._planned:
            return self._value if "energy_eV" in self._value else {}
        context = self._value["context"]
        if calculated := context.get("calculated"):
            return dict(calculated)
        if self.task == "relax":  # of release 0.1, which kept no forces with the step
            return {"energy_eV": self._value["energy_per_atom_eV"] * self._value["n_atoms"]}
        return {}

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
        from atomatic_wf.structures.core.value import Structure

        self._require_finished()
        if "structure" not in self._value:
            raise InputError(f"Job {self.id} holds no structure. Use the ID of a workflow's step.")
        return Structure.from_dict(self._value["structure"])
