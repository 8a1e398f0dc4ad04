"""The agent's tools, free of any framework, so that the graph and the MCP server offer the same ones.

The docstrings of the methods in TOOL_NAMES are what a model reads, and every word is paid for on every call.
"""

import hashlib
import json
import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from atomatic_wf.agent.settings import AgentSettings
from atomatic_wf.agent.toolbox.reports import (
    MAX_ROWS,
    Report,
    bounded,
    clip,
    common_notes,
    flow_report,
    job_report,
)
from atomatic_wf.api.flows import Flow
from atomatic_wf.api.project import Project
from atomatic_wf.api.results import Result
from atomatic_wf.config import read_config
from atomatic_wf.errors import AtomaticError, InputError, suggest
from atomatic_wf.structures.names import normalise_formula

if TYPE_CHECKING:
    from atomatic_wf.documents.planned import Plan

TOOL_NAMES = ("submit", "wait", "results", "list_flows", "plot", "export", "describe")
UNDER_WAY = ("waiting", "running")
_MAX_PLOTS = 8


class NeedsApprovalError(InputError):
    """A flow is costly or bound for a cluster, and nobody has approved it."""


def refuse_approval(reason: str, plan: str) -> None:
    raise NeedsApprovalError(
        f"{reason}\n{plan}\nNothing was submitted. The user can save the document and run `atomatic submit`, "
        "or raise approval_core_hours under [agent] in the configuration file."
    )


