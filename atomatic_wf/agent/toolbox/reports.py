"""What a tool returns. A thread stores these, so a key may be added and never changed."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any, TypedDict, TypeVar

from atomatic_wf.prose import unique
from atomatic_wf.workflow.expressions.operands import Traced

MAX_ROWS = 12
MAX_REMARKS = 6
MAX_TEXT = 400
UNDER_WAY = ("waiting", "running")

Part = TypeVar("Part")


class ResultRow(TypedDict, total=False):
    job_id: str
    task: str
    formula: str | None
    step: str | None
    calculator: str | None
    variant: dict[str, Any]
    state: str  # unless it is finished
    label: str  # for values that were not calculated, and for the extremes of a study
    values: dict[str, Any]
    left_out: dict[str, str]  # why, and how to get it
    text: str  # the values in words
    warnings: list[str]
    error: str
    date: str


class FlowRow(TypedDict, total=False):
    flow_id: str
    name: str
    state: str
    date: str
    materials: list[str]
    calculators: list[str]
    request: str
    error: str


class MeasuredRow(TypedDict):
    expression: str
    value: float
    phase: str
    source: str


class Report(TypedDict, total=False):
    error: str  # fit for the user
    hint: str  # for the model alone
    # Of a flow
    flow_id: str
    state: str
    submitted: bool
    awaited: bool
    changed: str  # "Cancelled" or "Resumed"
    core_hours: float
    ran: list[str]
    plan: list[str]  # the same, of a dry run
    settings: list[tuple[str, Any]]  # those that are not the defaults
    # Of results
    results: list[ResultRow]
    counts: dict[str, int]
    extremes: list[ResultRow]
    more: str
    notes: list[str]
    warnings: list[str]
    errors: list[str]
    files: list[str]
    more_plots: str
    # Of the other tools
    flows: list[FlowRow]
    measured: list[MeasuredRow]
    value: Any
    unit: str
    sources: list[Traced]
    working: str
    reference: str
    log: str
    methods: str


def as_text(report: Report, hidden: Iterable[str] = ()) -> str:
    """The report as a model sees it, without what is there for the answers that code writes."""
    left_out = {"settings", "working", "submitted", "awaited", *hidden}
    shown = {key: value for key, value in report.items() if key not in left_out}
    if "results" in report:
        shown["results"] = [{k: v for k, v in row.items() if k != "text"} for row in report["results"]]
    return json.dumps(shown, ensure_ascii=False, separators=(",", ":"))


def rows_of(reports: Iterable[Report]) -> list[ResultRow]:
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


def without_blanks(part: Part) -> Part:
    return {k: v for k, v in part.items() if v not in (None, "", [], {})}  # type: ignore[attr-defined,return-value]
