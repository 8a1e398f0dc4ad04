"""Rows as files: whole numbers for programs, rounded ones with their warnings for readers."""

import csv
import io
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from atomatic_wf.errors import InputError
from atomatic_wf.quantities import format_value, label_of, unit_of
from atomatic_wf.results.rows import Row
from atomatic_wf.text import readable
from atomatic_wf.writing import replace_file

FOR_READERS = (".md", ".tex")
SUFFIXES = (".csv", ".tsv", ".json", *FOR_READERS)
_BOOKKEEPING = ("cached", "flow", "flow_id", "date", "warnings", "error")


def write_table(rows: list[Row], path: Path, columns: list[str] | None = None) -> None:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path.name}: a table's name must end in one of {', '.join(SUFFIXES)}.")
    if suffix in FOR_READERS:
        sheet = _Sheet(rows, columns or telling_columns(rows))
        replace_file(path, sheet.markdown() if suffix == ".md" else sheet.latex())
        return
    rows = [{column: row[column] for column in columns or row} for row in rows]
    text = io.StringIO(newline="")
    if suffix == ".json":
        json.dump(rows, text, indent=1, allow_nan=False, ensure_ascii=False)
    else:
        writer = csv.writer(text, delimiter="," if suffix == ".csv" else "\t")
        writer.writerows([map(_as_cell, row) for row in [*rows[:1], *(row.values() for row in rows)]])
    replace_file(path, text.getvalue())


def _as_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def telling_columns(rows: list[Row]) -> list[str]:
    def tells(column: str) -> bool:
        values = {row[column] for row in rows}
        if column in ("step", "task", "state"):
            return len(values) > 1 and (column != "step" or any(row["step"] != row["task"] for row in rows))
        return column not in _BOOKKEEPING and bool(values - {None, ""})

    return [column for column in (rows[0] if rows else ()) if tells(column)]


class _Sheet:
    def __init__(self, rows: list[Row], columns: list[str]) -> None:
        self.rows, self.columns = rows, columns
        self.is_number = [any(type(row[column]) in (int, float) for row in rows) for column in columns]
        self.remarks = list(dict.fromkeys(text for row in rows for text in _remarks(row)))

    def markdown(self) -> str:
        def escaped(text: str) -> str:
            return re.sub(r"([\\`*_|<>\[\]&$~!#])", r"\\\1", text)

        heading, *cells = self._cells(escaped, lambda marks: f" [{marks}]")
        rule = ["--:" if is_number else "---" for is_number in self.is_number]
        lines = [f"| {' | '.join(row)} |" for row in (heading, rule, *cells)]
        notes = [f"\n[{number}] {escaped(text)}" for number, text in enumerate(self.remarks, start=1)]
        return "\n".join([*lines, *notes]) + "\n"

    def latex(self) -> str:
        from pylatexenc.latexencode import unicode_to_latex

        def escaped(text: str) -> str:
            # The braces keep a leading [ or * from being read as part of the line break before it.
            return (
                "{"
                + str(unicode_to_latex(text, unknown_char_policy="replace", unknown_char_warning=False))
                + "}"
            )

        heading, *cells = (
            " & ".join(row) + r" \\" for row in self._cells(escaped, lambda marks: f"$^{{{marks}}}$")
        )
        alignment = "".join("r" if is_number else "l" for is_number in self.is_number)
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", heading, r"\hline", *cells, r"\hline"]
        notes = [
            rf"\par{{\footnotesize $^{{{n}}}$ {escaped(text)}}}"
            for n, text in enumerate(self.remarks, start=1)
        ]
        return "\n".join([*lines, r"\end{tabular}", *notes]) + "\n"

    def _cells(self, escaped: Callable[[str], str], mark: Callable[[str], str]) -> list[list[str]]:
        def shown(text: str) -> str:
            return escaped(" ".join(readable(text).split()))

        table = [[shown(label_of(c) + (f" ({unit_of(c)})" if unit_of(c) else "")) for c in self.columns]]
        for row in self.rows:
            table.append([shown("" if row[c] is None else format_value(c, row[c])) for c in self.columns])
            if marks := ",".join(str(self.remarks.index(text) + 1) for text in _remarks(row)):
                table[-1][0] += mark(marks)
        return table


def _remarks(row: Row) -> list[str]:
    texts = [*(row.get("warnings") or "").split(" | "), row.get("error") or ""]
    return [" ".join(readable(text).split()) for text in texts if text]
