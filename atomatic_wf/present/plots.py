"""Several results in one figure."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from atomatic_wf.errors import InputError
from atomatic_wf.present.labels import plot_title, series_labels
from atomatic_wf.present.result_plot import result_figure
from atomatic_wf.present.trends import trend_figure
from atomatic_wf.prose import unique
from atomatic_wf.results.stored import FlowOrResult, StoredResult
from atomatic_wf.results.unlike_settings import unlike_settings
from atomatic_wf.tasks.figure import make_figure, save_figure
from atomatic_wf.workflow.task_parts import HasOverlay

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_OVERLAID = 12


def plot_together(found: list[FlowOrResult], path: Path | None, trends: bool, warnings: bool) -> list[Path]:
    """Write a figure for each task. The first takes the given name, and the others add their task to it."""
    paths: list[Path] = []
    for task, results in _by_task(found).items():
        figure = _figure(results, trends, warnings)
        if figure is None:
            continue
        target = path or results[0].flow.store.root / "plots" / f"{task}-{results[0].id}-and-more.png"
        if path and paths:
            target = path.with_stem(f"{path.stem}-{task}".replace("/", "_"))
        paths.append(save_figure(figure, target, [result.id for result in results]))
    if not paths:
        raise InputError("There is no finished result with a plot here, nor two of one task to compare.")
    return paths


def can_overlay(results: list[StoredResult]) -> bool:
    """Tell whether the results are few, and of one task that can draw them all on shared axes."""
    tasks = unique(result.task_class for result in results)
    is_one_task = len(tasks) == 1 and tasks[0] is not None
    return is_one_task and issubclass(tasks[0], HasOverlay) and len(results) <= _MOST_OVERLAID


def warnings_for_figures(found: list[FlowOrResult]) -> list[str]:
    """Return what to know before a figure of these is published."""
    return unique(text for results in _by_task(found).values() for text in _warnings(results))


def _warnings(results: list[StoredResult]) -> list[str]:
    warnings = unique(text for result in results for text in result.warnings)
    if any("mesh" in settings for settings in unlike_settings(results)):
        warnings.append("These results differ in their k-mesh: see the table.")
    return warnings


def _by_task(found: list[FlowOrResult]) -> dict[str, list[StoredResult]]:
    """Group the results that are to be drawn by their task, each once."""
    groups: dict[str, dict[str, StoredResult]] = defaultdict(dict)
    for item in found:
        for result in _to_draw(item):
            groups[result.task][result.id] = result
    return {task: list(results.values()) for task, results in groups.items()}


def _to_draw(item: FlowOrResult) -> list[StoredResult]:
    """Of a flow, take what it was run for: its last steps, and the others that have a plot."""
    if isinstance(item, StoredResult):
        item.require_finished()
        return [item]
    finished = [result for result in item.results if result.state == "finished"]
    return [result for result in finished if result.has_plot or item.graph.is_last(result.id)]


def _figure(results: list[StoredResult], trends: bool, warnings: bool) -> "Figure | None":
    task = results[0].task_class
    if len(results) == 1:
        return result_figure(results[0], warnings) if results[0].has_plot else None
    title = plot_title(results)
    shown = _warnings(results) if warnings else []
    if trends or len(results) > _MOST_OVERLAID or not (task and issubclass(task, HasOverlay)):
        return trend_figure(results, title, shown)
    outputs = dict(zip(series_labels(results), (result.output for result in results), strict=True))
    return make_figure(lambda figure: task.overlay(figure, outputs), title, shown)
