"""`atomatic table`: the results of some flows, or a search of the whole project."""

import argparse
import re
from pathlib import Path

from atomatic_wf.api.project import Project
from atomatic_wf.cli.output import print_json, print_table, tell
from atomatic_wf.paths import user_path
from atomatic_wf.present.table_files import FOR_READERS, telling_columns, write_table
from atomatic_wf.quantities import format_value
from atomatic_wf.results.conditions import find_column
from atomatic_wf.results.rows import BASIC_COLUMNS, Row
from atomatic_wf.results.stored import results_of
from atomatic_wf.results.tables import aligned, select_rows, sort_rows, table_rows
from atomatic_wf.results.unlike_settings import PREFIX

_MOST_SEARCHED = 200  # rows on the screen


def show_table(args: argparse.Namespace) -> int:
    rows, shown = (_of_flows if args.ids else _of_project)(Project(args.project), args)
    names = [name for given in args.columns for name in given.split(",") if name.strip()]
    chosen = list(dict.fromkeys(find_column(name, rows[0]) for name in names)) if rows else []
    if args.output:
        for_readers = Path(args.output).suffix.lower() in FOR_READERS
        headline = [c for c in telling_columns(rows) if c in shown[0]] if for_readers and args.ids else None
        write_table(rows, user_path(args.output), chosen or headline)
        tell(f"Wrote {len(rows)} rows to {args.output}")
    if chosen:
        if "warnings" not in chosen and (count := sum(bool(row["warnings"]) for row in rows)):
            tell(f"Warning: {count} of these rows have warnings. The column `warnings` gives them.")
        rows = shown = [{column: row[column] for column in chosen} for row in rows]
    if args.json:
        print_json(rows)
    elif not rows:
        tell("No result meets the conditions." if args.where else "The project has no results yet.")
    elif not args.output:
        columns = chosen or [c for c in shown[0] if any(row[c] not in (None, "") for row in shown)]
        print_table(
            columns, [[None if row[c] is None else format_value(c, row[c]) for c in columns] for row in shown]
        )
        if len(shown) < len(rows):
            tell(f"These are {len(shown)} of {len(rows)}. --where narrows them, and -o FILE.csv writes all.")
    return 0


def _of_flows(project: Project, args: argparse.Namespace) -> tuple[list[Row], list[Row]]:
    """The rows, and what of them is shown on the screen."""
    results = results_of([project.stored.get(identifier) for identifier in args.ids])
    rows = sort_rows(select_rows(table_rows(results), args.where), args.sort, args.descending)
    kept = {row["job_id"] for row in rows}
    headline = table_rows([result for result in results if result.id in kept], headline_only=True)
    columns = (
        [c for c in headline[0] if c not in ("task", "cached", "flow", "flow_id", "date")] if rows else []
    )
    return rows, [{c: row[c] for c in row if c in columns or _is_asked(c, args)} for row in rows]


def _of_project(project: Project, args: argparse.Namespace) -> tuple[list[Row], list[Row]]:
    """Unlike tasks share few columns, so on the screen each headline is one cell."""
    from atomatic_wf.results.search import search

    found = {entry.row["job_id"]: entry for entry in search(project.stored.store, args.where)}
    rows = sort_rows(aligned([entry.row for entry in found.values()]), args.sort, args.descending)
    return rows, [
        {key: row[key] for key in ("job_id", "date", "task")}
        | {"material": found[row["job_id"]].material, "calculator": row["calculator"], "state": row["state"]}
        | {c: row[c] for c in row if c not in BASIC_COLUMNS and (_is_asked(c, args) or c.startswith(PREFIX))}
        | {"result": found[row["job_id"]].headline, "warnings": row["warnings"], "error": row["error"]}
        for row in rows[:_MOST_SEARCHED]
    ]


def _is_asked(column: str, args: argparse.Namespace) -> bool:
    names = [re.split("[<>=!]", test)[0] for test in args.where]
    return column != "task" and column.lower() in [name.strip().lower() for name in [*names, args.sort or ""]]
