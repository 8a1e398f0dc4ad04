"""The command that writes a report."""

import argparse

from atomatic_wf.api.project import Project
from atomatic_wf.cli.command import AddCommand
from atomatic_wf.cli.export_commands import print_files


def add_commands(add: AddCommand) -> None:
    """Add the command report."""
    report = add("report", "write one HTML page with results, plots, provenance and methods", _report)
    report.add_argument("ids", metavar="ID", nargs="+", help="flows or jobs")
    report.add_argument("-o", "--output", metavar="FILE", default="report.html", help="default: report.html")


def _report(args: argparse.Namespace) -> int:
    from atomatic_wf.report import write_report

    project = Project(args.project)
    return print_files([write_report([project.get(name) for name in args.ids], args.output)], args.json)
