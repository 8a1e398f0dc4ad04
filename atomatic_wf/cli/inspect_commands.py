"""Commands that only look. None of them creates the project."""

import argparse
from typing import TYPE_CHECKING

from atomatic_wf.api.project import Project
from atomatic_wf.cli.output import print_json, print_table, say, tell
from atomatic_wf.cli.table_command import show_table
from atomatic_wf.cli.views import show_flow, show_lineage, show_result
from atomatic_wf.errors import InputError
from atomatic_wf.results.stored import StoredFlow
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
    table = add("table", "search results, and show them as a table", show_table)
    table.add_argument("ids", metavar="ID", nargs="*", help="flows or jobs; with none, the whole project")
    table.add_argument(
        "--where",
        metavar="TEST",
        action="append",
        default=[],
        help="such as 'bulk_modulus_GPa>150', element=Cu or 'date>=2026-01-31'",
    )
    table.add_argument(
        "--columns", metavar="A,B", action="append", default=[], help="only these, in this order"
    )
    table.add_argument("--sort", metavar="COLUMN")
    table.add_argument("--descending", action="store_true")
    table.add_argument("-o", "--output", metavar="FILE", help="write .csv, .tsv, .json, .md or .tex")
    calculate = add("calculate", "do arithmetic with units over outputs and measured values", _calculate)
    calculate.add_argument(
        "expression", metavar="EXPRESSION", help="such as 'JOB.bulk_modulus_GPa / JOB.shear_modulus_GPa'"
    )
    calculate.add_argument("--unit", metavar="UNIT", help="such as kbar, kJ/mol or %%")
    add("verify", "check every checksum and link, and rebuild the index", _verify)


def _list(args: argparse.Namespace) -> int:
    if args.limit is not None and args.limit < 1:
        raise InputError("--limit must be 1 or more.")
    project = Project(args.project)
    limit = args.limit or (None if args.json else _LISTED)
    flows = project.stored.summaries(limit)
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
    found = Project(args.project).stored.get(args.id)
    if isinstance(found, StoredFlow):
        show_flow(found, args.json)
        return int(any(result.damage for result in found.results))
    if args.json:
        print_json(found.to_dict())
    else:
        show_result(found)
    return int(found.damage is not None)


def _calculate(args: argparse.Namespace) -> int:
    from atomatic_wf.results.operands import evaluate
    from atomatic_wf.workflow.expressions.operands import source_table

    evaluation = evaluate(args.expression, Project(args.project).stored.result, args.unit)
    if args.json:
        print_json(evaluation.to_dict())
        return 0
    say(evaluation.text)
    for line in source_table([operand.traced for operand in evaluation.operands]):
        tell(line)
    for warning in evaluation.warnings:
        tell(f"Warning: {warning}")
    return 0


def _log(args: argparse.Namespace) -> int:
    project = Project(args.project)
    identifier = resolve(project.stored.store, args.id)
    text = project.log(identifier)
    print_json({"id": identifier, "log": text}) if args.json else say(text.rstrip())
    return 0


def _lineage(args: argparse.Namespace) -> int:
    graph = Project(args.project).lineage(args.id)
    print_json(graph) if args.json else show_lineage(graph)
    return 0


def _verify(args: argparse.Namespace) -> int:
    from atomatic_wf.store.links import half_removed_text

    report = Project(args.project).verify()
    if args.json:
        print_json(report)
    else:
        for problem in report["problems"]:
            say(problem)
        for result in report["recalled"]:
            say(f"Job {result['job_id']}: {' '.join(result['warnings'])}")
        for flow_id in report["half_removed"]:
            say(half_removed_text(flow_id))
        verdict = "all sound" if report["ok"] else f"{len(report['problems'])} problems"
        say(f"Checked {report['flows']} flows and {report['jobs']} job records: {verdict}.")
        if report["recalled"]:
            say(f"{len(report['recalled'])} results of an earlier release may be wrong, as listed above.")
    return 0 if report["ok"] else 1