@dataclass
class Toolbox:
    project: Project
    settings: AgentSettings
    folder: Path = field(default_factory=Path.cwd)
    # What the harness knows about this call, and a model cannot set.
    named_files: list[str] = field(default_factory=list)
    named_outputs: list[str] = field(default_factory=list)
    origin: dict[str, Any] = field(default_factory=dict)
    replay_scope: str = ""
    other_core_hours: float = 0
    must_wait: bool = False
    executor: str | None = None
    check: Callable[[dict[str, Any], "Plan", str | None], None] = lambda document, plan, executor: None
    approve: Callable[[str, str], None] = refuse_approval
    progress: Callable[[str], None] = lambda line: None
    stop: threading.Event = field(default_factory=threading.Event)

    def submit(
        self,
        document: dict[str, Any] | str,
        wait: bool = True,
        plot: bool = False,
        executor: str | None = None,
    ) -> Report:
        """Run a workflow document, {"steps": [{"id", "task", ...}]}. With wait, returns its results, and
        with plot, its plots too. Set wait false if the user only says to submit. executor names a cluster."""
        parsed = parse_document(document)
        plan = self.plan(parsed)
        executor = self.executor or executor or None
        if executor and executor not in (profiles := read_config().get("executors", {})):
            hint = suggest(executor, profiles) or "The configuration file has none under [executors]."
            raise InputError(f"There is no cluster profile '{executor}'. {hint}")
        self.check(parsed, plan, executor)
        if reason := self._reason_for_approval(plan, executor):
            self.approve(reason, describe_plan(plan))
        flow = self.project.submit(
            plan, executor=executor, origin=self.origin, key=self._key(parsed, plan, executor)
        )
        self.progress(f"Submitted flow {flow.id}")
        facts = {"submitted": True, "core_hours": round(plan.core_hours, 2)}
        if not (wait or self.must_wait):
            notes = common_notes(plan.steps)
            errors = bounded(step.error for step in plan.steps if step.error)
            brief = {"flow_id": flow.id, "state": flow.state, "notes": notes, "errors": errors}
            return {key: value for key, value in brief.items() if value} | facts
        return self.wait(flow.id, plot) | facts

    def wait(self, id: str, plot: bool = False) -> Report:
        """Wait, for a bounded time, until a flow ends. Returns its results."""
        flow = self._await(self.project.flow(id))
        report = flow_report(flow) | {"awaited": True}
        return report | (self._plot_all(flow.results) if plot else {})

    def results(
        self, id: str, formula: str | None = None, step: str | None = None, offset: int = 0
    ) -> Report:
        """A flow's results, which formula and step narrow, or one job's output in detail."""
        found = self.project.get(id)
        if isinstance(found, Result):
            return job_report(found)
        return flow_report(found, normalise_formula(formula) if formula else None, step or None, offset)

    def list_flows(self, limit: int = MAX_ROWS) -> Report:
        """The newest flows of the project."""
        flows = self.project.flows(limit=max(1, min(limit, 50)))
        return {
            "flows": [
                {"flow_id": flow.id, "name": clip(flow.name, 60), "state": flow.state} for flow in flows
            ]
        }

    def plot(self, id: str, path: str | None = None) -> Report:
        """Plot a job, or each job of a flow. Give path only if the user did."""
        results = self._results_of(id)
        drawable = [result for result in results if result.state == "finished" and result.has_plot]
        if not drawable:
            raise InputError(f"{id} has no finished result that can be plotted.")
        if not path:
            return self._plot_all(drawable)
        target = PurePath(path)
        names = (
            [path]
            if len(drawable) == 1
            else [str(target.with_stem(f"{target.stem}-{r.id}")) for r in drawable]
        )
        pairs = list(zip(drawable, names, strict=True))[:_MAX_PLOTS]
        return {"files": [str(result.plot(self._writable(name, path, "plots"))) for result, name in pairs]}

    def export(self, ids: list[str], path: str) -> Report:
        """Write structures (.cif, .vasp, .xyz) or a table (.csv, .json) of jobs or flows."""
        target = self._writable(path, path, "exports")
        return {"warnings": bounded(self.project.export(ids, target)), "files": [str(target)]}

    def describe(self, task: str | None = None) -> Report:
        """A task's parameters; with no task, every task and calculator."""
        from atomatic_wf.documents.reference import describe_calculators, describe_tasks

        if task in ("calculator", "calculators"):
            return {"reference": describe_calculators()}
        return {
            "reference": describe_tasks([task]) if task else f"{describe_tasks()}\n{describe_calculators()}"
        }

    def plan(self, document: dict[str, Any]) -> "Plan":
        steps = document.get("steps")
        if isinstance(steps, list) and any(isinstance(step, dict) and "atoms" in step for step in steps):
            raise InputError("Coordinates cannot be written here. Give a formula, a file or a job ID.")
        return self.project.plan(document, folder=self.folder, allow_file=self._may_read)

    def is_stored(self, word: str) -> bool:
        try:
            self.project.get(word)
        except AtomaticError:
            return False
        return True

    def is_named(self, path: Path, name: str) -> bool:
        """Whether a resolved path is the file, or matches the pattern, that the user wrote."""
        named = self.folder / Path(name).expanduser()
        if path == named.resolve():
            return True
        pattern = str(named.relative_to(named.anchor))
        return any(c in name for c in "*?[") and any(
            path == p.resolve() for p in Path(named.anchor).glob(pattern)
        )

    def _may_read(self, path: Path) -> bool:
        folder = self.folder.resolve()
        # Hidden files hold keys, not structures, and a parser's complaint may quote a line.
        is_open = path.is_relative_to(folder) and not any(
            p.startswith(".") for p in path.relative_to(folder).parts
        )
        return is_open or any(self.is_named(path, name) for name in self.named_files)

    def _writable(self, name: str, asked: str, kind: str) -> Path:
        """Where the user said, if nothing is there yet; any other name goes into the project."""
        if asked in self.named_outputs:
            target = (self.folder / Path(name).expanduser()).absolute()
        else:
            target = self.project.path / kind / PurePath(name).name
            target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() or target.is_symlink():
            raise InputError(f"{target} exists, and the agent overwrites nothing. Choose another name.")
        return target

    def _reason_for_approval(self, plan: "Plan", executor: str | None) -> str | None:
        # All the flows of one request count, so that splitting a study does not get it under the limit.
        total, limit = plan.core_hours + self.other_core_hours, self.settings.approval_core_hours
        if executor:
            return f"This flow is bound for the cluster '{executor}', so it needs approval."
        if total > limit:
            return f"About {total:.3g} core-hours is over the limit of {limit:g}, so it needs approval."
        return None

    def _key(self, document: dict[str, Any], plan: "Plan", executor: str | None) -> str:
        """The same for a replayed call, and different once an input file has been edited."""
        checksums = [step.source.sha256 for step in plan.steps if step.source]
        content = [self.replay_scope, document.get("calculator"), document.get("steps"), executor, checksums]
        return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()

    def _await(self, flow: Flow) -> Flow:
        deadline = math.inf if self.must_wait else time.monotonic() + self.settings.wait_s
        last_line = ""
        # In slices, because Ctrl-C cannot reach the thread that runs a tool.
        while (left := deadline - time.monotonic()) > 0 and not self.stop.is_set():
            flow = flow.wait(timeout=min(left, 2))
            if flow.state not in UNDER_WAY:
                break
            states = Counter(result.state for result in flow.results)
            line = f"{flow.id}: {states['finished']} of {states.total()} steps finished"
            if line != last_line:
                self.progress(last_line := line)
        return flow

    def _results_of(self, id: str) -> list[Result]:
        found = self.project.get(id)
        return [found] if isinstance(found, Result) else list(found.results)

    def _plot_all(self, results: list[Result]) -> Report:
        drawable = [result for result in results if result.state == "finished" and result.has_plot]
        properties = [result for result in drawable if result.task not in ("structure", "relax")] or drawable
        report: Report = {"files": [str(result.plot()) for result in properties[:_MAX_PLOTS]]}
        if len(properties) > _MAX_PLOTS:
            report["more_plots"] = (
                f"{_MAX_PLOTS} of {len(properties)} plots drawn: `atomatic plot ID` draws any."
            )
        return report


def parse_document(document: dict[str, Any] | str) -> dict[str, Any]:
    """Models often send the document as a string."""
    if isinstance(document, str):
        from atomatic_wf.documents.loading import parse_text

        document = parse_text(document)
    if not isinstance(document, dict):
        raise InputError('The document must be an object: {"steps": [...]}.')
    return document


def describe_plan(plan: "Plan") -> str:
    lines = []
    for step in plan.steps[:MAX_ROWS]:
        pressure = f" at {step.pressure_GPa:g} GPa" if step.pressure_GPa else ""
        calculator = f" with {step.calculator}" if step.calculator else ""
        lines.append(f"  {step.step}: {step.task} of {step.formula or step.file}{calculator}{pressure}")
    if len(plan.steps) > MAX_ROWS:
        lines.append(f"  … and {len(plan.steps) - MAX_ROWS} more steps")
    return "\n".join(
        [*lines, f"  {plan.n_calculations} calculations, roughly {plan.core_hours:.3g} core-hours"]
    )
