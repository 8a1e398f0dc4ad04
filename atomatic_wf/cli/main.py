"""Parse the command line, run the command, and turn errors into messages and exit statuses."""

import argparse
import os
import sys
from typing import NoReturn

from atomatic_wf import __version__
from atomatic_wf.cli.command import Handler
from atomatic_wf.errors import AtomaticError, InputError


class _Parser(argparse.ArgumentParser):
    """A parser whose complaints are reported like any other bad input."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def main(argv: list[str] | None = None) -> int:
    """Run the command in `argv`, by default this process's own, and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    # Threads in BLAS gain nothing on our small matrices, cost start-up time, and rule out forking.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        parser = make_parser()
        args = parser.parse_args(argv)
        if "handler" not in args:
            parser.print_help()
            return 0
        return int(args.handler(args))
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        print(
            "\nStopped waiting. Submitted flows go on: see `atomatic list`, `wait` and `cancel`.",
            file=sys.stderr,
        )
        return 130
    except Exception as error:
        if "--debug" in argv:
            import traceback

            traceback.print_exc()
        return _report(error, as_json="--json" in argv)


def _report(error: Exception, as_json: bool) -> int:
    from atomatic_wf.cli.output import print_json, printable

    unexpected = f"{type(error).__name__}: {error} (--debug shows where)"
    message = str(error) if isinstance(error, AtomaticError) else unexpected
    print(f"Error: {printable(message)}", file=sys.stderr)
    if as_json:
        print_json({"error": message})
    return 2 if isinstance(error, InputError) else 1


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of the whole command line, in which each command sets its `handler`."""
    from atomatic_wf.cli import (
        agent_commands,
        export_commands,
        inspect_commands,
        report_command,
        run_commands,
        setup_commands,
        table_command,
    )

    parser = _Parser(prog="atomatic", description="Ask a computer about a material.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"atomatic {__version__}")
    _add_common_options(parser)
    parser.set_defaults(project=None, json=False, debug=False)
    commands = parser.add_subparsers(metavar="COMMAND")

    def add(name: str, help: str, handler: Handler) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=help, description=help, allow_abbrev=False)
        _add_common_options(command)
        command.set_defaults(handler=handler)
        return command

    for module in (
        agent_commands,
        run_commands,
        inspect_commands,
        table_command,
        export_commands,
        report_command,
        setup_commands,
    ):
        module.add_commands(add)
    return parser


def _add_common_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that work before and after the command's name, so neither place sets a default."""
    unset = argparse.SUPPRESS
    where = "the project folder (default: $ATOMATIC_PROJECT, else ./atomatic-project)"
    parser.add_argument("--project", metavar="DIR", default=unset, help=where)
    parser.add_argument("--json", action="store_true", default=unset, help="print one JSON value")
    parser.add_argument("--debug", action="store_true", default=unset, help="show tracebacks")
