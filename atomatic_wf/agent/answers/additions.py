"""The lines that code puts under an answer, so that no model can leave them out."""

from collections.abc import Iterator

from atomatic_wf.agent.answers.choices import dropped_settings, models_choices
from atomatic_wf.agent.answers.second_tries import Mended
from atomatic_wf.agent.answers.sources import source_lines
from atomatic_wf.agent.answers.tracing import Trace
from atomatic_wf.agent.history import Turn
from atomatic_wf.agent.toolbox.reports import UNDER_WAY, Report, ResultRow, bounded, rows_of

_NOTHING_RAN = "Nothing was run for this answer."
_MOST_LISTED = 20


def numbers_lines(trace: Trace) -> Iterator[str]:
    """Yield where the answer's numbers come from, and which of them come from no calculation."""
    if trace.sources:
        yield "Sources:"
        yield from (f"  {line}" for line in [*source_lines(trace.sources, trace.typed), *trace.workings])
    yield from _listing("Not from a calculation", trace.unknown)
    yield from _listing("Your own, not from a calculation", trace.users)


def flow_lines(turn: Turn, answer: str, mended: Mended) -> Iterator[str]:
    """Yield the state of each flow with what it computes, or else the dry run, and then any refusal."""
    flows: dict[str, Report] = {}
    for report in turn.reports:
        if "flow_id" in report:
            flows[report["flow_id"]] = flows.get(report["flow_id"], Report()) | report
    for flow_id, report in flows.items():
        is_finished = report["state"] == "finished"
        is_only_read = not report.get("submitted") and "changed" not in report
        if flow_id in mended.flow_ids and not is_finished:
            yield f"Flow {flow_id} was a first try, and a later one took its place."
        elif not (is_only_read and is_finished and flow_id in answer):
            yield _flow_line(report)
            yield from (f"  {line}" for line in report.get("ran", []))
    if not turn.has_submitted:
        yield from _dry_run_lines(turn)
    if turn.last_refusal:
        start = "Nothing was submitted." if turn.refusal else "A further document was refused:"
        yield f"{start} {turn.last_refusal}"


def _dry_run_lines(turn: Turn) -> Iterator[str]:
    for report in turn.reports:
        if "plan" in report:
            yield f"A dry run, of roughly {report['core_hours']:g} core-hours. Nothing was submitted."
            yield from (f"  {line}" for line in report["plan"])


def conduct_lines(turns: list[Turn]) -> Iterator[str]:
    """Yield what a model that calls tools left undone, chose by itself, or dropped."""
    turn = turns[-1]
    if not turn.submissions and not turn.has_submitted:
        yield _NOTHING_RAN
    yield from _listing("The model's choice, not typed by you", models_choices(turns))
    yield from _listing("Dropped when a refused document was retried", dropped_settings(turn))


def remark_lines(turn: Turn, answer: str, trace: Trace, mended: Mended) -> Iterator[str]:
    """Yield each warning, failure, note, fit and file that the answer does not hold word for word."""
    remarks = _Remarks(mended)
    for row in rows_of(turn.reports):
        remarks.add_result(row)
    for source, text in trace.warnings:
        remarks.add_warning(source["formula"], f"{source['formula']} (job {source['job_id']})", text)
    for report in turn.reports:
        remarks.add_general_warnings(report)
        if not ("plan" in report and turn.has_submitted):  # the flow that ran tells its own failures
            remarks.add_failures(report)
    remarks.add_the_rest(turn)
    return (line for line, needed in remarks.lines.items() if needed not in answer)


class _Remarks:
    """Gathers lines for under an answer, each with the text that makes it needless if the answer holds it."""

    def __init__(self, mended: Mended) -> None:
        self.lines: dict[str, str] = {}
        self._mended = mended
        self._warned: set[tuple[str | None, str]] = set()  # each step repeats the warnings of those before it

    def add_result(self, row: ResultRow) -> None:
        where = f"{title_of(row)} (job {row['job_id']})"
        for text in row.get("warnings", []):
            self.add_warning(row.get("formula"), where, text)
        if row.get("state") == "failed" and row["job_id"] not in self._mended.job_ids:
            self.lines[f"Failed, {where}: {row.get('error')}"] = row.get("error", where)

    def add_warning(self, formula: str | None, where: str, text: str) -> None:
        about, _, rest = text.partition(": ")  # a reaction puts a member's formula before its warning
        if (formula, text[:100]) not in self._warned and (about, rest[:100]) not in self._warned:
            self._warned.add((formula, text[:100]))
            self.lines[f"Warning, {where}: {text}"] = text

    def add_general_warnings(self, report: Report) -> None:
        said = {start for _, start in self._warned}
        for text in report.get("warnings", []):
            if text[:100] not in said:
                self.lines[f"Warning: {text}"] = text

    def add_failures(self, report: Report) -> None:
        if report.get("flow_id") in self._mended.flow_ids:
            return
        for text in report.get("errors", []):
            if not any(job_id in text for job_id in self._mended.job_ids):
                self.lines[f"Failed: {text}"] = text

    def add_the_rest(self, turn: Turn) -> None:
        for report in turn.reports:
            self.lines |= {f"Note: {text}": text for text in report.get("notes", [])}
        for report in turn.reports:
            fits = [fit["text"] for fit in report.get("fits", [])]
            self.lines |= {
                text: text for text in (report.get("more"), report.get("more_plots"), *fits) if text
            }
        self.lines |= {f"File: {path}": path for path in turn.files}


def title_of(row: ResultRow) -> str:
    """Return a result's name in an answer, such as "Cu eos [emt, pressure_GPa = 5]"."""
    variant = [f"{key} = {value}" for key, value in row.get("variant", {}).items() if "calculator" not in key]
    details = ", ".join(filter(None, [row.get("calculator"), *variant]))
    name = " ".join(filter(None, [row.get("formula"), row.get("step") or row["task"]]))
    return f"{name} [{details}]" if details else name


def _listing(title: str, entries: list[str]) -> list[str]:
    if not entries:
        return []
    listed = "; ".join(bounded(entries, _MOST_LISTED))
    return [f"{title}: {listed.removesuffix('.')}."]


def _flow_line(report: Report) -> str:
    flow_id, state = report["flow_id"], report["state"]
    start = report.get("changed", "")
    if not start and report.get("submitted"):
        start = "Submitted"
    advice = f"`atomatic wait {flow_id}` gives its results."
    if start and "results" not in report and state != "cancelled" and start != "Cancelled":
        return f"{start} flow {flow_id}. {advice}"
    if state in UNDER_WAY:
        return f"Flow {flow_id} is still {state}. {advice}"
    if start == "Submitted":
        return f"Ran flow {flow_id}: {state}."
    return f"{start} flow {flow_id}: {state}." if start else f"Flow {flow_id}: {state}."
