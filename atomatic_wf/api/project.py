"""The Python API: submit, wait, look up. Heavy imports wait until something is submitted."""

import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atomatic_wf import engine
from atomatic_wf.api.flows import Flow
from atomatic_wf.api.results import Result
from atomatic_wf.errors import InputError, StoreError
from atomatic_wf.paths import user_path
from atomatic_wf.plain import plain
from atomatic_wf.results.recalls import LATEST_MEND
from atomatic_wf.states.lookup import flow_of, resolve
from atomatic_wf.store import Store, job_id, new_flow_id
from atomatic_wf.workflow.stored_step import names_a_calculator, step_records

if TYPE_CHECKING:
    import jobflow
    import pyiron_base
    from pandas import DataFrame

    from atomatic_wf.workflow.documents.sources import Source
    from atomatic_wf.workflow.planning.planned import Plan


class Project:
    """A folder of flows and their results: `path`, else $ATOMATIC_PROJECT, else ./atomatic-project.

    The folder is made by the first submission.

    >>> project = Project("study")
    >>> flow = project.run("elastic", "Cu", "Ag")
    >>> project.table(where=["task=elastic", "bulk_modulus_GPa>120"]).formula.tolist()
    ['Cu']
    """

    # The CLI sets this: forking its warm process saves a second, but is unsafe in a host program.
    _may_fork = False

    def __init__(self, path: str | Path | None = None) -> None:
        self._store = Store(user_path(path or os.environ.get("ATOMATIC_PROJECT") or "atomatic-project"))
        self.path = self._store.root
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"The project {self.path} is a file. Name a folder.")

    def __repr__(self) -> str:
        return f"Project({str(self.path)!r})"

    def plan(
        self,
        document: str | Path | dict[str, Any],
        *,
        folder: str | Path | None = None,
        allow_file: Callable[[Path], bool] | None = None,
    ) -> "Plan":
        """Check a document and say what it would run. Nothing is stored.

        Its files are relative to `folder`, else to the document, else to the working folder.

        >>> Project("study").plan("workflows/relax_eos.yaml").n_calculations
        7
        """
        from atomatic_wf.workflow.documents.loading import read_document
        from atomatic_wf.workflow.documents.sources import Sources
        from atomatic_wf.workflow.planning.plan import make_plan

        path = _document_path(document) if isinstance(document, str | Path) else None
        sources = Sources(
            user_path(folder or (path.parent if path else ".")), self._stored_source, allow_file
        )
        return make_plan(read_document(path) if path else document, sources, path.stem if path else None)

    def submit(
        self,
        workflow: "str | Path | dict[str, Any] | Plan | jobflow.Flow | jobflow.Job",
        *,
        cache: bool = True,
        executor: str | None = None,
        origin: dict[str, Any] | None = None,
        key: str | None = None,
        create_folders: bool = False,
    ) -> Flow:
        """Store the workflow and start it; it goes on after this program ends.

        `cache=False` computes everything afresh. `executor` names a Slurm profile. `origin` is recorded.
        A second call with the same `key` gives the first call's flow. `create_folders` runs each job in a
        folder of its own, which is kept.

        >>> steps = [{"task": "structure", "formula": "Cu"}, {"task": "static", "structure": "structure"}]
        >>> Project("study").submit({"steps": steps}).wait().state
        'finished'
        """
        import jobflow

        flow_id = new_flow_id(key)
        info: dict[str, Any] = {"origin": origin}
        if isinstance(workflow, jobflow.Flow | jobflow.Job):
            compiled, files = workflow, {}
        else:
            from atomatic_wf.workflow.planning.planned import Plan

            plan = workflow if isinstance(workflow, Plan) else self.plan(workflow)
            _check_room(plan, self.path)
            _prepare_calculators(plan, executor)
            compiled, files = plan.to_jobflow(), plan.files
            steps = step_records(plan, [job_id(flow_id, job.uuid) for job in compiled.jobs])
            info |= {"document": plan.document, "steps": steps, "core_hours": plan.core_hours}
            info["disk_GB"] = plan.disk_GB
        engine.submit(
            self._store,
            compiled,
            flow_id=flow_id,
            name=compiled.name,
            info=info,
            files=files,
            reuse=cache,
            executor=executor,
            fork=self._may_fork,
            create_folders=create_folders,
        )
        return self._flow(flow_id)

    def run(
        self,
        task: str,
        *materials: Any,
        calculator: str | dict[str, Any] | None = None,
        settings: dict[str, Any] | None = None,
        cache: bool = True,
        executor: str | None = None,
        relax: bool = True,
    ) -> Flow:
        """Structure → relax → `task` for each file, formula, job ID or ase.Atoms, and wait for it.

        `settings` are such as {"relax.pressure_GPa": 10}. With `relax=False`, each is taken as it is given.

        >>> flow = Project("study").run("relax", "Cu", settings={"relax.pressure_GPa": 10})
        >>> round(flow["relax"].output["volume_per_atom_A3"], 3)
        10.837
        """
        from atomatic_wf.workflow.documents.shortcut import shortcut_document

        document = shortcut_document(task, list(materials), calculator, settings, relax)
        return self.submit(document, cache=cache, executor=executor).wait()

    def get(self, identifier: str) -> Flow | Result:
        """A flow or a job, by its ID or a unique prefix of six characters or more."""
        found = resolve(self._store, identifier)
        return (
            self._flow(found)
            if found.startswith("f")
            else self._flow(flow_of(self._store, found))._result(found)
        )

    def flow(self, identifier: str) -> Flow:
        """The flow with that ID, or the one that holds that job."""
        found = resolve(self._store, identifier)
        return self._flow(found if found.startswith("f") else flow_of(self._store, found))

    def job(self, identifier: str) -> Result:
        """The result with that ID."""
        found = self.get(identifier)
        if isinstance(found, Flow):
            jobs = ", ".join(f"{result.id} ({result.step})" for result in found.results[:6])
            raise InputError(f"{found.id} is a flow. Use the ID of one of its jobs: {jobs}.")
        return found

    def flows(self, limit: int | None = None) -> list[Flow]:
        """Newest first."""
        return [self._flow(summary.id) for summary in self._summaries(limit)]

    def table(self, where: str | Iterable[str] = ()) -> "DataFrame":
        """Search the whole project: one row for each result that passes every test, newest flow first.

        A test is such as "formula=GaAs", "element=Cu", "date>=2026-01-01" or "bulk_modulus_GPa>150".
        """
        from pandas import DataFrame

        from atomatic_wf.results.rows import BASIC_COLUMNS
        from atomatic_wf.results.search import search
        from atomatic_wf.results.tables import aligned

        rows = aligned(
            [found.row for found in search(self._store, [where] if isinstance(where, str) else where)]
        )
        return DataFrame(rows) if rows else DataFrame(columns=BASIC_COLUMNS)

    def calculate(self, expression: str, unit: str | None = None) -> dict[str, Any]:
        """Arithmetic with units over outputs. Gives `value`, `unit`, `job_ids`, `sources` and `warnings`.

        >>> project = Project("study")
        >>> job = project.run("eos", "Au")["eos"].id
        >>> round(project.calculate(f"{job}.bulk_modulus_GPa - 170 GPa", "kbar")["value"])
        38
        """
        from atomatic_wf.results.operands import evaluate

        return evaluate(expression, self.job, unit).to_dict()

    def log(self, identifier: str) -> str:
        """The attempts, errors and program output of a flow or job."""
        return engine.read_log(self._store, resolve(self._store, identifier))

    def lineage(self, identifier: str) -> dict[str, Any]:
        """All the jobs behind a result, back to the input files' checksums and the requests."""
        from atomatic_wf.results.provenance import described_lineage

        return described_lineage(self._store, resolve(self._store, identifier))

    def export(
        self,
        identifiers: str | Iterable[str],
        path: str | Path,
        *,
        curve: str | bool = False,
        cell: str | bool = False,
    ) -> list[str]:
        """Write structures, a table, a document or an archive, by the file's extension. Returns warnings.

        `curve` writes a curve in place of a table, and `cell` a relaxed slab or defect cell in place of the
        bulk crystal. Each takes a name, or True for the first.

        >>> project = Project("study")
        >>> project.export(project.run("eos", "Au").id, "points.csv", curve=True)
        []
        """
        from atomatic_wf.api.exports import export

        return export(self._store, self._found(identifiers), user_path(path), curve, cell)

    def plot(
        self,
        identifiers: str | Iterable[str],
        path: str | Path | None = None,
        *,
        trends: bool = False,
        warnings: bool = False,
    ) -> list[Path]:
        """Draw the results together, in one file for each task.

        `trends` draws their headline numbers, and `warnings` writes their warnings under the axes.

        >>> project = Project("study")
        >>> [path.name for path in project.plot(project.run("eos", "Au", "Ag").id, "both.pdf")]
        ['both.pdf']
        """
        from atomatic_wf.present.plots import plot_together

        return plot_together(self._found(identifiers), user_path(path) if path else None, trends, warnings)

    def files(self, identifier: str, folder: str | Path) -> list[Path]:
        """Write the raw inputs and outputs of the calculations behind a flow or result."""
        from atomatic_wf.api.exports import check_outside_records
        from atomatic_wf.results.calculations import write_files

        target = user_path(folder)
        check_outside_records(self._store, target)
        return write_files(self._store, resolve(self._store, identifier), target)

    def remove(self, identifiers: str | Iterable[str], *, dry_run: bool = False) -> dict[str, Any]:
        """Delete flows for good, unless they run or another needs them. Gives `flow_ids` and `bytes`."""
        from atomatic_wf.states.removal import remove_flows

        names = [identifiers] if isinstance(identifiers, str) else identifiers
        return remove_flows(self._store, [resolve(self._store, name) for name in names], dry_run)

    def import_archive(self, path: str | Path) -> list[Flow]:
        """Read the flows of an `.h5` export, under the same IDs."""
        from atomatic_wf.states.archive import import_archive

        return [self._flow(flow_id) for flow_id in import_archive(self._store, user_path(path))]

    def verify(self) -> dict[str, Any]:
        """Check every checksum and link, and rebuild the index.

        `recalled` lists the results that an earlier release may have got wrong, each with the reasons.
        `half_removed` lists the flows whose removal was cut short.
        """
        from atomatic_wf.results.search import SearchIndex
        from atomatic_wf.states.verify import verify

        SearchIndex(self._store).discard()
        return verify(self._store) | {"recalled": self._recalled()}

    def to_pyiron(self) -> "pyiron_base.Project":
        """The same records, as a pyiron project."""
        from atomatic_wf.store.pyiron import to_pyiron

        return to_pyiron(self._store)

    def _recalled(self) -> list[dict[str, Any]]:
        recalled = []
        for flow in map(self._flow, self._store.flow_ids()):
            with suppress(StoreError, InputError):  # that is among the problems, or it is removed by now
                results = flow.results if flow._release < LATEST_MEND else []
                recalled += [{"job_id": r.id, "warnings": r._recalls} for r in results if r._recalls]
        return recalled

    def _found(self, identifiers: str | Iterable[str]) -> list[Flow | Result]:
        return [self.get(name) for name in ([identifiers] if isinstance(identifiers, str) else identifiers)]

    def _summaries(self, limit: int | None) -> list[engine.FlowSummary]:
        return engine.list_flows(self._store, limit)

    def _flow(self, flow_id: str) -> Flow:
        return Flow(self._store, flow_id, self._may_fork)

    def _stored_source(self, identifier: str) -> "Source":
        from atomatic_wf.calculators import load_calculator, require_same_calculator
        from atomatic_wf.states.files import stored_file
        from atomatic_wf.workflow.documents.sources import Source
        from atomatic_wf.workflow.material import Material

        result = self.job(identifier)
        result._structure()  # refuses a job that has none
        material = Material.from_value(result._value).warned(*result._lasting_warnings)
        if material.context.calculator:
            from atomatic_wf.calculators.parts import restore_files

            require_same_calculator(result.output.get("method"), result.id)
            calculator = load_calculator(material.context.calculator)
            restore_files(calculator, lambda checksum: stored_file(self._store, result.flow.id, checksum))
        return Source(
            material,
            tuple(result.notes),
            job_id=result.id,
            task=result.task,
            output={} if result._foreign else plain(result.output, pack_arrays=True),
            calculator_note=result._planned.calculator_note if result._planned else None,
            calculator_is_default=_has_default_calculator(result),
        )


