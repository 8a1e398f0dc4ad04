"""The agent's commands: ask, chat, threads and mcp."""

import signal
import sys
from argparse import Namespace
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from atomatic_wf.api.project import Project
from atomatic_wf.cli.command import AddCommand
from atomatic_wf.cli.output import print_json, print_table, say, tell
from atomatic_wf.errors import AtomaticError, InputError

if TYPE_CHECKING:
    from atomatic_wf.agent.chat.conversation import Conversation, Ending
    from atomatic_wf.agent.toolbox.tools import Toolbox

_MCP_WAIT_S = 50  # clients commonly give up on a call after a minute
_YES = "approve costly flows, and those bound for a cluster, without asking"


def add_commands(add: AddCommand) -> None:
    """Add the commands ask, chat, threads and mcp."""
    ask_parser = add("ask", "ask the agent about a material, in plain words", _ask)
    ask_parser.add_argument("request", nargs="+", metavar="REQUEST")
    ask_parser.add_argument("--dry-run", action="store_true", help="show the plans and their cost only")
    for parser in (ask_parser, add("chat", "talk with the agent; it remembers the thread", _chat)):
        parser.add_argument("--model", help="default: $ATOMATIC_MODEL, else the built-in parser")
        parser.add_argument(
            "--mode", choices=["tools", "plan"], help="plan suits a model that cannot call tools"
        )
        parser.add_argument("--thread", metavar="ID", help="continue this thread, or start one of this name")
        parser.add_argument(
            "--wait", action="store_true", help="wait for submitted flows, however long they take"
        )
        parser.add_argument("--yes", action="store_true", help=_YES)
        parser.add_argument("--executor", metavar="NAME", help="run on this cluster profile")
    threads_parser = add("threads", "list the agent's threads, or read one", _threads)
    threads_parser.add_argument("thread", nargs="?", metavar="ID")
    mcp_parser = add("mcp", "serve the agent's tools to another harness, over stdio", _mcp)
    mcp_parser.add_argument("--yes", action="store_true", help=_YES)


def _ask(args: Namespace) -> int:
    conversation = _conversation(args)
    outcome = conversation.ask(" ".join(args.request), partial(_approve, args, conversation))
    if args.json:
        print_json(_as_json(conversation, outcome))
    else:
        was_refused = outcome.exit_status == 2
        show = tell if was_refused else say
        show(outcome.answer["text"])
        tell(f"Follow up with --thread {conversation.thread_id}")
    return outcome.exit_status


def _chat(args: Namespace) -> int:
    conversation = _conversation(args)
    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  (gives input() editing and history)
    tell(f"Thread {conversation.thread_id}. Ctrl-D or 'exit' ends it; Ctrl-C stops waiting, not the flow.")
    turns: list[dict[str, Any]] = []
    while (request := _next_request(args)) not in (None, "exit", "quit"):
        if not request:
            continue
        conversation.toolbox.stop.clear()
        try:
            outcome = conversation.ask(request, partial(_approve, args, conversation))
        except KeyboardInterrupt:
            tell("\nStopped. Submitted flows go on; say 'continue' to wait again.")
        except AtomaticError as error:
            tell(str(error))
            turns.append({"error": str(error)})
        else:
            show = tell if args.json else say
            show(f"{outcome.answer['text']}\n")
            sys.stdout.flush()
            if args.json:
                turns.append(_as_json(conversation, outcome))
    if args.json:
        print_json(turns)
    return 0


def _threads(args: Namespace) -> int:
    from atomatic_wf.agent.chat.transcripts import list_threads, read_thread

    project = Project(args.project)
    found = read_thread(project, args.thread) if args.thread else list_threads(project)
    if args.json:
        print_json(found)
    elif isinstance(found, dict):
        for turn in found["turns"]:
            say("\n".join([f"> {turn['request']}", *turn["steps"], turn["answer"] or "(not finished)", ""]))
    elif found:
        rows = [[row["thread_id"], row["updated"][:16], row["n_turns"], row["request"][:80]] for row in found]
        print_table(["thread", "updated (UTC)", "turns", "first request"], rows)
    else:
        tell("The project has no threads yet.")
    return 0


def _mcp(args: Namespace) -> int:
    from atomatic_wf.agent.toolbox.mcp_server import serve

    toolbox = _toolbox(args)
    toolbox.settings.wait_s = min(toolbox.settings.wait_s, _MCP_WAIT_S)
    if args.yes:
        toolbox.approve = lambda reason, plan: None
    serve(toolbox)
    return 0


def _toolbox(args: Namespace) -> "Toolbox":
    from atomatic_wf.agent.settings import load_settings
    from atomatic_wf.agent.toolbox.tools import Toolbox

    settings = load_settings(getattr(args, "model", None), getattr(args, "mode", None))
    return Toolbox(Project(args.project), settings)


def _conversation(args: Namespace) -> "Conversation":
    from atomatic_wf.agent.chat.conversation import Conversation

    toolbox = _toolbox(args)
    toolbox.must_wait = args.wait
    toolbox.executor = args.executor
    toolbox.progress = tell
    toolbox.dry_run = getattr(args, "dry_run", False)

    def stop_waiting(*_: object) -> None:
        toolbox.stop.set()
        raise KeyboardInterrupt

    with suppress(ValueError):  # only the main thread may handle signals
        signal.signal(signal.SIGINT, stop_waiting)
    return Conversation(toolbox, args.thread)


def _approve(args: Namespace, conversation: "Conversation", reason: str, plan: str) -> bool:
    if not args.yes and not sys.stdin.isatty():
        raise InputError(
            f"{reason}\n{plan}\nIt was not submitted. To approve it: "
            f"atomatic ask continue --yes --thread {conversation.thread_id}"
        )
    tell(f"{reason}\n{plan}")
    if args.yes:
        return True
    print("Submit it? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _next_request(args: Namespace) -> str | None:
    try:
        return input("> " if sys.stdin.isatty() and not args.json else "").strip()
    except (EOFError, KeyboardInterrupt):
        return None


def _as_json(conversation: "Conversation", outcome: "Ending") -> dict[str, Any]:
    toolbox, answer = conversation.toolbox, outcome.answer
    printed = {
        "thread_id": conversation.thread_id,
        "model": toolbox.settings.model,
        "answer": answer["text"],
        "sources": answer["sources"],
        "untraced": answer["untraced"],
        "flows": [toolbox.project.flow(flow_id).to_dict() for flow_id in outcome.turn.flow_ids],
        "files": outcome.turn.files,
        "usage": outcome.turn.usage,
    }
    if toolbox.dry_run:
        printed["plans"] = [plan.to_dict() for plan in toolbox.dry_plans]
    if answer["status"]:
        printed["error"] = answer["text"]
    return printed
