"""The frame around a task's plot: title, warnings and the file."""

import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from atomatic_wf.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps")


def make_figure(draw: Callable[["Figure"], None], title: str, warnings: Iterable[str]) -> "Figure":
    from matplotlib.figure import Figure  # not pyplot, which needs a display and is not thread-safe

    lines = [line for warning in warnings for line in textwrap.wrap(f"Warning: {warning}", 115)]
    figure = Figure(figsize=(7, 4.8 + 0.15 * len(lines)), layout="constrained")
    draw(figure)
    figure.suptitle(title, parse_math=False)
    if lines:
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=8, color="firebrick", parse_math=False)
    return figure


def save_figure(figure: "Figure", path: Path) -> Path:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path.name}: a plot's name must end in one of {', '.join(_FORMATS)}.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=130)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error
    return path
