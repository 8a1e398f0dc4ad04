"""The agent's tools, free of any framework, so that the graph and the MCP server offer the same ones.

The docstrings of the tools are what a model reads, and every word is paid for on every call.
"""

from collections import Counter
from typing import Any

from atomatic_wf.agent.toolbox import figures, submission
from atomatic_wf.agent.toolbox.context import ToolContext
from atomatic_wf.agent.toolbox.reports import (
    MAX_ROWS,
    UNDER_WAY,
    FlowRow,
    Refusal,
    Report,
    bounded,
    clip,
    common_notes,
    without_blanks,
)
from atomatic_wf.agent.toolbox.result_reports import (
    chosen_results,
    flow_report,
    job_report,
    measured_rows,
    result_row,
)
from atomatic_wf.agent.toolbox.sites import sites_report
from atomatic_wf.agent.toolbox.tables import table_report
from atomatic_wf.agent.toolbox.what_ran import Steps, chosen_settings, what_ran
from atomatic_wf.api.flows import Flow
from atomatic_wf.errors import AtomaticError, InputError
from atomatic_wf.present.columns.names import Study, split_names
from atomatic_wf.present.columns.plot import ColumnPlot
from atomatic_wf.present.methods import methods_of
from atomatic_wf.prose import unique
from atomatic_wf.results.operands import evaluate
from atomatic_wf.results.search import search
from atomatic_wf.results.stored import StoredResult, results_of
from atomatic_wf.structures.build.by_name import formula_of
from atomatic_wf.workflow.measured import measured_values
from atomatic_wf.workflow.stored_step import steps_from

_MAX_LOG = 3000
_MAX_METHODS = 6000
# A model cannot open what it has written, so it is told.
_IN_A_REPORT = "It holds warnings, tables, measured values, its own plots and trends, provenance and methods."
_IN_A_TABLE = "It has a row for each job, with error bars and no measured values."
_IN_A_SUMMARY = "It has a row for each headline number, with its error bars and any measured value."


