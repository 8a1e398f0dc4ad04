"""Results as rows: to filter, sort and write."""

import csv
import json
import operator
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atomatic_wf.errors import InputError, suggest

if TYPE_CHECKING:
    from atomatic_wf.api.results import Result

Row = dict[str, Any]
_LAST = ("cached", "warnings", "error", "flow", "flow_id")
_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}


def table_rows(results: "Iterable[Result]", headline_only: bool = False) -> list[Row]:
    """All rows have the same columns; a value that a result lacks is None."""
    rows = [_row(result, headline_only) for result in results]
    columns = [*dict.fromkeys(key for row in rows for key in row if key not in _LAST), *_LAST]
    return [{column: row.get(column) for column in columns} for row in rows]


def select_rows(
    rows: list[Row], where: Iterable[str] = (), sort: str | None = None, descending: bool = False
) -> list[Row]:
    """`where` holds conditions such as bulk_modulus_GPa>150. A row without the value fails, or sorts last."""
    columns = list(rows[0]) if rows else []
    for condition in where:
        parts = re.fullmatch(r"\s*([^<>=!]+?)\s*(<=|>=|!=|==|=|<|>)\s*(.+?)\s*", condition)
        if parts is None:
            raise InputError(
                f"'{condition[:80]}' is no condition. Write it as bulk_modulus_GPa>150 or step=eos."
            )
        column = _column(parts[1], columns)
        rows = [
            row for row in rows if row[column] is not None and _holds(row[column], parts[2], parts[3], column)
        ]
    if sort:
        column = _column(sort, columns)
        present = [row for row in rows if row[column] is not None]
        present.sort(key=lambda row: (isinstance(row[column], str), row[column]), reverse=descending)
        rows = present + [row for row in rows if row[column] is None]
    return rows


def write_table(rows: list[Row], path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".json"):
        raise InputError(f"{path.name}: a table's name must end in .csv, .tsv or .json.")
    with path.open("w", encoding="utf-8", newline="") as file:
        if suffix == ".json":
            json.dump(rows, file, indent=1, allow_nan=False, ensure_ascii=False)
            return
        writer = csv.writer(file, delimiter="," if suffix == ".csv" else "\t")
        writer.writerows([map(_as_cell, row) for row in [*rows[:1], *(row.values() for row in rows)]])


def _row(result: "Result", headline_only: bool) -> Row:
    row: Row = {
        "job_id": result.id,
        **{key: getattr(result, key) for key in ("step", "task", "formula", "calculator")},
    }
    for key, value in result.variant.items():
        value = value if isinstance(value, str | int | float) else json.dumps(value)
        row[key if row.get(key, value) == value else f"given_{key}"] = value
    row["state"] = result.state
    output = result.to_dict()["output"]
    scalars = output if isinstance(output, dict) else {"output": output}
    scalars = {} if headline_only else {k: v for k, v in scalars.items() if not isinstance(v, list | dict)}
    for key, value in (result.summary | scalars).items():
        for column, cell in _cells(key, value):
            row.setdefault(column, cell)
    ending = (
        result.cached,
        " | ".join(result.warnings) or None,
        result.error,
        result._flow.name,
        result.flow_id,
    )
    return row | dict(zip(_LAST, ending, strict=True))


def _cells(key: str, value: Any) -> list[tuple[str, Any]]:
    if key == "lattice_A":
        return list(zip(("a_A", "b_A", "c_A"), value or [None] * 3, strict=True))
    if isinstance(value, dict):
        return [cell for name, item in value.items() for cell in _cells(f"{name}_{key}", item)]
    return [(key, json.dumps(value) if isinstance(value, list) else value)]


def _column(name: str, columns: list[str]) -> str:
    found = [column for column in columns if column.lower() == name.strip().lower()]
    if not found:
        raise InputError(f"The table has no column '{name[:60]}'. {suggest(name, columns)}")
    return found[0]


def _holds(value: Any, sign: str, wanted: str, column: str) -> bool:
    if isinstance(value, bool):
        return _COMPARISONS[sign](
            str(value).lower(), {"yes": "true", "no": "false"}.get(wanted.lower(), wanted.lower())
        )
    if isinstance(value, str):
        return _COMPARISONS[sign](value, wanted)
    try:
        return _COMPARISONS[sign](value, float(wanted))
    except ValueError:
        raise InputError(f"{column} holds numbers, and '{wanted[:60]}' is none.") from None


def _as_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return (
        f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
    )
