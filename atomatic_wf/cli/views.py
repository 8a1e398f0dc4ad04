"""Flows, results, plans and lineages as text."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from atomatic_wf.cli.output import print_json, print_table, say
from atomatic_wf.quantities import (
    format_quantities,
    format_value,
    label_of,
    largest,
    material_text,
    unit_of,
)
from atomatic_wf.results.rows import ranged_values
from atomatic_wf.results.stored import StoredFlow, StoredResult
from atomatic_wf.results.unlike_settings import unlike_settings
from atomatic_wf.workflow.settings_text import with_settings

if TYPE_CHECKING:
    from atomatic_wf.workflow.planning.planned import Plan

_MOST_ROWS = 300
_MOST_NOTES = 12
_LONGEST_LIST = 24


def show_flow(flow: StoredFlow, as_json: bool) -> dict[str, Any]:
    shown = flow.to_dict()
    if as_json:
        print_json(shown)
        return shown
    say(f"Flow {flow.id} ({flow.name}): {shown['state']}")
    if request := flow.origin.get("request"):
        say(f"Request: {request}")
    results = flow.results
    rows = [
        [
            r.id,
            r.step,
            material_text(r.formula, ranged_values(r)),
            r.calculator and with_settings(r.calculator, unlike),
            _state(r),
            format_quantities(r.summary),
        ]
        for r, unlike in zip(results[:_MOST_ROWS], unlike_settings(results[:_MOST_ROWS]), strict=True)
    ]
    print_table(["job", "step", "material", "calculator", "state", "result"], rows)
    if len(results) > _MOST_ROWS:
        say(f"… and {len(results) - _MOST_ROWS} more: `atomatic table {flow.id}` lists them all.")
    _remarks(results)
    if shown["state"] in ("interrupted", "cancelled", "failed"):
        if not any(result.state == "failed" for result in results) and shown["error"]:
            say(f"Error: {shown['error']}")
        say(f"`atomatic log {flow.id}` tells more; `atomatic resume {flow.id}` runs what is missing.")
    return shown


def show_result(result: StoredResult) -> None:
    say(f"Job {result.id} of flow {result.flow_id}: {_state(result)}")
    calculator = f" with {result.calculator}" if result.calculator else ""
    material = material_text(result.formula, ranged_values(result))
    say(f"Step {result.step}: {result.task} {material}{calculator}")
    output = result.plain_output
    if result.summary:
        say(format_quantities(result.summary))
    for entry in result.measured:
        say(f"Measured: {entry}")
    say()
    for key, value in output.items() if isinstance(output, dict) else [("output", output)]:
        _show_value(key, value, indent="")
    _remarks([result])


def _show_value(key: str, value: Any, indent: str, unit_key: str | None = None) -> None:
    unit_key = unit_key or key
    label, unit = indent + (label_of(key, short=False) if unit_key == key else key), unit_of(unit_key)
    if isinstance(value, dict):
        say(f"{label}:" if value else f"{label}: none")
        for name, item in value.items():
            _show_value(name, item, indent + "  ", unit_key if unit else None)
    elif isinstance(value, list) and len(value) > _LONGEST_LIST:
        say(f"{label}: {len(value)} values{f' in {unit}' if unit else ''} (see --json)")
    elif isinstance(value, list) and value and isinstance(value[0], list):
        say(f"{label}{f' ({unit})' if unit else ''}:")
        size = largest(value)
        for row in value:
            say(indent + "".join(f"{format_value(unit_key, item, size):>11}" for item in row))
    else:
        say(f"{label}: {format_value(unit_key, value)} {unit if value is not None else ''}".rstrip())


def show_plan(plan: "Plan") -> None:
    say(f"Plan for {plan.name}: nothing was run or stored")
    rows = []
    for step in plan.steps[:_MOST_ROWS]:
        settings = {**step.parameters, **(step.settings or {}), **step.resolved}
        shown = [
            f"{k}={v}" for k, v in settings.items() if v not in (None, {}) and k not in ("name", "atoms")
        ]
        rows.append(
            [
                step.step,
                step.task,
                material_text(step.formula, step.variant),
                step.calculator,
                step.workload.n_calculations,
                f"will fail: {step.error}" if step.error else ", ".join(shown),
            ]
        )
    print_table(["step", "task", "material", "calculator", "calculations", "settings"], rows)
    if len(plan.steps) > _MOST_ROWS:
        say(f"… and {len(plan.steps) - _MOST_ROWS} more (see --json)")
    for note in list(dict.fromkeys(note for step in plan.steps for note in step.notes))[:20]:
        say(f"Note: {note}")
    for warning in list(dict.fromkeys(warning for step in plan.steps for warning in step.all_warnings))[:20]:
        say(f"Warning: {warning}")
    cost = (
        f"{plan.core_hours:.1f} core-hours"
        if plan.core_hours > 0.5
        else f"{plan.core_hours * 3600:.0f} core-seconds"
    )
    if plan.disk_GB > 0.1:
        cost += f" and {plan.disk_GB:.2g} GB of disk"
    say(f"{plan.n_calculations} calculations expected; roughly {cost} without reuse.")


def show_lineage(graph: dict[str, Any]) -> None:
    made_by = defaultdict(list)
    for job in graph["jobs"]:
        made_by[job["flow_id"], job["created_by"]].append(job)
    for flow in graph["flows"]:
        say(f"Flow {flow['flow_id']} ({flow['name']}), submitted {flow['created'][:19]}Z")
        for key, value in flow["origin"].items():
            say(f"  {key.replace('_', ' ')}: {value or 'none'}")
        pending = [(job, 1) for job in reversed(made_by[flow["flow_id"], None])]
        while pending:
            job, depth = pending.pop()
            members = made_by[flow["flow_id"], job["job_id"]]
            parents = [
                name for name in job["parents"] if name not in {member["job_id"] for member in members}
            ]
            facts = [
                job["name"],
                job["formula"],
                job["calculator"],
                job["state"] != "finished" and job["state"],
            ]
            facts += [
                parents and f"from {', '.join(parents)}",
                job["reused_from"] and f"reused {job['reused_from']}",
            ]
            facts += [job["source"] and f"file {job['source']['file']}, sha256 {job['source']['sha256']}"]
            say("  " * depth + f"{job['job_id']}  " + "; ".join(filter(None, facts)))
            pending += [(member, depth + 1) for member in reversed(members)]


def _state(result: StoredResult) -> str:
    return "cached" if result.cached and result.state == "finished" else result.state


def _remarks(results: list[StoredResult]) -> None:
    """Each once, with the jobs that it is about."""
    remarks: dict[tuple[str, str], list[str]] = defaultdict(list)
    for result in results:
        errors = [result.error] if result.error and (result.state != "skipped" or len(results) == 1) else []
        for kind, texts in {"Note": result.notes, "Warning": result.warnings, "Error": errors}.items():
            for text in texts:
                remarks[kind, text].append(result.id)
    notes = [text for kind, text in remarks if kind == "Note"]
    shown = (
        notes if len(notes) <= _MOST_NOTES else [n for n in notes if len(remarks["Note", n]) > _MOST_NOTES]
    )
    for text in shown:
        say(f"Note: {text}")
    if len(shown) < len(notes):
        say("Note: `atomatic show JOB` gives what was assumed for each material.")
    for (kind, text), ids in remarks.items():
        if kind != "Note":
            about = ", ".join(ids[:4]) + (f" and {len(ids) - 4} more" if len(ids) > 4 else "")
            say(f"{kind} ({about}): {text}" if len(results) > 1 else f"{kind}: {text}")
