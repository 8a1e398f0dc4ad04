"""What a model is told about results: numbers by job ID, bounded however large the study."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

from atomatic_wf.agent.toolbox.reports import (
    MAX_ROWS,
    MeasuredRow,
    Report,
    ResultRow,
    bounded,
    clip,
    common_notes,
    without_blanks,
)
from atomatic_wf.api.flows import Flow, Result
from atomatic_wf.quantities import format_quantities
from atomatic_wf.results.measured import measured_beside, measured_unasked
from atomatic_wf.results.operands import fields_of, method_of
from atomatic_wf.results.rows import ranged_values
from atomatic_wf.workflow.expressions.operands import follow, reference_to, split_path
from atomatic_wf.workflow.measured import MeasuredValue

_MAX_EXTREMES = 12
_MAX_UNASKED = 48  # numbers in one value: an elastic tensor fits, a density of states does not
_MAX_ASKED = 300


def flow_report(flow: Flow, formula: str | None = None, step: str | None = None, offset: int = 0) -> Report:
    chosen = [r for r in flow.results if formula in (None, r.formula) and step in (None, r.step, r.task)]
    listed = _most_telling(chosen)
    shown = listed[max(offset, 0) :][:MAX_ROWS]
    report = Report(flow_id=flow.id, state=flow.state, results=[result_row(r) for r in shown])
    report["notes"] = common_notes(chosen)
    report["measured"] = measured_rows(
        list(dict.fromkeys(e for r in shown for e in measured_unasked(r.stored)))
    )
    if len(shown) < len(chosen):
        rest = [result for result in chosen if result not in shown]
        seen = {(result.formula, warning) for result in shown for warning in result.warnings}
        warned = {(r.formula, w): r.id for r in rest for w in r.warnings if (r.formula, w) not in seen}
        report["counts"] = dict(Counter(result.state for result in chosen))
        report["warnings"] = bounded(f"{name} (job {id}): {text}" for (name, text), id in warned.items())
        failed = [result for result in rest if result.state == "failed"]
        report["errors"] = bounded(f"{r.formula or r.step} (job {r.id}): {r.error}" for r in failed)
    if len(shown) < len(listed):
        report["extremes"] = _extremes(listed)
        report["more"] = f"{len(shown)} of {len(chosen)} results shown: `atomatic show {flow.id}` has all."
    return without_blanks(report)


def job_report(result: Result, fields: list[str], offset: int = 0) -> Report:
    row, report = result_row(result), Report(notes=bounded(result.notes))
    if fields:
        everything = fields_of(result.stored)
        asked = {name: follow(everything, split_path(f".{name}"), f"Job {result.id}")[-1] for name in fields}
        row["values"], row["left_out"] = _paged(asked, max(offset, 0))
    elif result.state == "finished":
        row["values"], row["left_out"] = _short_ones(fields_of(result.stored))
        report["measured"] = measured_rows(measured_beside(result.stored))
    report["results"] = [without_blanks(row)]
    return without_blanks(report)


def measured_rows(values: list[MeasuredValue]) -> list[MeasuredRow]:
    counts = Counter(entry.key for entry in values)
    return [
        MeasuredRow(
            expression=reference_to(entry.formula, entry.key, entry.phase if counts[entry.key] > 1 else None),
            value=_rounded(entry.value),
            phase=entry.phase,
            source=entry.source,
        )
        for entry in values
    ]


def result_row(result: Result) -> ResultRow:
    row = ResultRow(job_id=result.id, task=result.task, formula=result.formula, calculator=result.calculator)
    row["step"] = result.step if result.step != result.task else None
    row["variant"] = {key: value for key, value in ranged_values(result.stored).items() if key != "formula"}
    if result.state == "finished":
        row["label"] = method_of(result.stored) if result.stored.planned and not result.calculator else ""
        row["values"], row["left_out"] = _short_ones(result.summary)
        row["text"] = format_quantities(result.summary)
    else:
        row["state"] = result.state
    row["warnings"], row["error"] = bounded(result.warnings), clip(result.error or "")
    return without_blanks(row)


def _most_telling(results: list[Result]) -> list[Result]:
    """Where not all fit, the imports go first, and then every step that only prepares another."""
    parents = {parent for result in results for parent in result.parent_ids}
    if len(results) > MAX_ROWS:
        results = [result for result in results if result.task != "structure"] or results
    if len(results) > MAX_ROWS:
        results = [result for result in results if result.id not in parents] or results
    return results


def _short_ones(fields: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    sizes = {key: _size(value) for key, value in fields.items() if value is not None}
    left_out = {
        key: f"{size} values{_parts(fields[key])}: name it in `fields` of `results`"
        for key, size in sizes.items()
        if size > _MAX_UNASKED
    }
    return {key: _rounded(fields[key]) for key in sizes if key not in left_out}, left_out


def _paged(asked: dict[str, Any], offset: int) -> tuple[dict[str, Any], dict[str, str]]:
    values, left_out = {}, {}
    for name, value in list(asked.items())[:MAX_ROWS]:
        size = _size(value)
        if size <= _MAX_ASKED:
            values[name] = _rounded(value)
        elif isinstance(value, list) and (count := _MAX_ASKED * len(value) // size):
            part = value[offset : offset + count]
            values[name] = {str(index): _rounded(item) for index, item in enumerate(part, offset)}
            left_out[name] = f"{len(part)} of {len(value)} entries are shown: `offset` gives others"
        else:
            left_out[name] = f"{size} values{_parts(value)}: name a part, as in {name}.KEY or {name}[0]"
    return values, left_out | dict.fromkeys(list(asked)[MAX_ROWS:], "ask for fewer fields at a time")


def _parts(value: Any) -> str:
    return f" under {', '.join(list(value)[:MAX_ROWS])}" if isinstance(value, dict) else ""


def _size(value: Any) -> int:
    if isinstance(value, dict | list | tuple):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return getattr(value, "size", 1)


def _rounded(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value]
    if isinstance(value, float):
        # A total energy needs its decimals, however many digits stand before them.
        digits = 6 if -50 < value < 500 else 9
        return float(f"{round(value, 8):.{digits}g}") if math.isfinite(value) else None
    return clip(value) if isinstance(value, str) else value


def _extremes(results: Iterable[Result]) -> list[ResultRow]:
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
        for label, pick in (("lowest", min), ("highest", max)):
            value, result = pick(columns[column], key=lambda entry: entry[0])
            row = result_row(result)
            row["label"], row["values"] = label, {column[2]: _rounded(value)}
            row["text"], row["warnings"], row["step"] = "", [], None
            extremes.append(without_blanks(row))
    return extremes
