"""The lines that code puts under an answer, so that no model can leave them out."""

from collections.abc import Iterator

from atomatic_wf.agent.answers.choices import dropped_settings, models_choices
from atomatic_wf.agent.answers.second_tries import Mended
from atomatic_wf.agent.answers.tracing import Trace
from atomatic_wf.agent.history import Turn
from atomatic_wf.agent.toolbox.reports import UNDER_WAY, Report, ResultRow, bounded, rows_of
from atomatic_wf.prose import unique
from atomatic_wf.workflow.expressions.operands import source_table

NOTHING_RAN = "Nothing was run for this answer."
_MOST_LISTED = 20


def numbers_lines(trace: Trace) -> Iterator[str]:
    if trace.sources:
        yield from ("Sources:", *source_table(trace.sources), *(f"  {line}" for line in trace.workings))
    yield from _listing("Not from a calculation", trace.unknown)
    yield from _listing("Your own, not from a calculation", trace.users)


def flow_lines(turn: Turn, answer: str, mended: Mended) -> Iterator[str]:
    flows: dict[str, Report] = {}
    for report in turn.reports:
        if "flow_id" in report:
            flows[report["flow_id"]] = flows.get(report["flow_id"], Report()) | report
    for flow_id, report in flows.items():
        if (
            report.get("submitted")
            or "changed" in report
            or report["state"] != "finished"
            or flow_id not in answer
        ):
            if flow_id in mended.flow_ids and report["state"] != "finished":
                yield f"Flow {flow_id} was a first try, and a later one took its place."
                continue
            yield _flow_line(report)
            yield from (f"  {line}" for line in report.get("ran", []))
    is_run = any(report.get("submitted") for report in turn.reports)
    for report in turn.reports if not is_run else []:
        if "plan" in report:
            yield f"A dry run, of roughly {report['core_hours']:g} core-hours. Nothing was submitted."
            yield from (f"  {line}" for line in report["plan"])
    if turn.last_refusal:
        start = "Nothing was submitted." if turn.refusal else "A further document was refused:"
        yield f"{start} {turn.last_refusal}"


def conduct_lines(turns: list[Turn]) -> Iterator[str]:
    """About what a model that calls tools has done."""
    turn = turns[-1]
    if not turn.submissions and not any(report.get("submitted") for report in turn.reports):
        yield NOTHING_RAN
    yield from _listing("The model's choice, not typed by you", models_choices(turns))
    yield from _listing("Dropped when a refused document was retried", dropped_settings(turn))


def remark_lines(turn: Turn, answer: str, trace: Trace, mended: Mended) -> Iterator[str]:
    """Each warning, failure, note and file that the answer does not hold word for word."""
    lines: dict[str, str] = {}  # what must be in the answer, by the line that says it
    warned: set[tuple[str | None, str]] = set()  # each step repeats the warnings of those before it

    def warn(formula: str | None, where: str, text: str) -> None:
        if (formula, text[:100]) not in warned:
            warned.add((formula, text[:100]))
            lines[f"Warning, {where}: {text}"] = text

    for row in rows_of(turn.reports):
        where = f"{title_of(row)} (job {row['job_id']})"
        for text in row.get("warnings", []):
            warn(row.get("formula"), where, text)
        if row.get("state") == "failed" and row["job_id"] not in mended.job_ids:
            lines[f"Failed, {where}: {row.get('error')}"] = row.get("error", where)
    for source, text in trace.warnings:
        warn(source["formula"], f"{source['formula']} (job {source['job_id']})", text)
    is_run = any(report.get("submitted") for report in turn.reports)
    said = {text for _, text in warned}
    for report in turn.reports:
        lines |= {f"Warning: {text}": text for text in report.get("warnings", []) if text[:100] not in said}
        if "plan" in report and is_run:  # the flow that ran tells its own failures
            continue
        for text in report.get("errors", []):
            is_mended = report.get("flow_id") in mended.flow_ids or any(id in text for id in mended.job_ids)
            if not is_mended:
                lines[f"Failed: {text}"] = text
    lines |= {f"Note: {text}": text for report in turn.reports for text in report.get("notes", [])}
    lines |= {text: text for r in turn.reports for text in (r.get("more"), r.get("more_plots")) if text}
    lines |= {f"File: {path}": path for path in turn.files}
    return (line for line, needed in lines.items() if needed not in answer)


def title_of(row: ResultRow) -> str:
    variant = [f"{key} = {value}" for key, value in row.get("variant", {}).items() if "calculator" not in key]
    details = ", ".join(filter(None, [row.get("calculator"), *variant]))
    return " ".join(
        filter(None, [row.get("formula"), row.get("step") or row["task"], details and f"[{details}]"])
    )


def _listing(title: str, entries: list[str]) -> list[str]:
    return (
        [f"{title}: {'; '.join(bounded(unique(entries), _MOST_LISTED))}".removesuffix(".") + "."]
        if entries
        else []
    )


def _flow_line(report: Report) -> str:
    flow_id, state = report["flow_id"], report["state"]
    start = report.get("changed") or ("Submitted" if report.get("submitted") else "")
    advice = f"`atomatic wait {flow_id}` gives its results."
    if start and "results" not in report and state != "cancelled" and start != "Cancelled":
        return f"{start} flow {flow_id}. {advice}"
    if state in UNDER_WAY:
        return f"Flow {flow_id} is still {state}. {advice}"
    if start == "Submitted":
        return f"Ran flow {flow_id}: {state}."
    return f"{start} flow {flow_id}: {state}." if start else f"Flow {flow_id}: {state}."
