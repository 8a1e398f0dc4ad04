"""The toolbox as LangChain tools, told what it needs to know of the conversation."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.types import interrupt

from atomatic_wf.agent.chat.replies import UNREADABLE
from atomatic_wf.agent.history import Turn, split_turns
from atomatic_wf.agent.toolbox.catalogue import (
    MALFORMED,
    TOOL_NAMES,
    call_tool,
    description_of,
    schema_of,
)
from atomatic_wf.agent.toolbox.file_access import paths_in
from atomatic_wf.agent.toolbox.reports import Refusal, Report, as_text
from atomatic_wf.agent.toolbox.tools import Toolbox
from atomatic_wf.errors import InputError

_APPENDED = ("ran", "sources")  # by code, so the model need not read them


def make_tools(toolbox: Toolbox) -> list[BaseTool]:
    """Return each tool of the toolbox as one that a LangGraph agent can call."""
    return [_make_tool(name, toolbox) for name in TOOL_NAMES]


def tool_message(report: Report, name: str, call_id: str | None) -> ToolMessage:
    """Return the message that shows a model the report, and keeps the whole of it for the answer."""
    status = "error" if "error" in report else "success"
    return ToolMessage(
        as_text(report, _APPENDED), artifact=report, name=name, tool_call_id=call_id, status=status
    )


def _make_tool(name: str, toolbox: Toolbox) -> BaseTool:
    def run(runtime: ToolRuntime, **arguments: Any) -> ToolMessage:
        if UNREADABLE in arguments:
            report = Report(error=MALFORMED, hint="Its arguments were not valid JSON. Call it again.")
        else:
            report = call_tool(_for_this_call(toolbox, name, arguments, runtime), name, arguments)
        return tool_message(report, name, runtime.tool_call_id)

    return StructuredTool(name=name, description=description_of(name), args_schema=schema_of(name), func=run)


def _for_this_call(toolbox: Toolbox, name: str, arguments: dict[str, Any], runtime: ToolRuntime) -> Toolbox:
    turns = split_turns(runtime.state["messages"])
    turn, options = turns[-1], runtime.config.get("configurable", {})
    thread_id = str(options["thread_id"]) if options.get("thread_id") else None
    toolbox = replace(
        toolbox,
        named_paths=paths_in(earlier.question.text for earlier in turns),
        origin={"thread_id": thread_id, "request": str(turn.question.text), "model": toolbox.settings.model},
        replay_scope=f"{thread_id}/{turn.question.id}",
        approve=_ask_for_approval,
    )
    if name in ("submit", "resume"):
        toolbox.other_core_hours = _other_core_hours(toolbox, turn, arguments)
    return toolbox


def _other_core_hours(toolbox: Toolbox, turn: Turn, arguments: dict[str, Any]) -> float:
    """Return the cost of the flows that this request has started, and of the calls beside this one."""
    started = {
        r["flow_id"]: r["core_hours"] for r in turn.reports if r.get("submitted") and "core_hours" in r
    }
    total = sum(started.values())
    for call in turn.replies[-1].tool_calls:
        if call["args"] == arguments or call["args"].get("dry_run") is True:
            continue
        with suppress(InputError):  # that call gets its own refusal
            if call["name"] == "submit":
                total += toolbox.plan(call["args"].get("document", {})).core_hours
            elif call["name"] == "resume":
                flow = toolbox.project.stored.flow(str(call["args"].get("id")))
                total += flow.record.info.get("core_hours", 0)
    return total


def _ask_for_approval(reason: str, plan: str) -> None:
    # Only True approves: "no" is a true value too.
    if interrupt({"reason": reason, "plan": plan}) is not True:
        raise Refusal("You did not approve this flow.", hint="The user said no. Do not submit it again.")
