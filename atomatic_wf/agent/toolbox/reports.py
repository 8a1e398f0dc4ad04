"""What a tool returns. A thread stores these, so a key may be added and never changed."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any, TypedDict, TypeVar

from atomatic_wf.errors import InputError
from atomatic_wf.prose import unique
from atomatic_wf.workflow.expressions.operands import Traced

MAX_ROWS = 12
MAX_REMARKS = 6
MAX_TEXT = 400
UNDER_WAY = ("waiting", "running")

Part = TypeVar("Part")


class ResultRow(TypedDict, total=False):
    """One result, with its headline numbers or the fields that were asked for."""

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
    """One flow in a list of them."""

    flow_id: str
    name: str
    state: str
    date: str
    materials: list[str]
    calculators: list[str]
    request: str
    error: str


class MeasuredRow(TypedDict):
    """A measured value, with the expression that cites it."""

    expression: str
    value: float
    phase: str
    source: str


class FitRow(TypedDict):
    """A fitted line, in a sentence with its numbers, their errors and their units."""

    text: str
    r_squared: float


class Shell(TypedDict):
    """The neighbours of a site at about one distance."""

    distance_A: list[float]  # one value, or the least and the greatest
    count: int  # with periodic images
    sites: dict[str, list[int]]  # by element


class SiteRow(TypedDict):
    """A site of a cell, counted from 0, with its nearest shells."""

    site: int
    element: str
    neighbours: list[Shell]


class Report(TypedDict, total=False):
    """All that any tool can return. Each tool fills only its own keys."""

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
    is_table: bool  # the model sees the results as columns and rows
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
    fits: list[FitRow]
    elements: dict[str, str]  # the sites of each
    sites: list[SiteRow]
    traced: list[Traced]  # the numbers shown that are no job's output, for tracing an answer
    reference: str
    log: str
    methods: str


class Refusal(InputError):
    """A refusal that also carries advice for the model, which the user does not see."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.hint = hint


def as_text(report: Report, hidden: Iterable[str] = ()) -> str:
    """Return the report as a model sees it, without what is there for the answers that code writes."""
    left_out = {"settings", "working", "submitted", "awaited", "traced", "is_table", *hidden}
    shown = {key: value for key, value in report.items() if key not in left_out}
    if "results" in report:
        as_shown = _as_table if report.get("is_table") else _without_texts
        shown["results"] = as_shown(report["results"])
    return json.dumps(shown, ensure_ascii=False, separators=(",", ":"))


def _without_texts(rows: list[ResultRow]) -> list[dict[str, Any]]:
    shown = [dict(row) for row in rows]
    for row in shown:
        row.pop("text", None)
    return shown


def _as_table(rows: list[ResultRow]) -> dict[str, Any]:
    """Name each column once, and say once what all the rows share."""
    flat = []
    for row in rows:
        cells = {key: value for key, value in row.items() if key not in ("task", "variant", "values")}
        flat.append(cells | row.get("variant", {}) | row.get("values", {}))
    shared = {}
    for key in ("step", "formula", "calculator"):
        if key in flat[0] and all(cells.get(key) == flat[0][key] for cells in flat):
            shared[key] = flat[0][key]
    columns = unique(key for cells in flat for key in cells if key not in shared)
    return shared | {"columns": columns, "rows": [list(map(cells.get, columns)) for cells in flat]}


def rows_of(reports: Iterable[Report]) -> list[ResultRow]:
    """Return the results of all these reports, in order."""
    return [row for report in reports for row in report.get("results", [])]


def common_notes(steps: Iterable[Any]) -> list[str]:
    """Return the steps' notes, the most shared first, so that a calculator's outlast a material's."""
    counts = Counter(note for step in steps for note in step.notes)
    return bounded((note for note, _ in counts.most_common()), MAX_ROWS + 1)


def bounded(texts: Iterable[str], most: int = MAX_REMARKS) -> list[str]:
    """Return the first few distinct texts, each clipped, and a line that counts the rest."""
    distinct = unique(texts)
    rest = [f"… and {len(distinct) - most} more."] if len(distinct) > most else []
    return [clip(text) for text in distinct[:most]] + rest


def clip(text: str, limit: int = MAX_TEXT) -> str:
    """Return the text, ending in … where it had to be cut."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def without_blanks(part: Part) -> Part:
    """Return the mapping without its empty values, which would only cost tokens."""
    return {k: v for k, v in part.items() if v not in (None, "", [], {})}  # type: ignore[attr-defined,return-value]
