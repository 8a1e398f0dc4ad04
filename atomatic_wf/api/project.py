"""The Python API: submit, wait, look up. Heavy imports wait until something is submitted."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atomatic_wf import engine
from atomatic_wf.api.flows import Flow, Result
from atomatic_wf.errors import InputError
from atomatic_wf.paths import user_path
from atomatic_wf.results.stored import FlowOrResult, StoredFlow, StoredResult
from atomatic_wf.results.stored_project import StoredProject
from atomatic_wf.states.lookup import resolve
from atomatic_wf.store import Store, new_flow_id

if TYPE_CHECKING:
    import jobflow
    import pyiron_base
    from pandas import DataFrame

    from atomatic_wf.workflow.planning.plan import Plan


class Project:
    """A folder of flows and their results: `path`, else $ATOMATIC_PROJECT, else ./atomatic-project.

    The folder is made by the first submission.

    >>> project = Project("study")
    >>> flow = project.run("elastic", "Cu", "Ag")
    >>> project.table(where=["task=elastic", "bulk_modulus_GPa>120"]).formula.tolist()
    ['Cu']
    """

    def __init__(self, path: str | Path | None = None, *, may_fork: bool = False) -> None:
        # The CLI sets `may_fork`: forking its warm process saves a second, but is unsafe in a host program.
        self._may_fork = may_fork
        self._store = Store(user_path(path or os.environ.get("ATOMATIC_PROJECT") or "atomatic-project"))
        self.stored = StoredProject(self._store)  # for atomatic's own commands and agent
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
        from atomatic_wf.api.planning import plan_document

        return plan_document(self.stored, document, folder, allow_file)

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
        info: dict[str, Any] = {}
        files: dict[str, bytes] = {}
        if isinstance(workflow, jobflow.Flow | jobflow.Job):
            jobs = workflow
        else:
            from atomatic_wf.api.submission import compile_plan
            from atomatic_wf.workflow.planning.plan import Plan

            plan = workflow if isinstance(workflow, Plan) else self.plan(workflow)
            jobs, info, files = compile_plan(plan, flow_id, self.path, executor)
        engine.submit(
            self._store,
            jobs,
            flow_id=flow_id,
            name=jobs.name,
            info={"origin": origin, **info},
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
        """Run structure → relax → `task` for each file, formula, job ID or ase.Atoms, and wait for it.

        `settings` are such as {"relax.pressure_GPa": 10}. With `relax=False`, each is taken as it is given.

        >>> flow = Project("study").run("relax", "Cu", settings={"relax.pressure_GPa": 10})
        >>> round(flow["relax"].output["volume_per_atom_A3"], 3)
        10.837
        """
        from atomatic_wf.workflow.documents.shortcut import shortcut_document

        document = shortcut_document(task, list(materials), calculator, settings, relax)
        return self.submit(document, cache=cache, executor=executor).wait()

    def get(self, identifier: str) -> Flow | Result:
        """Return a flow or a result, by its ID or a unique prefix of six characters or more."""
        found = self.stored.get(identifier)
        return Flow(found, self._may_fork) if isinstance(found, StoredFlow) else self._result(found)

    def flow(self, identifier: str) -> Flow:
        """Return the flow with that ID, or the one that holds that job."""
        return Flow(self.stored.flow(identifier), self._may_fork)

    def job(self, identifier: str) -> Result:
        """Return the result with that ID."""
        return self._result(self.stored.result(identifier))

    def flows(self, limit: int | None = None) -> list[Flow]:
        """Return the project's flows, newest first."""
        return [self._flow(summary.id) for summary in self.stored.summaries(limit)]

    def table(self, where: str | Iterable[str] = ()) -> "DataFrame":
        """Search the whole project: one row for each result that passes every test, newest flow first.

        A test is such as "formula=GaAs", "element=Cu", "date>=2026-01-01" or "bulk_modulus_GPa>150".
        """
        from pandas import DataFrame

        from atomatic_wf.results.rows import BASIC_COLUMNS
        from atomatic_wf.results.search import search
        from atomatic_wf.results.tables import aligned

        rows = aligned([found.row for found in search(self._store, _as_list(where))])
        return DataFrame(rows) if rows else DataFrame(columns=BASIC_COLUMNS)

    def calculate(self, expression: str, unit: str | None = None) -> dict[str, Any]:
        """Do arithmetic with units over outputs. Gives `value`, `unit`, `job_ids`, `sources` and `warnings`.

        >>> project = Project("study")
        >>> job = project.run("eos", "Au")["eos"].id
        >>> round(project.calculate(f"{job}.bulk_modulus_GPa - 170 GPa", "kbar")["value"])
        38
        """
        from atomatic_wf.results.operands import evaluate

        return evaluate(expression, self.stored.result, unit).to_dict()

    def log(self, identifier: str) -> str:
        """Return the attempts, errors and program output of a flow or job."""
        return engine.read_log(self._store, resolve(self._store, identifier))

    def lineage(self, identifier: str) -> dict[str, Any]:
        """Return all the jobs behind a result, back to the input files' checksums and the requests."""
        from atomatic_wf.results.provenance import described_lineage

        return described_lineage(self._store, resolve(self._store, identifier))

    def export(
        self,
        identifiers: str | Iterable[str],
        path: str | Path,
        *,
        curve: str | bool = False,
        cell: str | bool = False,
        summary: bool = False,
    ) -> list[str]:
        """Write structures, a table, a document or an archive, by the file's extension. Returns warnings.

        `curve` writes a curve in place of a table, and `cell` a relaxed slab or defect cell in place of the
        bulk crystal. Each takes a name, or True for the first. `summary` gives a table a row for each
        headline number, with its error bars and the measured value.

        >>> project = Project("study")
        >>> project.export(project.run("eos", "Au").id, "points.csv", curve=True)
        []
        """
        from atomatic_wf.api.exports import export

        return export(self._store, self._found(identifiers), user_path(path), curve, cell, summary)

    def plot(
        self,
        identifiers: str | Iterable[str],
        path: str | Path | None = None,
        *,
        trends: bool = False,
        warnings: bool = False,
        x: str | None = None,
        y: str | Iterable[str] | None = None,
        fit: str | None = None,
    ) -> list[Path]:
        """Draw the results together, in one file for each task; or the columns `y` against `x`, in one file.

        `trends` draws their headline numbers, and `warnings` writes their warnings under the axes. `fit` is
        "linear" or "arrhenius". The list for a plot of columns also has the attributes `fits` and `warnings`.

        >>> project = Project("study")
        >>> flow = project.run("eos", "Au", "Ag", "Cu")
        >>> [path.name for path in project.plot(flow.id, "all.pdf")]
        ['all.pdf']
        >>> files = project.plot(flow.id, "trend.pdf", x="a_A", y="bulk_modulus_GPa", fit="linear")
        >>> files.fits[0]["slope"]["unit"]
        'GPa/Å'
        """
        from atomatic_wf.present.columns.plot import plot_columns
        from atomatic_wf.present.plots import plot_together

        found, target = self._found(identifiers), user_path(path) if path else None
        if x is None and y is None and fit is None:
            return plot_together(found, target, trends, warnings)
        if trends:
            raise InputError("Trends choose their own axes. Ask for trends, or give x and y.")
        return plot_columns(self.stored, found, target, x=x, y=y, fit=fit, warnings=warnings)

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

        flow_ids = [resolve(self._store, name) for name in _as_list(identifiers)]
        return remove_flows(self._store, flow_ids, dry_run)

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
        return verify(self._store) | {"recalled": self.stored.recalled()}

    def to_pyiron(self) -> "pyiron_base.Project":
        """Return the same records, as a pyiron project."""
        from atomatic_wf.store.pyiron import to_pyiron

        return to_pyiron(self._store)

    def _found(self, identifiers: str | Iterable[str]) -> list[FlowOrResult]:
        return [self.stored.get(name) for name in _as_list(identifiers)]

    def _flow(self, flow_id: str) -> Flow:
        return Flow(StoredFlow(self._store, flow_id), self._may_fork)

    def _result(self, stored: StoredResult) -> Result:
        return Result(Flow(stored.flow, self._may_fork), stored)


def _as_list(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
