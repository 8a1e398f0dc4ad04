"""Printing: JSON for programs, aligned text for people."""

import json
import re
import sys
from collections.abc import Sequence
from typing import Any

from atomatic_wf.plain import plain
from atomatic_wf.text import readable

_COLOURS_OF_STATES = {
    "finished": "green",
    "cached": "green",
    "failed": "red",
    "running": "cyan",
    "interrupted": "yellow",
}


def print_json(value: Any) -> None:
    """Print one strict JSON value, which holds no NaN."""
    print(json.dumps(plain(value), indent=2, allow_nan=False, default=str))


def printable(text: str) -> str:
    """Replace control characters, since names from files and models must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", readable(text))


def say(text: str = "") -> None:
    """Print a part of the command's result, on standard output."""
    print(printable(text))


def tell(text: str) -> None:
    """Print a message beside the result, on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def few(names: Sequence[str], most: int) -> str:
    """List the first names, and count the others, as in "Cu, Ag, Au and 2 more"."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def print_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Print aligned columns. On a terminal the last one wraps; elsewhere each row is one line, for grep."""
    lines = [list(map(_on_one_line, row)) for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    if sys.stdout.isatty():
        _print_on_terminal(lines[0], lines[1:], widths)
        return
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def _on_one_line(cell: Any) -> str:
    return "" if cell is None else printable(" ".join(str(cell).split()))


def _print_on_terminal(header: list[str], rows: list[list[str]], widths: list[int]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for position, title in enumerate(header, start=1):
        table.add_column(Text(title), no_wrap=position < len(header), overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell, style=_COLOURS_OF_STATES.get(cell, "")) for cell in row))
    console = Console()
    least_width = sum(widths[:-1]) + 2 * len(widths) + min(widths[-1], 24)
    console.width = max(console.width, least_width)  # else Rich would cut IDs and numbers short
    console.print(table)
