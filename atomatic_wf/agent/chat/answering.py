"""What happens around every model call: what the model is shown, and what becomes of its reply."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.messages.ai import add_usage
from typing_extensions import override

from atomatic_wf.agent.answers.answer import Answer, models_answer, planners_answer
from atomatic_wf.agent.answers.filling import Filled, fill
from atomatic_wf.agent.answers.second_tries import mended_in
from atomatic_wf.agent.chat import replies
from atomatic_wf.agent.chat.endpoint import (
    explained_failures,
    give_up_reasoning,
    is_overflow,
    options_for_each_call,
    switch_to_responses,
)
from atomatic_wf.agent.chat.window import WRITTEN, size_of, window
from atomatic_wf.agent.history import Turn, check_length, split_turns
from atomatic_wf.agent.toolbox.tools import Toolbox

_Handler = Callable[[ModelRequest], ModelResponse]
ANSWER = "answer"  # in the last reply's metadata: an Answer without its text
PARSER_NOTICE = "No language model is configured, so the built-in parser read this request."


class Answering(AgentMiddleware):
    """A reply is filled in and completed before the thread stores it or anyone sees it."""

    def __init__(self, toolbox: Toolbox, model_writes_answers: bool) -> None:
        self._toolbox = toolbox
        self._model_writes_answers = model_writes_answers

    @override
    def wrap_model_call(self, request: ModelRequest, handler: _Handler) -> ModelResponse:
        turns = split_turns(request.messages)
        check_length(turns[-1].question.text)
        reply = self._models_reply if self._model_writes_answers else self._planners_reply
        return ModelResponse([reply(request, handler, turns)])

    @override
    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        loop = asyncio.get_running_loop()

        async def call(inner: ModelRequest) -> ModelResponse:
            return await handler(inner)

        # Filling in reads the project, which must not block a server's event loop.
        return await asyncio.to_thread(
            self.wrap_model_call,
            request,
            lambda inner: asyncio.run_coroutine_threadsafe(call(inner), loop).result(),
        )

    def _planners_reply(self, request: ModelRequest, handler: _Handler, turns: list[Turn]) -> AIMessage:
        """Let the parser or plan mode take its next step, and complete the answer that it writes."""
        settings = self._toolbox.settings
        with explained_failures(settings, turns[-1].flow_ids):
            reply = _reply_in(handler(request))
        if reply.tool_calls:
            return reply
        mended = mended_in(turns[-1], self._toolbox.project)
        answer = planners_answer(reply.text, reply.response_metadata.pop("sources"), turns[-1], mended)
        if not settings.model:
            answer["text"] += f"\n{PARSER_NOTICE}"
        return _answered(reply, answer)

    def _models_reply(self, request: ModelRequest, handler: _Handler, turns: list[Turn]) -> AIMessage:
        """Return the model's calls of tools, or its completed answer. A bad reply gets one more try."""
        toolbox, most_calls = self._toolbox, self._toolbox.settings.max_model_calls
        if turns[-1].usage["model_calls"] >= most_calls:
            fault = f"The model gave no answer within {most_calls} calls, so it was stopped."
            stopped = AIMessage(fault, response_metadata={"model_calls": 0})
            return _answered(stopped, models_answer(Filled(), turns, toolbox, fault))
        reply = self._ask(request, handler, turns, [])
        filled = self._filled(reply)
        complaint = _complaint(reply, filled)
        if complaint:
            first_usage = reply.usage_metadata
            retry = [AIMessage(replies.visible_text(reply) or "(no answer)"), HumanMessage(complaint)]
            reply = self._ask(request, handler, turns, retry)
            reply.usage_metadata = add_usage(first_usage, reply.usage_metadata)
            reply.response_metadata["model_calls"] = 2
            filled = self._filled(reply)
        fault = ""
        if replies.is_cut_off(reply):
            fault = "The model's reply was cut off at its limit. extra_body under [agent] can raise that."
        elif reply.tool_calls:
            return reply
        elif not filled.text:
            fault = "The model gave no usable answer."
        if fault:
            reply = replies.without_calls(reply)
        return _answered(reply, models_answer(filled, turns, toolbox, fault))

    def _filled(self, reply: AIMessage) -> Filled:
        text = replies.visible_text(reply)
        if replies.is_cut_off(reply):
            return fill(text and replies.whole_part(text), self._toolbox.project)
        return Filled() if reply.tool_calls else fill(text, self._toolbox.project)

    def _ask(self, request: ModelRequest, handler: _Handler, turns: list[Turn], last: list[Any]) -> AIMessage:
        """Call the model, again and again while a refusal can be met by sending less or by another API."""
        settings = self._toolbox.settings
        sent: list[Any] = window(turns, settings.max_history_characters)
        request = request.override(model_settings=request.model_settings | options_for_each_call(settings))
        with explained_failures(settings, turns[-1].flow_ids):
            while True:
                try:
                    reply = _reply_in(handler(request.override(messages=[*sent, *last])))
                    break
                except Exception as error:
                    shorter = window(turns, size_of(sent) // 2)
                    if is_overflow(error) and size_of(shorter) < size_of(sent):
                        sent = shorter
                    elif give_up_reasoning(request.model, error):
                        continue
                    elif not switch_to_responses(request.model, error, settings):
                        raise
        reply.id = uuid.uuid4().hex  # a server may repeat an ID, which would replace the earlier reply
        replies.keep_malformed_calls(reply)
        return reply


def _reply_in(response: ModelResponse) -> AIMessage:
    return next(message for message in response.result if isinstance(message, AIMessage))


def _complaint(reply: AIMessage, filled: Filled) -> str | None:
    """Return what to tell the model about a reply that cannot be shown, or None for one that can."""
    if replies.is_cut_off(reply):
        return "Your reply was cut off at the length limit, and no tool was called. Write a shorter one."
    if filled.errors:
        return "\n".join(["Write the whole answer again, as these have no value:", *filled.errors[:5]])
    return None if reply.tool_calls or filled.text else "Your reply was empty. Call a tool, or answer."


def _answered(reply: AIMessage, answer: Answer) -> AIMessage:
    """Put the answer in the reply's place, and keep what the model wrote for its later calls."""
    # A list may hold signed reasoning, which must go back as it came.
    written = replies.visible_text(reply) if isinstance(reply.content, str) else reply.content
    reply.response_metadata[WRITTEN] = written or "(no answer)"
    reply.response_metadata[ANSWER] = {key: value for key, value in answer.items() if key != "text"}
    reply.content = answer["text"]
    return reply
