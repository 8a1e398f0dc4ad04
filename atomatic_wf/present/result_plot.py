"""The plot of one result, as its task draws it."""

from pathlib import Path
from typing import TYPE_CHECKING

from atomatic_wf.errors import InputError
from atomatic_wf.present.labels import plot_title
from atomatic_wf.results.stored import StoredResult
from atomatic_wf.tasks.figure import make_figure, save_figure
from atomatic_wf.workflow.registry import all_tasks

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def result_figure(result: StoredResult, warnings: bool = False) -> "Figure":
    """Draw the result's plot, with its warnings under the axes if they are asked for."""
    result.require_finished()
    task = result.task_class
    if task is None or not result.has_plot:
        from atomatic_wf.workflow.task import has_plot

        plotted = [name for name, other in all_tasks().items() if has_plot(other)]
        raise InputError(
            f"Job {result.id} is a {result.task}, which has no plot here. These do: {', '.join(plotted)}."
        )
    shown = result.warnings if warnings else []
    return make_figure(lambda figure: task.plot(figure, result.output), plot_title([result]), shown)


def plot_result(result: StoredResult, path: Path | None, warnings: bool = False) -> Path:
    """Write the result's plot, by default into the project's `plots` folder, and return its path."""
    default = result.flow.store.root / "plots" / f"{result.task}-{result.id}.png"
    return save_figure(result_figure(result, warnings), path or default, [result.id])
