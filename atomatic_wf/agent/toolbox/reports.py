"""What a model is told about results: headline numbers by job ID, bounded however large the study."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

from atomatic_wf.agent.planners.english.request import unique
from atomatic_wf.api.flows import Flow
from atomatic_wf.api.quantities import format_quantities
from atomatic_wf.api.results import Result

Report = dict[str, Any]

MAX_ROWS = 12
MAX_REMARKS = 6
MAX_TEXT = 400
_MAX_EXTREMES = 12
_MAX_NUMBERS = 48  # per value: an elastic tensor fits, a density of states does not


def flow_report(flow: Flow, formula: str | None = None, step: str | None = None, offset: int = 0) -> Report:
    everything = flow.results
    report: Report = {"flow_id": flow.id, "state": flow.state}
    chosen = [r for r in everything if formula in (None, r.formula) and step in (None, r.step, r.task)]
    listed = _most_telling(chosen, flow)
    shown = listed[max(offset, 0) :][:MAX_ROWS]
    report |= {"results": [_row(r) for r in shown], "notes": common_notes(chosen)}
    if len(shown) < len(chosen):
        rest = [result for result in chosen if result not in shown]
        seen = {(result.formula, warning) for result in shown for warning in result.warnings}
        warned = {(r.formula, w): r.id for r in rest for w in r.warnings if (r.formula, w) not in seen}
        report |= {
            "counts": dict(Counter(result.state for result in chosen)),
            "extremes": _extremes(listed) if len(listed) > MAX_ROWS else [],
            "warnings": bounded(f"{name} (job {id}): {warning}" for (name, warning), id in warned.items()),
            "errors": bounded(
                f"{r.formula or r.step} (job {r.id}): {r.error}" for r in rest if r.state == "failed"
            ),
            "more": f"{len(shown)} of {len(chosen)} results shown: `atomatic show {flow.id}` has all.",
        }
    return _without_blanks(report)


def job_report(result: Result) -> Report:
    row = _row(result)
    if result.state == "finished":
        row["values"] = _values({**(result.output or {}), **result.summary})
    return _without_blanks({"results": [row], "notes": bounded(result.notes)})


def as_text(report: Report) -> str:
    """The report as a model sees it. Each row's `text` repeats its values, for answers written by code."""
    rows = [{key: value for key, value in row.items() if key != "text"} for row in report.get("results", [])]
    return json.dumps(report | ({"results": rows} if rows else {}), ensure_ascii=False, separators=(",", ":"))


def rows_of(reports: Iterable[Report]) -> list[Report]:
    return [row for report in reports for row in report.get("results", [])]


def common_notes(steps: Iterable[Any]) -> list[str]:
    """The most widely shared first, so that a calculator's caveat outlasts the notes on single materials."""
    counts = Counter(note for step in steps for note in step.notes)
    return bounded((note for note, _ in counts.most_common()), MAX_ROWS + 1)


def bounded(texts: Iterable[str], most: int = MAX_REMARKS) -> list[str]:
    distinct = unique(texts)
    rest = [f"… and {len(distinct) - most} more."] if len(distinct) > most else []
    return [clip(text) for text in distinct[:most]] + rest


def clip(text: str, limit: int = MAX_TEXT) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _most_telling(results: list[Result], flow: Flow) -> list[Result]:
    """Where not all fit, the imports go first, and then every step that only prepares another."""
    parents = {str(step.get("structure")) for step in (flow.document or {}).get("steps", [])}
    if len(results) > MAX_ROWS:
        results = [result for result in results if result.task != "structure"] or results
    if len(results) > MAX_ROWS:
        results = [result for result in results if result.step not in parents] or results
    return results


def _row(result: Result) -> Report:
    row: Report = {"job_id": result.id, "task": result.task, "formula": result.formula}
    row |= {"step": result.step if result.step != result.task else None, "calculator": result.calculator}
    row["variant"] = {key: value for key, value in result.variant.items() if key != "formula"}
    if result.state == "finished":
        row |= {"values": _values(result.summary), "text": format_quantities(result.summary)}
    else:
        row["state"] = result.state
    row |= {"warnings": bounded(result.warnings), "error": clip(result.error or "")}
    return _without_blanks(row)


def _values(output: dict[str, Any]) -> dict[str, Any]:
    plain = {key: _rounded(value) for key, value in output.items() if key not in ("warnings", "notes")}
    return {key: value for key, value in plain.items() if json.dumps(value).count(",") < _MAX_NUMBERS}


def _rounded(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value[: _MAX_NUMBERS + 1]]
    if isinstance(value, float):
        return float(f"{round(value, 8):.6g}") if math.isfinite(value) else None
    return clip(value) if isinstance(value, str) else value


def _extremes(results: list[Result]) -> list[Report]:
    """The lowest and the highest of each headline number. Calculators are never ranked against each other."""
    columns: dict[tuple[str, str | None, str], list[tuple[float, Result]]] = {}
    for result in results:
        for key, value in (result.summary if result.state == "finished" else {}).items():
            if isinstance(value, float) and math.isfinite(value):
                columns.setdefault((result.step, result.calculator, key), []).append((value, result))
    # Every step gets its first number before any gets its second.
    rank = {column: [c for c in columns if c[:2] == column[:2]].index(column) for column in columns}
    extremes = []
    for column in sorted(columns, key=rank.__getitem__)[: _MAX_EXTREMES // 2]:
        for kind, pick in (("lowest", min), ("highest", max)):
            value, result = pick(columns[column], key=lambda entry: entry[0])
            row = {key: item for key, item in _row(result).items() if key not in ("text", "warnings", "step")}
            extremes.append(row | {"is": kind, "values": {column[2]: _rounded(value)}})
    return extremes


def _without_blanks(mapping: Report) -> Report:
    return {key: value for key, value in mapping.items() if value not in (None, "", [], {})}
