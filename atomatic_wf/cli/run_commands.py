"""Commands that start, await and stop work."""

import argparse
from pathlib import Path
from typing import Any

from atomatic_wf.api.flows import Flow
from atomatic_wf.api.project import Project
from atomatic_wf.cli.command import AddCommand
from atomatic_wf.cli.export_commands import write_plots
from atomatic_wf.cli.output import print_json, say, tell
from atomatic_wf.cli.views import show_flow, show_plan
from atomatic_wf.errors import InputError
from atomatic_wf.paths import user_path
from atomatic_wf.workflow.registry import BUILT_IN


def add_commands(add: AddCommand) -> None:
    """Add the commands run, submit, wait, resume and cancel."""
    run = add("run", "build or read each material, relax it, do the task, and wait", _run)
    run.add_argument(
        "task", metavar="TASK", help=f"{', '.join(BUILT_IN)}, or a plug-in's (see `atomatic tasks`)"
    )
    run.add_argument("materials", metavar="MATERIAL", nargs="+", help="a file, a formula or a job ID")
    run.add_argument(
        "--calc", metavar="NAME", help="quick, emt, dft, mlip, or any other that `atomatic tasks` lists"
    )
    run.add_argument(
        "--set",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="such as relax.pressure_GPa=10 or calculator.protocol=fast; a [list] ranges over its values",
    )
    run.add_argument("--no-relax", action="store_true", help="take each material as it is given")
    run.add_argument("--plot", metavar="FILE", help="also write the plot")
    submit = add("submit", "start a workflow document; the work goes on after this command ends", _submit)
    submit.add_argument("file", metavar="FILE", help="YAML or JSON")
    for command in (run, submit):
        command.add_argument("--dry-run", action="store_true", help="show the steps, settings and cost only")
        command.add_argument("--no-cache", action="store_true", help="compute even what is already stored")
        command.add_argument("--executor", metavar="NAME", help="a Slurm profile from the configuration")

    wait = add("wait", "wait until a flow has stopped, and show it", _wait)
    wait.add_argument("--timeout", metavar="SECONDS", type=float, help="give up waiting after this long")
    resume = add("resume", "run what a flow still lacks", _resume)
    for command in (wait, resume, add("cancel", "stop a flow; finished jobs are kept", _cancel)):
        command.add_argument("id", metavar="ID", help="the flow, or one of its jobs")
    for command in (submit, resume):
        command.add_argument("--wait", action="store_true", help="wait for the results")


def _project(args: argparse.Namespace) -> Project:
    return Project(args.project, may_fork=True)


def _run(args: argparse.Namespace) -> int:
    from atomatic_wf.workflow.documents.shortcut import shortcut_document

    settings = dict(map(_setting, args.set))
    if len(settings) < len(args.set):
        raise InputError("One key is given to --set twice. Keep one, or range over a list: KEY=[1,2].")
    document = shortcut_document(args.task, args.materials, args.calc, settings, not args.no_relax)
    return _start(args, document, wait=True, plot=args.plot)


def _setting(text: str) -> tuple[str, Any]:
    from atomatic_wf.workflow.documents.loading import parse_text

    key, equals, value = text.partition("=")
    if not equals or not value.strip():
        raise InputError(f"--set {text[:60]}: write KEY=VALUE, as in relax.pressure_GPa=10.")
    try:
        return key.strip(), parse_text(value)
    except InputError as error:
        raise InputError(f"--set {key}: {error}") from None


def _submit(args: argparse.Namespace) -> int:
    return _start(args, args.file, args.wait)


def _start(args: argparse.Namespace, document: Any, wait: bool, plot: str | None = None) -> int:
    project = _project(args)
    plan = project.plan(document)
    if args.dry_run:
        if args.json:
            print_json(plan.to_dict())
        else:
            show_plan(plan)
        return 0
    notice = plan.cost_notice("cancel it and name the calculator quick (--calc quick)")
    if notice:
        tell(notice)
    flow = project.submit(plan, cache=not args.no_cache, executor=args.executor)
    if not wait:
        return _announce(flow, args)
    tell(f"Submitted flow {flow.id}")
    if plot:
        import matplotlib.figure  # noqa: F401  (loads while the flow runs)
    status = _await(flow, args)
    if plot and status == 0:
        tell(f"Wrote {', '.join(map(str, _plot(flow, plot)))}")
    return status


def _plot(flow: Flow, name: str) -> list[Path]:
    """Write one figure of all results if their task can overlay them, and else one for each."""
    from atomatic_wf.present.plots import can_overlay, plot_together

    if can_overlay([result for result in flow.stored.results if result.has_plot]):
        return plot_together([flow.stored], user_path(name), trends=False, warnings=False)
    return write_plots(flow, name)


def _announce(flow: Flow, args: argparse.Namespace) -> int:
    if args.json:
        print_json(flow.to_dict())
    else:
        say(flow.id)
        tell(f"Flow {flow.id} ({flow.name}) is {flow.state}. `atomatic wait {flow.id}` gives its results.")
    return 0


def _await(flow: Flow, args: argparse.Namespace, timeout: float | None = None) -> int:
    flow.wait(timeout, progress=True)
    state = show_flow(flow.stored, args.json)
    return 0 if state == "finished" else 1


def _wait(args: argparse.Namespace) -> int:
    return _await(_project(args).flow(args.id), args, args.timeout)


def _resume(args: argparse.Namespace) -> int:
    flow = _project(args).flow(args.id).resume()
    return _await(flow, args) if args.wait else _announce(flow, args)


def _cancel(args: argparse.Namespace) -> int:
    show_flow(_project(args).flow(args.id).cancel().stored, args.json)
    return 0
