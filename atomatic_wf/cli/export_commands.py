"""Commands that write files, or read an archive."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from atomatic_wf.api.flows import Flow
from atomatic_wf.api.project import Project
from atomatic_wf.api.results import Result
from atomatic_wf.cli.output import print_json, say, tell
from atomatic_wf.errors import InputError

if TYPE_CHECKING:
    from atomatic_wf.cli.main import AddCommand


def add_commands(add: "AddCommand") -> None:
    plot = add("plot", "plot a job, or each of a flow's results that has a plot", _plot)
    plot.add_argument("id", metavar="ID")
    plot.add_argument(
        "-o", "--output", metavar="FILE", help=".png, .svg or .pdf (default: in the project's plots/)"
    )
    export = add("export", "write structures, a table, a document or an archive", _export)
    export.add_argument("ids", metavar="ID", nargs="+")
    kinds = ".cif, POSCAR, .vasp, .xyz, .traj; .csv, .tsv, .json; .yaml; .h5"
    export.add_argument("-o", "--output", metavar="FILE", required=True, help=kinds)
    add("import", "read an archive into this project", _import).add_argument("file", metavar="FILE")


def write_plots(found: Flow | Result, output: str | None) -> list[Path]:
    """Of several plots the first takes the given name, and the others add their step and job ID to it."""
    results = [result for result in found.results if result.has_plot] if isinstance(found, Flow) else [found]
    if not results:
        raise InputError(f"Flow {found.id} is {found.state}, and has no finished result with a plot.")
    if output is None:
        return [result.plot() for result in results]
    path = Path(output)
    return [
        result.plot(
            path if result is results[0] else path.with_stem(f"{path.stem}-{result.task}-{result.id}")
        )
        for result in results
    ]


def print_files(paths: list[Path], as_json: bool, warnings: list[str] | None = None) -> int:
    for warning in warnings or []:
        tell(f"Warning: {warning}")
    if as_json:
        print_json({"files": [str(path) for path in paths], "warnings": warnings or []})
    else:
        say("\n".join(map(str, paths)))
    return 0


def _plot(args: argparse.Namespace) -> int:
    return print_files(write_plots(Project(args.project).get(args.id), args.output), args.json)


def _export(args: argparse.Namespace) -> int:
    warnings = Project(args.project).export(args.ids, args.output)
    return print_files([Path(args.output)], args.json, warnings)


def _import(args: argparse.Namespace) -> int:
    flows = Project(args.project).import_archive(args.file)
    if args.json:
        print_json([flow.to_dict() for flow in flows])
    else:
        say("\n".join(f"{flow.id}  {flow.state}  {flow.name}" for flow in flows))
    return 0
