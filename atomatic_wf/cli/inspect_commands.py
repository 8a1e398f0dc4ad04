"""Commands that only look. None of them creates the project."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atomatic_wf.api.flows import Flow
from atomatic_wf.api.project import Project
from atomatic_wf.api.quantities import format_value
from atomatic_wf.cli.output import print_json, print_table, say, tell
from atomatic_wf.cli.views import show_flow, show_lineage, show_result
from atomatic_wf.errors import InputError
from atomatic_wf.states.lookup import resolve

if TYPE_CHECKING:
    from atomatic_wf.cli.main import AddCommand

_LISTED = 50


def add_commands(add: "AddCommand") -> None:
    listing = add("list", "list the flows, newest first", _list)
    listing.add_argument("--limit", type=int, metavar="N", help=f"default: {_LISTED}, or all with --json")
    for command in (
        add("show", "show a flow's results, or all of one job's", _show),
        add("log", "show the attempts, errors and program output of a flow or job", _log),
        add("lineage", "trace a result back to its files and its request", _lineage),
    ):
        command.add_argument("id", metavar="ID", help="six characters are enough, if unique")
    table = add("table", "show results as a table, filtered and sorted", _table)
    table.add_argument("ids", metavar="ID", nargs="+", help="flows or jobs")
    table.add_argument(
        "--where", metavar="TEST", action="append", default=[], help="such as 'bulk_modulus_GPa>150'"
    )
    table.add_argument("--sort", metavar="COLUMN")
    table.add_argument("--descending", action="store_true")
    table.add_argument("-o", "--output", metavar="FILE", help="write .csv, .tsv or .json")
    add("verify", "check every checksum and link, and rebuild the index", _verify)


def _list(args: argparse.Namespace) -> int:
    if args.limit is not None and args.limit < 1:
        raise InputError("--limit must be 1 or more.")
    project = Project(args.project)
    limit = args.limit or (None if args.json else _LISTED)
    flows = project._summaries(limit)
    if args.json:
        keys = ("name", "state", "created", "error", "materials", "calculators")
        print_json([{"flow_id": flow.id} | {key: getattr(flow, key) for key in keys} for flow in flows])
    elif flows:
        rows = [
            [f.id, f.created[:16].replace("T", " "), f.state, _few(f.materials), _few(f.calculators), f.name]
            for f in flows
        ]
        print_table(["flow", "submitted (UTC)", "state", "materials", "calculators", "name"], rows)
        if len(flows) == limit:
            tell(f"These are the newest {limit}; --limit shows more.")
    else:
        tell(f"There are no flows in {project.path}.")
    return 0


def _few(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")


def _show(args: argparse.Namespace) -> int:
    found = Project(args.project).get(args.id)
    if isinstance(found, Flow):
        show_flow(found, args.json)
        return int(any(result._damage for result in found.results))
    print_json(found.to_dict()) if args.json else show_result(found)
    return int(found._damage is not None)


def _log(args: argparse.Namespace) -> int:
    project = Project(args.project)
    identifier = resolve(project._store, args.id)
    text = project.log(identifier)
    print_json({"id": identifier, "log": text}) if args.json else say(text.rstrip())
    return 0


def _lineage(args: argparse.Namespace) -> int:
    graph = Project(args.project).lineage(args.id)
    print_json(graph) if args.json else show_lineage(graph)
    return 0


def _table(args: argparse.Namespace) -> int:
    from atomatic_wf.api.exports import results_of
    from atomatic_wf.api.tables import select_rows, table_rows, write_table

    project = Project(args.project)
    results = results_of([project.get(identifier) for identifier in args.ids])
    rows = select_rows(table_rows(results), args.where, args.sort, args.descending)
    if args.output:
        try:
            write_table(rows, Path(args.output))
        except OSError as error:
            raise InputError(f"{args.output} cannot be written: {error.strerror}.") from error
        tell(f"Wrote {len(rows)} rows to {args.output}")
    if args.json:
        print_json(rows)
    elif not rows:
        tell("No result meets the conditions.")
    elif not args.output:
        kept = {row["job_id"] for row in rows}
        headline = table_rows([result for result in results if result.id in kept], headline_only=True)
        asked = " ".join([*args.where, args.sort or ""]).lower()
        _print_rows(rows, [c for c in rows[0] if c in headline[0] or (c.lower() in asked and len(c) > 4)])
    return 0


def _print_rows(rows: list[dict[str, Any]], columns: list[str]) -> None:
    hidden = ("task", "cached", "flow", "flow_id")
    columns = [
        column for column in columns if column not in hidden and any(row[column] is not None for row in rows)
    ]
    cells = [[None if row[c] is None else format_value(c, row[c]) for c in columns] for row in rows]
    print_table(columns, cells)


def _verify(args: argparse.Namespace) -> int:
    report = Project(args.project).verify()
    if args.json:
        print_json(report)
    else:
        for problem in report["problems"]:
            say(problem)
        verdict = "all sound" if report["ok"] else f"{len(report['problems'])} problems"
        say(f"Checked {report['flows']} flows and {report['jobs']} job records: {verdict}.")
    return 0 if report["ok"] else 1
