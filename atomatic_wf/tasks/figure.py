"""The frame around a task's plot: title, warnings and the file."""

import io
import itertools
import textwrap
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atomatic_wf.errors import InputError
from atomatic_wf.text import readable
from atomatic_wf.writing import replace_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps")
_MOST_LINES = 12  # of warnings
# Okabe and Ito's, with grey for their yellow.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#888888")


def make_figure(draw: Callable[["Figure"], object], title: str, warnings: Iterable[str]) -> "Figure":
    """Return a figure that `draw` has filled, with the title above and the warnings below."""
    from matplotlib.figure import Figure  # not pyplot, which needs a display and is not thread-safe

    figure = Figure(figsize=(7, 4.8), layout="constrained")
    draw(figure)
    if title:
        figure.suptitle(readable(title), parse_math=False)
    width = round(16 * figure.get_figwidth())
    lines = []
    for warning in warnings:
        lines += textwrap.wrap(f"Warning: {readable(warning)}", width)
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = ["… and more: see `atomatic show`."]
    if lines:
        figure.set_figheight(figure.get_figheight() + 0.15 * len(lines))
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=8, color="firebrick", parse_math=False)
    return figure


def series_styles() -> Iterator[dict[str, Any]]:
    """Yield colours and markers without end, which differ in print and to colour-blind readers too."""
    for number in itertools.count():
        marker = "osD^vP"[(number + number // 24) % 6]
        yield {"color": _COLOURS[number % len(_COLOURS)], "marker": marker, "markersize": 4.5}


def add_legend(figure: "Figure", handles: Iterable[Any], labels: Iterable[str]) -> None:
    """Put a legend beside the axes, and widen the figure to hold it."""
    texts = [textwrap.fill(readable(label), 40).replace("$", r"\$") for label in labels]
    figure.legend(list(handles), texts, loc="outside right center", frameon=False, fontsize=9)
    longest = max(map(len, "\n".join(texts).splitlines()), default=0)
    figure.set_figwidth(figure.get_figwidth() + 0.6 + 0.072 * longest)
    figure.set_figheight(max(figure.get_figheight(), 1 + 0.2 * sum(1 + text.count("\n") for text in texts)))


def save_figure(figure: "Figure", path: Path, job_ids: Iterable[str] = ()) -> Path:
    """Write the figure. The jobs' IDs go into its metadata, where a paper's reader does not see them."""
    from matplotlib import rc_context

    kind = path.suffix.lower()[1:]
    if f".{kind}" not in _FORMATS:
        raise InputError(f"{path.name}: a plot's name must end in one of {', '.join(_FORMATS)}.")
    field = {"png": "Description", "svg": "Description", "pdf": "Subject"}.get(kind)
    described = {"metadata": {field: f"atomatic jobs {' '.join(job_ids)}"}} if field else {}
    buffer = io.BytesIO()
    with rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):  # journals refuse Type 3 fonts
        figure.savefig(buffer, format=kind, dpi=300, **described)  # type: ignore[arg-type]
    replace_file(path, buffer.getvalue())
    return path
