"""Printing: JSON for programs, aligned text for people."""

import json
import re
import sys
from collections.abc import Sequence
from typing import Any

from atomatic_wf.plain import plain
from atomatic_wf.text import readable


def print_json(value: Any) -> None:
    print(json.dumps(plain(value), indent=2, allow_nan=False, default=str))


def printable(text: str) -> str:
    """Names come from files and models, and must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", readable(text))


def say(text: str = "") -> None:
    print(printable(text))


def tell(text: str) -> None:
    """A message beside the result."""
    print(printable(text), file=sys.stderr, flush=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """On a terminal the last column wraps. Elsewhere each row stays one line, for grep."""
    cells = [
        [printable("" if cell is None else " ".join(str(cell).split())) for cell in row]
        for row in [header, *rows]
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    if not sys.stdout.isatty():
        for row in cells:
            print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for position, title in enumerate(cells[0]):
        table.add_column(Text(title), no_wrap=position < len(widths) - 1, overflow="fold")
    colours = {
        "finished": "green",
        "cached": "green",
        "failed": "red",
        "running": "cyan",
        "interrupted": "yellow",
    }
    for row in cells[1:]:
        table.add_row(*(Text(cell, style=colours.get(cell, "")) for cell in row))
    console = Console()
    console.width = max(console.width, sum(widths[:-1]) + 2 * len(widths) + min(widths[-1], 24))
    console.print(table)
