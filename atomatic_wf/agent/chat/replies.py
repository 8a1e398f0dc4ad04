"""A model's reply, made fit to act on and to store."""

import re
import uuid

from langchain_core.messages import AIMessage
from langchain_core.messages.tool import tool_call

UNREADABLE = "unreadable_arguments"
# The opening tag may be part of the prompt, and the closing one may never have come.
_THINKING = re.compile(r"\A(?:(?!<think>).)*?</think>|<think>.*?(?:</think>|\Z)", re.DOTALL)
_CUT_OFF = {
    "finish_reason": ("length", "MAX_TOKENS"),
    "status": ("incomplete",),
    "stop_reason": ("max_tokens", "model_context_window_exceeded"),
}


def visible_text(reply: AIMessage) -> str:
    """Return the reply's text without the model's thinking."""
    return _THINKING.sub("", str(reply.text or reply.additional_kwargs.get("refusal") or "")).strip()


def is_cut_off(reply: AIMessage) -> bool:
    """Tell whether the reply ended at a limit on its length, as any provider words that."""
    return any(reply.response_metadata.get(key) in reasons for key, reasons in _CUT_OFF.items())


def whole_part(text: str) -> str:
    """Drop the last number or expression of a text that was cut off, where "17" may begin "173.8"."""
    return re.sub(r"\{\{[^}]*\}?\Z|[-−\d.,]+\Z", "", text).rstrip() + " …"


def keep_malformed_calls(reply: AIMessage) -> None:
    """Turn unreadable calls into ones that get an error, so that the good ones beside them run."""
    order = reply.response_metadata.pop("call_order", [])
    for call in reply.invalid_tool_calls:
        arguments = {UNREADABLE: str(call["args"])[:200]}
        reply.tool_calls.append(tool_call(name=call["name"] or "unnamed", args=arguments, id=call["id"]))
    # Gemini signs the first call, which must stay the first.
    reply.tool_calls.sort(key=lambda call: order.index(call["id"]) if call["id"] in order else 0)
    for valid in reply.tool_calls:
        valid["id"] = valid["id"] or f"call_{uuid.uuid4().hex[:20]}"
    reply.invalid_tool_calls = []
    reply.additional_kwargs.pop("tool_calls", None)


def without_calls(reply: AIMessage) -> AIMessage:
    """Return the reply's text alone. A stored call with no result would make endpoints refuse the thread."""
    calls = {"model_calls": reply.response_metadata.get("model_calls", 1)}
    return AIMessage(visible_text(reply), usage_metadata=reply.usage_metadata, response_metadata=calls)
