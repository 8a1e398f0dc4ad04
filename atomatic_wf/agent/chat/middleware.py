"""What happens around every model call: the checks on its answer, and what it is shown."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from typing import Any

from deepagents.middleware.patch_tool_calls import PatchToolCallsMiddleware
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.messages.ai import add_usage
from langgraph.config import get_config

from atomatic_wf.agent.answers.additions import complete_answer
from atomatic_wf.agent.answers.number_guard import MARK, Evidence
from atomatic_wf.agent.chat.endpoint import explained_failures
from atomatic_wf.agent.chat.tools import tool_message
from atomatic_wf.agent.history import Turn, read_turns, split_turns
from atomatic_wf.agent.planners.english.reading import check_length
from atomatic_wf.agent.toolbox.tools import Toolbox
from atomatic_wf.api.flows import Flow
from atomatic_wf.errors import StoreError

Handler = Callable[[ModelRequest], ModelResponse]
REMEMBERED_TURNS = 12
PARSER_NOTICE = "No language model is configured, so the built-in parser read this request."


class AnswerGuard(AgentMiddleware):
    """A reply is checked, and redone once if need be, before the thread stores it or anyone sees it."""

    def __init__(self, toolbox: Toolbox, model_writes_answers: bool) -> None:
        self._toolbox = toolbox
        self._model_writes_answers = model_writes_answers

    def wrap_model_call(self, request: ModelRequest, handler: Handler) -> ModelResponse:
        turns = split_turns(request.messages)
        turn, settings = turns[-1], self._toolbox.settings
        check_length(turn.question.text)
        if turn.usage["model_calls"] >= settings.max_model_calls and self._model_writes_answers:
            text = f"The model gave no answer within {settings.max_model_calls} calls, so it was stopped."
            reply = AIMessage(text, response_metadata={"model_calls": 0})
        elif self._model_writes_answers:
            reply = self._checked_reply(request, handler, turns)
        else:
            with explained_failures(settings, turn.flow_ids):
                reply = _reply(handler(request))
        if not reply.tool_calls:
            answer = complete_answer(reply.text, turn)
            reply.content = answer if settings.model else f"{answer}\n{PARSER_NOTICE}"
        return ModelResponse([reply])

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        loop = asyncio.get_running_loop()

        async def call(inner: ModelRequest) -> ModelResponse:
            return await handler(inner)

        # The checks read the project, which must not block a server's event loop.
        return await asyncio.to_thread(
            self.wrap_model_call,
            request,
            lambda inner: asyncio.run_coroutine_threadsafe(call(inner), loop).result(),
        )

    def _checked_reply(self, request: ModelRequest, handler: Handler, turns: list[Turn]) -> AIMessage:
        evidence = Evidence.of(turns, read_turns(turns, self._toolbox))
        recent: list[Any] = [
            message for turn in turns[-REMEMBERED_TURNS:] for message in (turn.question, *turn.messages)
        ]
        with explained_failures(self._toolbox.settings, turns[-1].flow_ids):
            reply = _reply(handler(request.override(messages=recent)))
            if complaint := _complaint(reply, evidence):
                retry: list[Any] = [*recent, AIMessage(reply.text or "(no answer)"), HumanMessage(complaint)]
                first, reply = reply, _reply(handler(request.override(messages=retry)))
                reply.usage_metadata = add_usage(first.usage_metadata, reply.usage_metadata)
                reply.response_metadata["model_calls"] = 2
        # A stored call without a result would make the endpoint refuse the rest of the thread.
        reply.invalid_tool_calls = []
        reply.additional_kwargs.pop("tool_calls", None)
        text, untraced = evidence.check(str(reply.text))
        if untraced:
            text += f"\nWhat is marked {MARK} comes from no job and not from your request. Do not rely on it."
        reply.content = text if text.strip() or reply.tool_calls else "The model gave no usable answer."
        return reply


def _reply(response: ModelResponse) -> AIMessage:
    return next(message for message in response.result if isinstance(message, AIMessage))


def _complaint(reply: AIMessage, evidence: Evidence) -> str | None:
    if reply.tool_calls:
        return None
    if reply.invalid_tool_calls:
        return "The arguments of your tool call were not valid JSON. Call it again."
    if not reply.text.strip():
        return "Your reply was empty. Call a tool, or answer."
    if untraced := evidence.check(reply.text).untraced:
        return (
            f"No tool result gives these, for that quantity and material: {', '.join(untraced[:10])}. "
            "Answer again with only numbers from tool results, in their units, each with its job ID."
        )
    return None


class RecoverSubmissions(PatchToolCallsMiddleware):
    """After a kill, tells the model of a flow that was submitted but never reported, lest it repeat it."""

    name = "PatchToolCallsMiddleware"

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox

    def before_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        update = super().before_agent(state, runtime)
        if update is None:
            return None
        thread_id = str(get_config().get("configurable", {}).get("thread_id"))
        reported = {flow_id for turn in split_turns(state["messages"]) for flow_id in turn.flow_ids}
        lost = [flow for flow in self._flows_of(thread_id) if flow.id not in reported]
        stored = {message.id for message in state["messages"]}
        messages = update["messages"]
        for index, message in reversed(list(enumerate(messages))):
            if (
                lost
                and isinstance(message, ToolMessage)
                and message.name == "submit"
                and message.id not in stored
            ):
                flow = lost.pop(0)
                report = {"flow_id": flow.id, "state": flow.state, "submitted": True}
                messages[index] = tool_message(report, "submit", message.tool_call_id)
        return update

    def _flows_of(self, thread_id: str) -> Iterator[Flow]:
        for flow in self._toolbox.project.flows(limit=200):
            with suppress(StoreError):
                if flow.origin.get("thread_id") == thread_id:
                    yield flow


class Disabled(AgentMiddleware):
    """Takes the place of the deepagents middleware with this name, without a process-wide profile."""

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def name(self) -> str:
        return self._name
