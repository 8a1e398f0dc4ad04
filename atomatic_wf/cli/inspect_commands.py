"""Commands that only look. None of them creates the project."""

import argparse
from typing import Any

from atomatic_wf.api.project import Project
from atomatic_wf.cli.command import AddCommand
from atomatic_wf.cli.output import few, print_json, print_table, say, tell
from atomatic_wf.cli.views import show_flow, show_lineage, show_result, show_verification
from atomatic_wf.engine import FlowSummary
from atomatic_wf.errors import InputError
from atomatic_wf.results.stored import StoredFlow, results_of
from atomatic_wf.states.lookup import resolve

_LISTED = 50


def add_commands(add: AddCommand) -> None:
    """Add the commands list, show, log, lineage, calculate and verify."""
    listing = add("list", "list the flows, newest first", _list)
    listing.add_argument("--limit", type=int, metavar="N", help=f"default: {_LISTED}, or all with --json")
    for command in (
        add("show", "show a flow's results, or all of one job's", _show),
        add("log", "show the attempts, errors and program output of a flow or job", _log),
        add("lineage", "trace a result back to its files and its request", _lineage),
    ):
        command.add_argument("id", metavar="ID", help="six characters are enough, if unique")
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
        print_json([_summary_as_json(flow) for flow in flows])
    elif flows:
        header = ["flow", "submitted (UTC)", "state", "materials", "calculators", "name"]
        print_table(header, [_summary_as_row(flow) for flow in flows])
        if len(flows) == limit:
            tell(f"These are the newest {limit}; --limit shows more.")
    else:
        tell(f"There are no flows in {project.path}.")
    return 0


def _summary_as_json(flow: FlowSummary) -> dict[str, Any]:
    keys = ("name", "state", "created", "error", "materials", "calculators")
    return {"flow_id": flow.id} | {key: getattr(flow, key) for key in keys}


def _summary_as_row(flow: FlowSummary) -> list[str]:
    submitted = flow.created[:16].replace("T", " ")
    return [flow.id, submitted, flow.state, few(flow.materials, 3), few(flow.calculators, 3), flow.name]


def _show(args: argparse.Namespace) -> int:
    found = Project(args.project).stored.get(args.id)
    if isinstance(found, StoredFlow):
        show_flow(found, args.json)
    elif args.json:
        print_json(found.to_dict())
    else:
        show_result(found)
    return 1 if any(result.damage for result in results_of([found])) else 0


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
    if args.json:
        print_json({"id": identifier, "log": text})
    else:
        say(text.rstrip())
    return 0


def _lineage(args: argparse.Namespace) -> int:
    graph = Project(args.project).lineage(args.id)
    if args.json:
        print_json(graph)
    else:
        show_lineage(graph)
    return 0


def _verify(args: argparse.Namespace) -> int:
    report = Project(args.project).verify()
    if args.json:
        print_json(report)
    else:
        show_verification(report)
    return 0 if report["ok"] else 1
