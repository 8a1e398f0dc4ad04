"""Flows and results as HTML, for Jupyter and for reports. Text is escaped unless it is already Html."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING, Any

from atomatic_wf.present.result_plot import result_figure
from atomatic_wf.quantities import format_value, label_of, unit_of
from atomatic_wf.results.rows import ranged_values
from atomatic_wf.results.stored import StoredFlow, StoredResult
from atomatic_wf.results.unlike_settings import unlike_settings
from atomatic_wf.workflow.settings_text import with_settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_EMPTY_TAGS = ("br", "img", "link", "meta")
_FIXED_HEADINGS = ("material", "calculator", "state", "job")
_ROWS_IN_NOTEBOOK = 20
_MOST_STEPS = 30
_MOST_COLUMNS = 24
_MOST_REMARKS = 40
_MOST_NOTES = 8
_LONGEST_REMARK = 1500


class Html(str):
    """Markup that is safe to put in a page as it is."""


def tag(element: str, *children: Any, **attributes: Any) -> Html:
    """Children may be nested lists or None. `class_` and `font_size` give class and font-size."""
    opening = element + "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{opening}>" if element in _EMPTY_TAGS else f"<{opening}>{_joined(children)}</{element}>")


def _joined(child: Any) -> str:
    if isinstance(child, list | tuple):
        return "".join(map(_joined, child))
    return child if isinstance(child, Html) else "" if child is None else escape(str(child))


def flow_html(flow: StoredFlow) -> str:
    results = flow.results
    heading = tag("p", tag("b", flow.name), ", flow ", tag("code", flow.id), f": {flow.state}")
    tables = [
        [tag("p", tag("b", step)), results_table(group, _ROWS_IN_NOTEBOOK)]
        for (step, _), group in list(by_step(results).items())[:_MOST_STEPS]
    ]
    return tag("div", heading, tables, remarks(results), notes(results))


def result_html(result: StoredResult) -> str:
    return tag(
        "div",
        tag("p", tag("b", result.step), f" ({result.task})" if result.task != result.step else None),
        results_table([result], 1),
        image(result_figure(result), f"{result.task} of {result.formula}") if result.has_plot else None,
        remarks([result]),
        notes([result]),
    )


def by_step(results: Iterable[StoredResult]) -> dict[tuple[str, str], list[StoredResult]]:
    """By title and task. Steps of several flows stay apart, whatever their names."""
    results, groups = list(results), defaultdict(list)
    is_one_flow = len({result.flow_id for result in results}) == 1
    for result in results:
        title = result.step if is_one_flow else f"{result.step}, of {result.flow.name} ({result.flow_id})"
        groups[title, result.task].append(result)
    return groups


def material_name(result: StoredResult) -> str:
    details = [
        f"{key} = {_shortened(str(value))}"
        for key, value in ranged_values(result).items()
        if key != "calculator" and value != result.formula
    ]
    return ", ".join(filter(None, [result.formula, *details]))


def _shortened(text: str) -> str:
    """Cut in the middle, as paths differ at their ends."""
    return text if len(text) <= 60 else f"{text[:19]}…{text[-40:]}"


def headline_values(result: StoredResult) -> dict[tuple[str, str], Any]:
    """The summary with one value to a column. A column is a label, and the key that gives its unit."""
    values: dict[tuple[str, str], Any] = {}
    for key, value in result.summary.items():
        if key.endswith("lattice_A"):
            lengths = dict(zip("abc", value or [], strict=False))
            values |= {
                (key.removesuffix("lattice_A").replace("_", " ") + axis, key): length
                for axis, length in lengths.items()
                if axis == "a" or abs(length - lengths["a"]) > 1e-6
            }
        elif isinstance(value, dict):
            values |= {(f"{label_of(key)} ({name})", key): item for name, item in value.items()}
        elif value is not None:
            label = label_of(key)
            values[f"output {label}" if label in _FIXED_HEADINGS else label, key] = value
    return values


def results_table(results: list[StoredResult], most_rows: int) -> Html:
    shown = results[:most_rows]
    values = [headline_values(result) for result in shown]
    found = dict.fromkeys(column for row in values for column in row)
    lattice = sorted(column for column in found if column[1].endswith("lattice_A"))
    columns = list(dict.fromkeys([*lattice, *found]))[:_MOST_COLUMNS]
    n_cut = len(found) - len(columns)
    calculated = any(result.calculator for result in shown)
    header = [
        tag("th", "material"),
        tag("th", "calculator") if calculated else None,
        [tag("th", label, tag("br"), tag("small", unit_of(key)), class_="number") for label, key in columns],
        tag("th", "state"),
        tag("th", "job"),
    ]
    rows = [
        tag(
            "tr",
            tag("td", material_name(result), _warning_mark(result)),
            tag("td", result.calculator and with_settings(result.calculator, unlike)) if calculated else None,
            [tag("td", format_value(c[1], row[c]) if c in row else None, class_="number") for c in columns],
            _state_cell(result),
            tag("td", tag("code", result.id)),
        )
        for result, row, unlike in zip(shown, values, unlike_settings(shown), strict=True)
    ]
    hidden = len(results) - len(shown)
    return tag(
        "div",
        tag("table", tag("thead", tag("tr", header)), tag("tbody", rows)),
        tag("p", f"{hidden} more rows: atomatic table lists them all.") if hidden else None,
        tag("p", f"{n_cut} more columns: atomatic table lists them all.") if n_cut else None,
        class_="results",
    )


def _state_cell(result: StoredResult) -> Html:
    state = "cached" if result.cached and result.state == "finished" else result.state
    return tag("td", state, class_=state)


def _warning_mark(result: StoredResult) -> Html | None:
    """It goes in the first column, as the last ones of a wide table are out of sight."""
    if not result.warnings:
        return None
    return tag("span", " ⚠", title="\n".join(result.warnings)[:400], class_="mark")


def _first_of(names: list[str]) -> str:
    return "; ".join(names[:3]) + (f", and {len(names) - 3} more" if len(names) > 3 else "")


def remarks(results: list[StoredResult]) -> Html | None:
    """Each error and warning once, with the results that it is about."""
    about: dict[tuple[str, str], list[StoredResult]] = defaultdict(list)
    for result in results:
        if result.error and (result.state != "skipped" or len(results) == 1):
            about["Error", result.error].append(result)
    for result in results:
        for warning in result.warnings:
            about["Warning", warning].append(result)
    items = []
    for (kind, text), found in list(about.items())[:_MOST_REMARKS]:
        names = [f"{material_name(result)} {result.step} ({result.id})".strip() for result in found]
        whom = [tag("br"), tag("small", _first_of(names))] if len(results) > 1 else None
        items.append(tag("li", tag("b", f"{kind}: "), text[:_LONGEST_REMARK], whom, class_=kind.lower()))
    if len(about) > _MOST_REMARKS:
        items.append(tag("li", f"{len(about) - _MOST_REMARKS} more: atomatic table lists them all."))
    return tag("ul", items, class_="remarks") if items else None


def notes(results: list[StoredResult]) -> Html | None:
    """What was assumed; in a large study, what most results share comes first."""
    about: dict[str, list[StoredResult]] = defaultdict(list)
    for result in results:
        for note in result.notes:
            about[note].append(result)
    lines = []
    for note, found in sorted(about.items(), key=lambda item: -len(item[1]))[:_MOST_NOTES]:
        materials = list(dict.fromkeys(map(material_name, found)))
        tasks = {result.task for result in found}
        peers = {material_name(r) for r in results if r.task in tasks and r.state == "finished"}
        lines.append(note if peers <= set(materials) else f"{_first_of(materials)}: {note}")
    if len(about) > _MOST_NOTES:
        lines.append(f"{len(about) - _MOST_NOTES} more notes: see atomatic show JOB.")
    return tag("ul", [tag("li", tag("small", line)) for line in lines], class_="notes") if lines else None


def image(figure: "Figure", description: str) -> Html:
    """A bitmap, whose size does not grow with the number of curves."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    source = "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
    return tag("img", src=source, alt=description, width=round(figure.get_figwidth() * 90))
