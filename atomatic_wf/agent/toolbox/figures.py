"""The figures that the agent writes, and what a model is told about their fits."""

from collections import defaultdict
from pathlib import PurePath

from atomatic_wf.agent.toolbox.file_access import FileAccess
from atomatic_wf.agent.toolbox.reports import MAX_ROWS, FitRow, Report, bounded, without_blanks
from atomatic_wf.errors import InputError
from atomatic_wf.present.columns.fits import SeriesFit
from atomatic_wf.present.columns.plot import ColumnPlot
from atomatic_wf.present.plots import plot_together
from atomatic_wf.present.result_plot import plot_result
from atomatic_wf.prose import listed, unique
from atomatic_wf.quantities import significant, with_symbol
from atomatic_wf.results.stored import FlowOrResult, StoredResult
from atomatic_wf.workflow.expressions.operands import Traced

_MAX_PLOTS = 8


def plot_each(results: list[StoredResult]) -> Report:
    """Write the first few results' own plots into the project."""
    drawable = [result for result in results if result.has_plot]
    report = Report(files=[str(plot_result(result, None)) for result in drawable[:_MAX_PLOTS]])
    if len(drawable) > _MAX_PLOTS:
        report["more_plots"] = f"{_MAX_PLOTS} of {len(drawable)} plots drawn: `atomatic plot ID` draws any."
    return report


def plot_at(results: list[StoredResult], path: str, files: FileAccess) -> Report:
    """Draw a task's results together in the named file. Only further tasks get files beside it."""
    by_task: dict[str, list[FlowOrResult]] = defaultdict(list)
    for result in results:
        if result.has_plot:
            by_task[result.task].append(result)
    first, *others = by_task
    names = {first: path} | {task: _name_beside(path, task) for task in others}
    targets = {task: files.writable(name, path, "plots") for task, name in names.items()}
    written = []
    for task, target in targets.items():
        written += plot_together(by_task[task], target, trends=False, warnings=False)
    return Report(files=[str(file) for file in written])


def write_columns(plot: ColumnPlot, path: str | None, files: FileAccess) -> Report:
    """Write the figure, and report its fits with their numbers as sources."""
    target = files.writable(path, path, "plots") if path else files.project / "plots" / plot.default_name
    report = Report(files=[str(plot.save(target))], warnings=bounded(plot.warnings), traced=[])
    fits = plot.fits[:MAX_ROWS]
    report["fits"] = [FitRow(text=str(fit), r_squared=round(fit.r_squared, 4)) for fit in fits]
    for fit in fits:
        report["traced"] += _traced(fit)
    if fits:
        report["hint"] = "A fit has no job ID: type its numbers as they stand."
    if len(fits) < len(plot.fits):
        report["more"] = f"{len(fits)} of {len(plot.fits)} fits shown: the figure has all."
    return without_blanks(report)


def _name_beside(path: str, task: str) -> str:
    named = PurePath(path)
    return str(named.with_stem(f"{named.stem}-{task}".replace("/", "_")))


def check_file_name(path: str | None) -> None:
    """Refuse a path such as "." or "/", which names no file."""
    if path and not PurePath(path).name:
        raise InputError(f"'{path}' is a folder. Name a file, such as plot.png.")


def _traced(fit: SeriesFit) -> list[Traced]:
    results = [point.y_result for point in fit.series.points]
    formulas = unique(result.formula for result in results if result.formula)
    calculators = listed(result.calculator for result in results if result.calculator)
    origin = f"{fit.kind} fit of {fit.subject}, over {listed(result.step for result in results)}"
    origin += f" with {calculators}" if calculators else ""
    origin += f" in flow {listed(result.flow_id for result in results)}"
    numbers = {"r_squared": (fit.r_squared, "")}
    for name, fitted in fit.values.items():
        numbers |= {name: (fitted.value, fitted.unit), f"{name}_error": (fitted.error, fitted.unit)}
    return [
        Traced(
            value=value,
            unit=unit,
            text=with_symbol(significant(value, 4), unit),
            formula=formulas[0] if len(formulas) == 1 else None,
            material=listed(formulas),
            quantity=name,
            calculator=calculators or None,
            method=origin,
            job_id=None,
        )
        for name, (value, unit) in numbers.items()
    ]
