"""Writes the figure of some columns against another."""

from collections.abc import Iterable
from pathlib import Path

from atomatic_wf.errors import InputError, suggest
from atomatic_wf.present.columns.figure import MOST_IN_LEGEND, Drawing
from atomatic_wf.present.columns.fits import KINDS, SeriesFit, fit_each
from atomatic_wf.present.columns.names import Study, split_names
from atomatic_wf.present.columns.points import find_points
from atomatic_wf.present.columns.series import Series, sort_into_series
from atomatic_wf.prose import unique
from atomatic_wf.results.stored import FlowOrResult, StoredResult
from atomatic_wf.results.stored_project import StoredProject
from atomatic_wf.tasks.figure import make_figure, save_figure


class ColumnPlot:
    """One figure of y against x. All is checked and fitted when it is made, and nothing is written yet."""

    def __init__(self, study: Study, x: str | None, y: str | Iterable[str] | None, fit: str | None) -> None:
        ys = split_names(y or [])
        if not x or not ys:
            raise InputError(
                "A plot of columns needs both x and y, such as pressure_GPa and C11_GPa,C12_GPa."
            )
        if fit is not None and fit.lower() not in KINDS:
            raise InputError(f"There is no fit '{fit[:60]}'. {suggest(fit, KINDS)}")
        points = find_points(study, x.strip(), ys)
        self.x = points.x
        self.series, self._title = sort_into_series(points, study.family)
        self.fits: list[SeriesFit] = []
        self.warnings = points.warnings
        if fit is not None:
            self.fits, unfitted = fit_each(fit.lower(), self.x, self.series)
            self.warnings += unfitted
        if len(self.series) > MOST_IN_LEGEND:
            self.warnings.append(f"{len(self.series)} series are too many for a legend. Give fewer IDs.")
        results: dict[str, StoredResult] = {}
        for series in self.series:
            for point in series.points:
                results |= {point.y_result.id: point.y_result, point.x_result.id: point.x_result}
        self.job_ids = list(results)
        self.warnings += unique(text for result in results.values() for text in result.warnings)

    @property
    def default_name(self) -> str:
        """Return a file name that tells this figure from others of the same results."""
        words = [*unique(series.y.name for series in self.series), "against", self.x.name]
        words += [fit.kind for fit in self.fits[:1]]
        name = "".join(letter if letter.isalnum() or letter == "_" else "-" for letter in " ".join(words))
        return f"{name[:120]}-{self.job_ids[0]}.png"

    def save(self, path: Path, warnings: bool = False) -> Path:
        """Write the figure. With `warnings`, those of the results stand under the axes."""
        drawing = Drawing(self.x, self.series, self.fits)
        figure = make_figure(drawing.draw, self._title, self.warnings if warnings else [])
        return save_figure(figure, path, self.job_ids)


class ColumnPlotFiles(list[Path]):
    """The one file of a plot of columns, in a list as for other plots, with its numbers and warnings."""

    def __init__(self, path: Path, plot: ColumnPlot) -> None:
        super().__init__([path])
        self.fits = [fit.to_dict() for fit in plot.fits]
        self.series = [_numbers_of(series) for series in plot.series]
        self.warnings = plot.warnings


def plot_columns(
    project: StoredProject,
    found: list[FlowOrResult],
    path: Path | None,
    *,
    x: str | None,
    y: str | Iterable[str] | None,
    fit: str | None,
    warnings: bool = False,
) -> ColumnPlotFiles:
    """Write the figure of y against x, by default into the project's `plots` folder."""
    plot = ColumnPlot(Study(found, project.result), x, y, fit)
    return ColumnPlotFiles(
        plot.save(path or project.store.root / "plots" / plot.default_name, warnings), plot
    )


def _numbers_of(series: Series) -> dict[str, object]:
    return {
        "column": series.y.name,
        "unit": series.y.unit,
        "label": series.label,
        "x": [point.x for point in series.points],
        "y": [point.y for point in series.points],
        "job_ids": unique(point.y_result.id for point in series.points),
    }
