"""One page that opens offline: no script, and nothing that it would have to fetch."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, TypeVar

from atomatic_wf import __version__
from atomatic_wf.errors import InputError
from atomatic_wf.present.html import (
    Html,
    by_step,
    image,
    left_out,
    material_name,
    notes,
    remarks,
    results_table,
    tag,
)
from atomatic_wf.present.report.graph import provenance_graph
from atomatic_wf.present.result_plot import result_figure
from atomatic_wf.present.uncertainties import convergence_figure, has_convergence
from atomatic_wf.quantities import format_quantities
from atomatic_wf.results.stored import FlowOrResult, StoredFlow, StoredResult, results_of
from atomatic_wf.workflow.block_parts import NamesResults
from atomatic_wf.workflow.task_parts import ChangesStructure
from atomatic_wf.workflow.uncertainty.values import LATTICE_COLUMNS, named_values
from atomatic_wf.writing import replace_file

T = TypeVar("T")

_MOST_ROWS = 500  # in one table
_MOST_STEPS = 40
_MOST_TRENDS = 6
_MOST_FLOWS = 12
_MOST_MATERIALS = 6  # shown one by one
_MOST_PLOTS = 4  # for each of them
_MOST_CONVERGENCE = 8
_MOST_MEASURED = 40
_LONGEST_DOCUMENT = 20_000
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def write_page(found: list[FlowOrResult], path: Path) -> Path:
    """Write the report about these flows and results, and return its path."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path.name}: a report's name must end in .html.")
    flows = {}
    for item in found:
        flow = item if isinstance(item, StoredFlow) else item.flow
        flows[flow.id] = flow
    results = {result.id: result for result in results_of(found)}
    page = _page(list(flows.values()), list(results.values()))
    replace_file(path, f"<!doctype html>\n{page}\n")
    return path


def _page(flows: list[StoredFlow], results: list[StoredResult]) -> Html:
    title = flows[0].name if len(flows) == 1 else f"{flows[0].name} and {len(flows) - 1} more"
    sections = _sections(flows, results)
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", title),
        tag("style", Html(Path(__file__).with_name("style.css").read_text(encoding="utf-8"))),
    ]
    body = [
        tag("header", tag("h1", title), _overview(flows, results)),
        tag("nav", [tag("a", name, href=f"#{name.lower()}") for name in sections]),
        [tag("section", tag("h2", name), content, id=name.lower()) for name, content in sections.items()],
        tag("footer", f"Written by atomatic {__version__} from the project's records."),
    ]
    return tag("html", tag("head", head), tag("body", body), lang="en")


def _sections(flows: list[StoredFlow], results: list[StoredResult]) -> dict[str, Any]:
    """Return the content of each section that has any, by its heading."""
    materials = _by_material(results)
    featured = _spread(materials, _MOST_MATERIALS)
    sample_line = None
    if len(featured) < len(materials):
        count = f"{len(featured)} of {len(materials)} materials"
        sample_line = tag("p", f"{count}; atomatic report JOB… shows any others.")
    articles = [_material(group) for group in featured]
    traced = [result for group in featured for result in group] or results
    sections = {
        "Warnings": remarks(results),
        "Results": [_tables(results), notes(results)],
        "Measured": _measured(results),
        "Trends": _trends(results),
        "Materials": [sample_line, articles] if articles else None,
        "Convergence": _convergence(results),
        "Provenance": [sample_line, provenance_graph(traced), _documents(flows)],
        "Methods": _methods(results),
    }
    return {heading: content for heading, content in sections.items() if content}


def _overview(flows: list[StoredFlow], results: list[StoredResult]) -> list[Any]:
    lines: list[Any] = []
    for flow in flows[:_MOST_FLOWS]:
        name = f" ({flow.name})" if len(flows) > 1 else ""
        submitted = f", submitted {flow.created[:16].replace('T', ' ')} UTC: "
        lines.append(tag("p", "Flow ", tag("code", flow.id), name, submitted, tag("b", flow.state)))
        if flow.origin.get("request"):
            lines.append(tag("blockquote", str(flow.origin["request"])[:2000]))
    states = Counter(result.state for result in results)
    counts = ", ".join(f"{count} {state}" for state, count in states.items())
    seconds = sum(result.core_seconds for result in results)
    cost = f"{seconds / 3600:.1f} core-hours" if seconds > 3600 else f"{seconds:.0f} core-seconds"
    return [*lines, tag("p", f"Results: {counts}; {cost}.")]


def _tables(results: list[StoredResult]) -> list[Any]:
    """Steps that only prepare structures are folded away, where others calculate."""
    steps = list(by_step(results).items())
    calculates = any(result.calculator for result in results)
    tables = []
    for (step, task), group in steps[:_MOST_STEPS]:
        is_open = not calculates or any(result.calculator for result in group)
        summary = tag("summary", step, tag("small", f" {task} × {len(group)}"))
        tables.append(tag("details", summary, results_table(group, _MOST_ROWS), open="" if is_open else None))
    return [*tables, left_out(len(steps) - len(tables), "steps")]