def _has_default_calculator(result: Result) -> bool:
    """Tell whether nobody named it. Flows before release 0.3 do not say, so their document is looked at."""
    if result._planned and result._planned.calculator_is_default is not None:
        return result._planned.calculator_is_default
    return not names_a_calculator(result.flow.document or {})


def _document_path(name: str | Path) -> Path:
    """`workflows/NAME` also finds the examples that came with the package."""
    path = user_path(name)
    if path.parent.name == "workflows" and len(path.parts) == 2 and not path.exists():
        package = Path(__file__).parents[1]
        return next((root / path for root in (package, package.parent) if (root / path).is_file()), path)
    return path


def _check_room(plan: "Plan", folder: Path) -> None:
    """Refuse a flow that would fill the disk before it ends."""
    existing = next(place for place in (folder, *folder.parents) if place.exists())
    free_GB = shutil.disk_usage(existing).free / 1e9
    if plan.disk_GB > max(free_GB, 0.1):
        raise InputError(
            f"This flow would store about {plan.disk_GB:.3g} GB, and {existing} has {free_GB:.3g} GB free. "
            "Store fewer frames, or keep the project on a larger disk."
        )


def _prepare_calculators(plan: "Plan", executor: str | None) -> None:
    """As they will be seen from inside a job, where the executor's pw.x comes first."""
    from atomatic_wf.engine.context import Attempt, attempting
    from atomatic_wf.engine.slurm.profiles import load_profile

    with attempting(Attempt(profile=None if executor is None else load_profile(executor).model_dump())):
        plan.prepare_calculators()
