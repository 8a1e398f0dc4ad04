"""Results as rows: to filter, sort and write."""

import json
from collections.abc import Iterable
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from atomatic_wf.api.conditions import find_column, parse_condition
from atomatic_wf.api.unlike_settings import PREFIX, settings_of, unlike_columns

if TYPE_CHECKING:
    from atomatic_wf.api.results import Result

Row = dict[str, Any]
BASIC_COLUMNS = ("job_id", "step", "task", "formula", "calculator", "state")
_LAST = ("cached", "warnings", "error", "flow", "flow_id", "date")


def table_rows(results: "Iterable[Result]", headline_only: bool = False) -> list[Row]:
    return aligned([row_of(result, headline_only) for result in results])


def aligned(rows: list[Row]) -> list[Row]:
    """With the same columns; a value that a row lacks is None. Settings stay only where they differ."""
    unlike = unlike_columns(rows)
    found = dict.fromkeys(key for row in rows for key in row if key not in _LAST)
    columns = [*(key for key in found if key in unlike or not key.startswith(PREFIX)), *_LAST]
    return [{column: row.get(column) for column in columns} for row in rows]


def select_rows(rows: list[Row], where: Iterable[str]) -> list[Row]:
    conditions = [parse_condition(text, rows[0] if rows else ()) for text in where]
    return [row for row in rows if all(condition.holds(row) for condition in conditions)]


def sort_rows(rows: list[Row], by: str | None, descending: bool = False) -> list[Row]:
    """A row without the value comes last."""
    if not by or not rows:
        return rows
    column = find_column(by, rows[0])
    present = [row for row in rows if row[column] is not None]
    present.sort(key=lambda row: (isinstance(row[column], str), row[column]), reverse=descending)
    return present + [row for row in rows if row[column] is None]


def row_of(result: "Result", headline_only: bool = False) -> Row:
    row: Row = {
        "job_id": result.id,
        **{key: getattr(result, key) for key in ("step", "task", "formula", "calculator")},
    }
    for key, value in result.variant.items():
        value = value if isinstance(value, str | int | float) else json.dumps(value)
        row[key if row.get(key, value) == value else f"given_{key}"] = value
    row |= {"state": result.state} | settings_of(result)
    output = result.output if result.flow.document else result._plain_output
    scalars = output if isinstance(output, dict) else {"output": output}
    scalars = (
        {} if headline_only else {k: v for k, v in scalars.items() if isinstance(v, str | int | float | None)}
    )
    if "parent_lattice_A" in result.summary and not headline_only:
        scalars["lattice_A"] = output["lattice_A"]
    for key, value in (result.summary | scalars).items():
        for column, cell in _cells(key, value):
            row.setdefault(column, cell)
    ending = (
        result.cached,
        " | ".join(result.warnings) or None,
        result.error,
        result.flow.name,
        result.flow_id,
        result.flow.created[:10],
    )
    return row | dict(zip(_LAST, ending, strict=True))


def _cells(key: str, value: Any) -> list[tuple[str, Any]]:
    if key.endswith("lattice_A"):
        return list(zip_longest((f"{key.removesuffix('lattice_A')}{axis}_A" for axis in "abc"), value or []))
    if isinstance(value, dict):
        return [cell for name, item in value.items() for cell in _cells(f"{name}_{key}", item)]
    return [(key, json.dumps(value) if isinstance(value, list) else value)]