def _trends(results: list[StoredResult]) -> list[Html]:
    from atomatic_wf.present.trends import trend_figure

    figures: list[Html] = []
    for (step, _), group in by_step(results).items():
        figure = trend_figure(group) if len(figures) < _MOST_TRENDS else None
        if figure:
            figures.append(tag("figure", tag("h3", step), image(figure, f"Trends of the step {step}")))
    return figures


def _measured(results: list[StoredResult]) -> Html | None:
    """Set each headline number that has been measured beside that measurement."""
    rows = []
    for result in results[:_MOST_ROWS]:
        fields = named_values(result.output, result.summary) if result.measured else {}
        for entry in result.measured:
            value, error = fields[entry.key], result.numerical_errors.get(entry.key)
            if entry.key in result.summary or (
                entry.key in LATTICE_COLUMNS and "lattice_A" in result.summary
            ):
                ours = format_quantities({entry.key: value}, {entry.key: error})
                cells = [
                    material_name(result),
                    result.step,
                    ours,
                    entry.text,
                    entry.origin,
                ]
                rows.append(tag("tr", [tag("td", cell) for cell in cells]))
    head = tag("tr", [tag("th", name) for name in ("material", "step", "computed", "measured", "source")])
    table = tag("table", tag("thead", head), tag("tbody", rows[:_MOST_MEASURED]), class_="measured")
    return tag("div", table, class_="results") if rows else None


def _convergence(results: list[StoredResult]) -> Html | None:
    drawn = _spread([result for result in results if has_convergence(result)], _MOST_CONVERGENCE)
    figures = [tag("figure", image(convergence_figure(own), f"Convergence of {own.step}")) for own in drawn]
    return tag("div", figures, class_="figures") if figures else None


def _by_material(results: list[StoredResult]) -> list[list[StoredResult]]:
    """Return the finished ends of the branches, with the properties of one structure in one group."""
    finished = []
    for result in results:
        is_arithmetic = result.task_class and issubclass(result.task_class, NamesResults)
        if result.state == "finished" and result.formula and not is_arithmetic:
            finished.append(result)
    parents = {parent for result in finished for parent in result.parent_ids}
    groups = defaultdict(list)
    for result in finished:
        if result.id not in parents or result.has_plot:
            groups[_owner_of_structure(result)].append(result)
    return list(groups.values())


def _owner_of_structure(result: StoredResult) -> str:
    """Return the ID of its parent if it only measures that parent's structure, and else its own."""
    changes_structure = result.task_class and issubclass(result.task_class, ChangesStructure)
    return result.parent_ids[0] if len(result.parent_ids) == 1 and not changes_structure else result.id


def _spread(items: list[T], count: int) -> list[T]:
    """Pick that many items, evenly from the first to the last."""
    if len(items) <= count:
        return items
    return [items[round(index * (len(items) - 1) / (count - 1))] for index in range(count)]


def _material(group: list[StoredResult]) -> Html:
    from atomatic_wf.present.report.structure_picture import structure_picture
    from atomatic_wf.structures.core.ase_atoms import from_atoms

    plotted = _spread([result for result in group if result.has_plot], _MOST_PLOTS)
    plots = [
        tag("figure", image(result_figure(result), f"{result.task} of {result.formula}"))
        for result in plotted
    ]
    picture = structure_picture(from_atoms(group[0].atoms()))
    return tag("article", tag("h3", material_name(group[0])), tag("div", picture, plots, class_="figures"))


def _methods(results: list[StoredResult]) -> list[Html]:
    from atomatic_wf.present.methods import methods_of

    text, cited = methods_of(results)
    references = [
        tag("li", f"{paper.reference}, ", tag("a", f"doi:{paper.doi}", href=f"https://doi.org/{paper.doi}"))
        for paper in cited
    ]
    return [tag("p", text), tag("ol", references)] if text else []


def _documents(flows: list[StoredFlow]) -> list[Html]:
    folds = []
    for flow in flows[:_MOST_FLOWS]:
        if flow.document:
            summary = tag("summary", f"The document of flow {flow.id}")
            folds.append(tag("details", summary, tag("pre", _document_text(flow))))
    return folds


def _document_text(flow: StoredFlow) -> str:
    import yaml

    if len(json.dumps(flow.document)) >= _LONGEST_DOCUMENT:
        return f"Too long to show: atomatic export {flow.id} -o workflow.yaml"
    return yaml.safe_dump(flow.document, sort_keys=False, default_flow_style=None, allow_unicode=True)
