"""The rows of several results, aligned, filtered and sorted."""

from collections.abc import Iterable

from atomatic_wf.results.conditions import find_column, meets_all, parse_condition
from atomatic_wf.results.rows import GIVEN, LAST_COLUMNS, Row, row_of
from atomatic_wf.results.stored import StoredResult
from atomatic_wf.results.unlike_settings import PREFIX, unlike_columns


def table_rows(results: Iterable[StoredResult], headline_only: bool = False) -> list[Row]:
    """Return a row for each result, all with the same columns."""
    return aligned([row_of(result, headline_only) for result in results])


def aligned(rows: list[Row]) -> list[Row]:
    """Give all rows the same columns; a value that a row lacks is None.

    A setting stays only where it differs, and a given value only where its plain column does not repeat it.
    """
    unlike = unlike_columns(rows)
    found: Row = {}
    for row in rows:
        found |= row
    columns = []
    for column in found:
        is_same_setting = column.startswith(PREFIX) and column not in unlike
        if not (column in LAST_COLUMNS or is_same_setting or _is_repeated(column, rows)):
            columns.append(column)
    columns += LAST_COLUMNS
    return [in_columns(row, columns) for row in rows]


def in_columns(row: Row, columns: Iterable[str]) -> Row:
    """Return the row with exactly these columns, in their order."""
    return {column: row.get(column) for column in columns}


def _is_repeated(column: str, rows: list[Row]) -> bool:
    if not column.startswith(GIVEN):
        return False
    plain = column.removeprefix(GIVEN)
    return all(plain in row and row[plain] == row[column] for row in rows if column in row)


def select_rows(rows: list[Row], where: Iterable[str]) -> list[Row]:
    """Return the aligned rows that pass every test, such as "bulk_modulus_GPa>150"."""
    conditions = [parse_condition(text, rows[0] if rows else ()) for text in where]
    return [row for row in rows if meets_all(row, conditions)]


def sort_rows(rows: list[Row], by: str | None, descending: bool = False) -> list[Row]:
    """Sort aligned rows by a column. A row without a value in it comes last."""
    if not by or not rows:
        return rows
    column = find_column(by, rows[0])
    present = [row for row in rows if row[column] is not None]
    present.sort(key=lambda row: (isinstance(row[column], str), row[column]), reverse=descending)
    return present + [row for row in rows if row[column] is None]
