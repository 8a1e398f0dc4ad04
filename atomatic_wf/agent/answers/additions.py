"""The parts of an answer that code writes, so that no model can leave them out."""

from atomatic_wf.agent.history import Turn
from atomatic_wf.agent.planners.english.request import unique
from atomatic_wf.agent.toolbox.reports import Report, rows_of
from atomatic_wf.agent.toolbox.tools import UNDER_WAY


def write_answer(turn: Turn) -> str:
    """The results in words, for the parser and for models that only plan."""
    lines = []
    for report in turn.reports:
        rows = [row for row in report.get("results", []) if "text" in row]
        built = [row for row in rows if row["task"] != "structure"]
        lines += [f"{_title(row)}: {row['text']} (job {row['job_id']})" for row in built or rows]
        for row in report.get("extremes", []):
            [(name, value)] = row["values"].items()
            lines.append(f"The {row['is']} {name} is {value:g}: {_title(row)} (job {row['job_id']})")
        if "flows" in report:
            listed = [f"{flow['flow_id']}  {flow['state']}  {flow['name']}" for flow in report["flows"]]
            lines += listed or ["The project has no flows yet."]
        if "error" in report and not turn.refusal:
            lines.append(report["error"])
    return "\n".join(lines)


def complete_answer(answer: str, turn: Turn) -> str:
    """Adds each warning, failure, note, file and flow ID that the answer does not hold word for word."""
    additions: list[tuple[str, str]] = []  # what must be in the answer, and the line that says it
    warned: set[tuple[str | None, str]] = set()  # each step repeats the warnings of those before it
    for row in rows_of(turn.reports):
        where = f"{_title(row)} (job {row['job_id']})"
        warnings = [text for text in row.get("warnings", []) if (row.get("formula"), text) not in warned]
        warned |= {(row.get("formula"), text) for text in warnings}
        additions += [(text, f"Warning, {where}: {text}") for text in warnings]
        if row.get("state") == "failed":
            additions.append((row.get("error", where), f"Failed, {where}: {row.get('error')}"))
    for report in turn.reports:
        for key, label in (("warnings", "Warning"), ("errors", "Failed"), ("notes", "Note")):
            additions += [(text, f"{label}: {text}") for text in report.get(key, [])]
        additions += [(report[key], report[key]) for key in ("more", "more_plots") if key in report]
    additions += [(path, f"File: {path}") for path in turn.files]
    latest = {report["flow_id"]: report for report in turn.reports if "flow_id" in report}
    for flow_id, report in latest.items():
        line = _flow_line(report)
        additions.append((flow_id if report["state"] == "finished" else line, line))
    if turn.refusal:
        line = f"Nothing was submitted. {turn.refusal}"
        additions.append((line, line))
    return "\n".join(
        [answer.strip(), *unique(line for needed, line in additions if needed not in answer)]
    ).strip()


def _flow_line(report: Report) -> str:
    flow_id, state = report["flow_id"], report["state"]
    if "results" not in report and report.get("submitted"):
        return f"Submitted flow {flow_id}. `atomatic wait {flow_id}` gives its results."
    if state in UNDER_WAY:
        return f"Flow {flow_id} is still {state}. `atomatic wait {flow_id}` gives its results."
    return f"Flow {flow_id}: {state}."


def _title(row: Report) -> str:
    variant = [f"{key} = {value}" for key, value in row.get("variant", {}).items() if "calculator" not in key]
    details = ", ".join(filter(None, [row.get("calculator"), *variant]))
    return " ".join(
        filter(None, [row.get("formula"), row.get("step", row["task"]), details and f"[{details}]"])
    )
