"""The toolbox as LangChain tools, with the guards that need the conversation."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, create_schema_from_function
from langgraph.types import interrupt

from atomatic_wf.agent.chat.request_guard import RequestGuard, check_retry, check_subject
from atomatic_wf.agent.history import Turn, read_turns, split_turns
from atomatic_wf.agent.planners.english.request import Reading, in_context
from atomatic_wf.agent.toolbox.reports import Report, as_text, clip
from atomatic_wf.agent.toolbox.tools import TOOL_NAMES, Toolbox, parse_document
from atomatic_wf.errors import AtomaticError, InputError

if TYPE_CHECKING:
    from atomatic_wf.documents.planned import Plan

_MAX_ERROR = 1500


def make_tools(toolbox: Toolbox) -> list[BaseTool]:
    return [_make_tool(name, toolbox) for name in TOOL_NAMES]


def tool_message(report: Report, name: str, call_id: str | None) -> ToolMessage:
    status = "error" if "error" in report else "success"
    return ToolMessage(as_text(report), artifact=report, name=name, tool_call_id=call_id, status=status)


def _make_tool(name: str, toolbox: Toolbox) -> BaseTool:
    def run(runtime: ToolRuntime, **arguments: Any) -> ToolMessage:
        try:
            report = getattr(_for_this_call(toolbox, name, runtime), name)(**arguments)
        except (AtomaticError, OSError) as error:
            report = {"error": clip(str(error), _MAX_ERROR)}
        return tool_message(report, name, runtime.tool_call_id)

    method = getattr(toolbox, name)
    schema = create_schema_from_function(name, method)
    return StructuredTool(
        name=name, description=" ".join(method.__doc__.split()), args_schema=schema, func=run
    )


def _for_this_call(toolbox: Toolbox, name: str, runtime: ToolRuntime) -> Toolbox:
    turns = split_turns(runtime.state["messages"])
    turn = turns[-1]
    requests = read_turns(turns, toolbox)
    options = runtime.config.get("configurable", {})
    thread_id = str(options["thread_id"]) if options.get("thread_id") else None
    toolbox = replace(
        toolbox,
        named_files=[file for request in requests for file in request.files],
        named_outputs=[file for request in requests for file in request.outputs],
        origin={"thread_id": thread_id, "request": str(turn.question.text), "model": toolbox.settings.model},
        replay_scope=f"{thread_id}/{turn.question.id}",
        approve=_ask_for_approval,
    )
    if name == "submit":
        check_subject(in_context(requests))
        toolbox.check = partial(_check_submission, toolbox, turn, requests)
    return toolbox


def _check_submission(
    toolbox: Toolbox,
    turn: Turn,
    requests: list[Reading],
    document: dict[str, Any],
    plan: "Plan",
    executor: str | None,
) -> None:
    request = in_context(requests)
    refused: list[dict[str, Any]] = []
    others: list[tuple[dict[str, Any], Plan]] = []
    for call in turn.submissions:
        try:
            other = parse_document(call["args"].get("document", {}))
            if "error" in (turn.report_of(call) or {}):
                refused.append(other)
            elif other != document:
                others.append((other, toolbox.plan(other)))
        except InputError:
            continue  # that call gets its own refusal
    check_retry(request, refused, {"documents": [document, *(other for other, _ in others)]})
    RequestGuard(request, toolbox, requests[:-1]).check([(document, plan), *others], executor)
    toolbox.other_core_hours = sum(other_plan.core_hours for _, other_plan in others)


def _ask_for_approval(reason: str, plan: str) -> None:
    # Only True approves: "no" is a true value too.
    if interrupt({"reason": reason, "plan": plan}) is not True:
        raise InputError("The user did not approve this flow. Do not submit it again.")
