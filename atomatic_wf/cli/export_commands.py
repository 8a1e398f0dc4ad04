"""Commands that take things out of a project, or read an archive into it."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from atomatic_wf.api.flows import Flow, Result
from atomatic_wf.api.project import Project
from atomatic_wf.cli.command import AddCommand
from atomatic_wf.cli.output import print_json, say, tell
from atomatic_wf.errors import InputError
from atomatic_wf.paths import user_path

if TYPE_CHECKING:
    from atomatic_wf.present.columns.plot import ColumnPlotFiles


def add_commands(add: AddCommand) -> None:
    """Add the commands plot, export, files, remove and import."""
    plot = add("plot", "plot a job or each of a flow's results; or several together", _plot)
    plot.add_argument("ids", metavar="ID", nargs="+", help="several are drawn together")
    plot.add_argument("--together", action="store_true", help="draw one flow's results together too")
    plot.add_argument("--trends", action="store_true", help="draw headline numbers across the results")
    plot.add_argument("--convergence", action="store_true", help="draw how one job's headline converged")
    plot.add_argument("--x", metavar="COLUMN", help="draw columns against this one, in one figure")
    plot.add_argument("--y", metavar="A,B", action="append", help="those columns; STEP.KEY picks a step")
    plot.add_argument("--fit", choices=["linear", "arrhenius"], help="fit each series of them")
    plot.add_argument("--warnings", action="store_true", help="write the results' warnings under the axes")
    plot.add_argument(
        "-o", "--output", metavar="FILE", help=".png, .svg or .pdf (default: in the project's plots/)"
    )
    export = add("export", "write structures, a table, a curve, a document or an archive", _export)
    export.add_argument("ids", metavar="ID", nargs="+")
    kinds = ".cif, POSCAR, .vasp, .xyz, .traj; .csv, .tsv, .json, .md, .tex; .yaml; .h5"
    export.add_argument("-o", "--output", metavar="FILE", required=True, help=kinds)
    name_or_first: dict[str, Any] = {"metavar": "NAME", "nargs": "?", "const": True, "default": False}
    export.add_argument("--curve", help="such as points, bands, dos or thermal", **name_or_first)
    export.add_argument("--cell", help="a slab or defect cell", **name_or_first)
    export.add_argument(
        "--summary", action="store_true", help="a row for each number, beside the measured one"
    )
    files = add("files", "write the raw inputs and outputs of the calculations behind a result", _files)
    files.add_argument("id", metavar="ID")
    files.add_argument("-o", "--output", metavar="FOLDER", required=True)
    remove = add("remove", "delete flows for good, unless another flow needs them", _remove)
    remove.add_argument("ids", metavar="FLOW", nargs="+")
    remove.add_argument("--yes", action="store_true", help="do not ask")
    add("import", "read an archive into this project", _import).add_argument("file", metavar="FILE")


def write_plots(found: Flow | Result, output: str | None, warnings: bool = False) -> list[Path]:
    """Write each result's own plot. The first takes the given name, and the others add task and job to it."""
    results = [result for result in found.results if result.has_plot] if isinstance(found, Flow) else [found]
    if not results:
        raise InputError(f"Flow {found.id} is {found.state}, and has no finished result with a plot.")
    written: list[Path] = []
    for result in results:
        path = user_path(output) if output else None
        if path and written:
            path = path.with_stem(f"{path.stem}-{result.task}-{result.id}")
        written.append(result.plot(path, warnings=warnings))
    return written


def print_files(paths: list[Path], as_json: bool, warnings: list[str] | None = None) -> int:
    """Print the paths that a command wrote and its warnings, and return the exit status 0."""
    for warning in warnings or []:
        tell(f"Warning: {warning}")
    if as_json:
        print_json({"files": [str(path) for path in paths], "warnings": warnings or []})
    else:
        say("\n".join(map(str, paths)))
    return 0


def _plot(args: argparse.Namespace) -> int:
    from atomatic_wf.present.plots import warnings_for_figures

    if args.x or args.y or args.fit:
        return _plot_columns(args)
    project = Project(args.project)
    everything = [project.get(identifier) for identifier in args.ids]
    found = everything[0]
    if args.convergence:
        return print_files([_plot_convergence(everything, args.output)], args.json)
    has_own = isinstance(found, Result) or any(result.has_plot for result in found.results)
    if has_own and not (args.ids[1:] or args.together or args.trends):
        paths = write_plots(found, args.output, args.warnings)
    else:
        paths = project.plot(args.ids, args.output, trends=args.trends, warnings=args.warnings)
    return print_files(paths, args.json, warnings_for_figures([item.stored for item in everything]))


def _plot_convergence(found: list[Flow | Result], output: str | None) -> Path:
    from atomatic_wf.present.uncertainties import plot_convergence

    if len(found) > 1 or not isinstance(found[0], Result):
        raise InputError("--convergence takes one job's ID. `atomatic report` draws those of a flow.")
    return plot_convergence(found[0].stored, user_path(output) if output else None)


def _plot_columns(args: argparse.Namespace) -> int:
    options = {"trends": args.trends, "warnings": args.warnings, "x": args.x, "y": args.y, "fit": args.fit}
    files = cast("ColumnPlotFiles", Project(args.project).plot(args.ids, args.output, **options))
    for warning in files.warnings:
        tell(f"Warning: {warning}")
    if args.json:
        numbers = {"fits": files.fits, "series": files.series}
        print_json({"files": [str(files[0])], "warnings": files.warnings} | numbers)
    else:
        say("\n".join([*(fit["text"] for fit in files.fits), str(files[0])]))
    return 0


def _export(args: argparse.Namespace) -> int:
    warnings = Project(args.project).export(
        args.ids, args.output, curve=args.curve, cell=args.cell, summary=args.summary
    )
    return print_files([user_path(args.output)], args.json, warnings)


def _files(args: argparse.Namespace) -> int:
    paths = Project(args.project).files(args.id, args.output)
    if args.json:
        return print_files(paths, as_json=True)
    say("\n".join(dict.fromkeys(str(path.parent) for path in paths)))
    return 0


def _remove(args: argparse.Namespace) -> int:
    project = Project(args.project)
    if not args.yes:
        planned = project.remove(args.ids, dry_run=True)
        question = f"This deletes {_amount(planned)} for good: {', '.join(planned['flow_ids'])}."
        if args.json or not sys.stdin.isatty():
            raise InputError(f"{question} Add --yes to do it.")
        tell(f"{question} Go ahead? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InputError("Nothing was removed.")
    removed = project.remove(args.ids)
    if args.json:
        print_json(removed)
    else:
        say(f"Removed {_amount(removed)}.")
    return 0


def _amount(removal: dict[str, Any]) -> str:
    count = len(removal["flow_ids"])
    flows = "1 flow" if count == 1 else f"{count} flows"
    return f"{flows} ({removal['bytes'] / 1e6:.1f} MB)"


def _import(args: argparse.Namespace) -> int:
    flows = Project(args.project).import_archive(args.file)
    if args.json:
        print_json([flow.to_dict() for flow in flows])
    else:
        say("\n".join(f"{flow.id}  {flow.state}  {flow.name}" for flow in flows))
    return 0