class Toolbox(ToolContext):
    """The tools, as methods, over one project and under one set of limits."""

    def submit(
        self,
        document: dict[str, Any] | str,
        wait: bool = True,
        plot: bool = False,
        executor: str | None = None,
        dry_run: bool = False,
    ) -> Report:
        """Run a workflow document; returns results, and with plot its plots. wait false only submits.
        executor names a cluster. dry_run gives only plan and cost."""
        plan = self.plan(document)
        executor = self.executor or executor or None
        submission.check_executor(executor)
        steps = steps_from(plan.step_records())
        lines, cost = what_ran(steps), float(f"{plan.core_hours:.2g}")
        errors = bounded(step.error for step in plan.steps if step.error)
        report = Report(core_hours=cost, notes=common_notes(plan.steps), errors=errors)
        if dry_run or self.dry_run:
            if self.dry_run:
                self.dry_plans.append(plan)
                report["hint"] = "The user asked for a dry run, so nothing can run. Do not retry."
            report["warnings"] = bounded(unique(text for step in plan.steps for text in step.all_warnings))
            return without_blanks(report | Report(plan=lines, settings=chosen_settings(steps)))
        self._get_approval(plan.core_hours, plan.disk_GB, executor, lines)
        plan.allowed_core_hours = self._allowance(plan.core_hours)
        notice = plan.cost_notice("cancel it and ask for a quick one")
        if notice:
            self.progress(notice)
        key = submission.replay_key(plan, self.replay_scope, executor)
        flow = self.project.submit(plan, executor=executor, origin=self.origin, key=key)
        self.progress(f"Submitted flow {flow.id}")
        if wait or self.must_wait:
            report = self.wait(flow.id, plot) | Report(core_hours=cost)
        return without_blanks(submitted(flow, steps) | report)

    def wait(self, id: str, plot: bool = False) -> Report:
        """Wait for a flow's results."""
        flow = self._await(self.project.flow(id)).stored
        results = flow.results
        report = flow_report(flow, results) | Report(awaited=True)
        return report | figures.plot_each(results) if plot else report

    def results(
        self,
        id: str,
        formula: str | None = None,
        step: str | None = None,
        offset: int = 0,
        fields: list[str] | None = None,
    ) -> Report:
        """A flow's results, or a job's whole output. fields picks a job's curves, or a table over a flow."""
        found = self.project.stored.get(id)
        if isinstance(found, StoredResult):
            return job_report(found, fields or [], offset)
        if formula:
            formula = formula_of(formula) or formula
        chosen = chosen_results(found, formula or None, step or None)
        return table_report(found, chosen, fields, offset) if fields else flow_report(found, chosen, offset)

    def sites(self, id: str, first: int = 0) -> Report:
        """A job's sites and their neighbours."""
        return sites_report(self.project.stored.result(id), first)

    def list_flows(self, limit: int = MAX_ROWS) -> Report:
        """The newest flows."""
        limit = max(1, min(limit, 50))
        summaries = self.project.stored.summaries(limit + 1)
        rows = [
            FlowRow(
                flow_id=flow.id,
                name=clip(flow.name, 60),
                state=flow.state,
                date=flow.created[:10],
                materials=flow.materials[:MAX_ROWS],
                calculators=flow.calculators,
                request=clip(self._request_of(flow.id), 120),
                error=clip(flow.error or "", 200),
            )
            for flow in summaries[:limit]
        ]
        report = Report(flows=[without_blanks(row) for row in rows])
        if len(summaries) > limit:
            report["hint"] = "There are older ones: raise limit, or search."
        return report

    def search(self, where: list[str], offset: int = 0) -> Report:
        """Earlier results that pass tests such as element=Cu, task=eos, state=failed, C44_GPa>50."""
        found = search(self.project.stored.store, where)
        rows = []
        for entry in found[max(offset, 0) :][:MAX_ROWS]:
            result = self.project.stored.get(entry.row["job_id"])
            if isinstance(result, StoredResult):
                rows.append(result_row(result) | {"date": entry.row["date"]})
        return Report(results=rows, counts=dict(Counter(entry.row["state"] for entry in found)))

    def plot(
        self,
        id: str,
        path: str | None = None,
        x: str | None = None,
        y: str | None = None,
        fit: str | None = None,
    ) -> Report:
        """Plot jobs or flows (A,B), or their columns y (A,B) against x; STEP.KEY picks a step. fit: linear or
        arrhenius. Give path only if the user did."""
        figures.check_file_name(path)
        found = [self.project.stored.get(name) for name in split_names(id)]
        if x or y or fit:
            plot = ColumnPlot(Study(found, self.project.stored.result), x, y, fit or None)
            return figures.write_columns(plot, path, self._files)
        results = results_of(found)
        if not any(result.has_plot for result in results):
            raise Refusal(
                f"{id} has no finished result that can be plotted.", hint="x and y plot any columns."
            )
        return figures.plot_at(results, path, self._files) if path else figures.plot_each(results)

    def export(self, ids: list[str], path: str, summary: bool = False) -> Report:
        """Write structures (.cif, .vasp), a report (.html) or a table (.csv; summary: beside experiment)."""
        target = self._files.writable(path, path, "exports")
        if target.suffix.lower() in (".html", ".htm"):
            from atomatic_wf.report import write_report

            write_report([self.project.get(id) for id in ids], target)
            return Report(files=[str(target)], hint=_IN_A_REPORT)
        is_table = target.suffix.lower() in (".csv", ".tsv", ".json")
        warnings = self.project.export(ids, target, summary=summary and is_table)
        report = Report(warnings=bounded(warnings), files=[str(target)])
        return report | Report(hint=_IN_A_SUMMARY if summary else _IN_A_TABLE) if is_table else report

    def describe(self, task: str | None = None) -> Report:
        """Parameters and outputs of a task or calculator."""
        from atomatic_wf.workflow.documents.reference import describe_named

        return Report(reference=describe_named(task))

    def calculate(self, expression: str, unit: str | None = None) -> Report:
        """Arithmetic with units over JOB_ID.key; has sqrt, abs, min, max, interp(x, xs, ys)."""
        found = evaluate(expression, self.project.stored.result, unit)
        if isinstance(found.value, list) and len(str(found.value)) > _MAX_LOG:
            raise InputError("That is a long curve. Give an index, or use interp, min, max or mean.")
        sources = [operand.traced for operand in found.operands]
        report = Report(unit=found.unit, sources=sources, working=found.working, warnings=found.warnings)
        return Report(value=found.value) | without_blanks(report)

    def measured(self, materials: list[str]) -> Report:
        """Experimental values."""
        known = {material: measured_values(material) for material in materials[:MAX_ROWS]}
        report = Report(measured=[row for values in known.values() for row in measured_rows(values)])
        missing = [material for material in materials if not known.get(material)]
        if missing:
            report["hint"] = clip(f"None is given for {', '.join(missing)}.")
        return report

    def methods(self, id: str) -> Report:
        """A methods paragraph, to copy into the answer."""
        found = methods_of(results_of([self.project.stored.get(id)]))
        if not found.text:
            raise InputError(f"{id} has no finished result yet.")
        cited = [f"[{n}] {paper.reference}, doi:{paper.doi}" for n, paper in enumerate(found.references, 1)]
        return Report(methods=clip("\n".join([found.text, *cited]), _MAX_METHODS))

    def log(self, id: str) -> Report:
        """The end of a log."""
        text = self.project.log(id)
        return Report(log=text if len(text) <= _MAX_LOG else "…" + text[-_MAX_LOG:])

    def cancel(self, id: str) -> Report:
        """Stop a flow, if the user asks."""
        flow = self._to_change(id).cancel()
        return Report(flow_id=flow.id, state=flow.state, changed="Cancelled")

    def resume(self, id: str, wait: bool = True) -> Report:
        """Run what a stopped flow lacks."""
        flow = self._to_change(id)
        cost = flow.stored.record.info.get("core_hours")
        if flow.state not in ("finished", *UNDER_WAY):
            disk_GB = flow.stored.record.info.get("disk_GB", 0)
            self._get_approval(cost, disk_GB, flow.stored.record.executor, what_ran(flow.stored.steps))
        report = submitted(flow.resume(), flow.stored.steps) | Report(changed="Resumed", core_hours=cost or 0)
        return report | self.wait(flow.id) if wait or self.must_wait else report

    def _request_of(self, flow_id: str) -> str:
        try:
            return self.project.flow(flow_id).origin.get("request") or ""
        except AtomaticError:  # its row says what is wrong
            return ""


def submitted(flow: Flow, steps: Steps) -> Report:
    """Return the report that a flow has been started, with what it computes."""
    return Report(
        flow_id=flow.id,
        state=flow.state,
        submitted=True,
        ran=what_ran(steps),
        settings=chosen_settings(steps),
    )
