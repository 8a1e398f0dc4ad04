"""The part of a thread that a model is sent, bounded by its size."""

import json
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from atomatic_wf.agent.history import Turn, report_in

WRITTEN = "written"  # in a reply's metadata: its content before code filled it in


def window(turns: list[Turn], most_characters: int) -> list[BaseMessage]:
    """Return the newest turns whole, older ones as request and answer, and the oldest not at all."""
    *earlier, current = turns
    sent = _shortened(_as_written(current), most_characters)
    room = most_characters - size_of(sent)
    is_brief = False
    for turn in reversed(earlier):
        messages = _as_written(turn)
        is_brief = is_brief or size_of(messages) > room
        if is_brief:
            messages = _in_brief(turn, messages[-1])
        room -= size_of(messages)
        if room < 0:
            break
        sent = messages + sent
    return sent


def size_of(messages: Sequence[BaseMessage]) -> int:
    """Return roughly how many characters the messages take in a request."""
    parts = [(m.content, m.additional_kwargs, getattr(m, "tool_calls", [])) for m in messages]
    return len(json.dumps(parts, ensure_ascii=False, default=str))


def _as_written(turn: Turn) -> list[BaseMessage]:
    """Undo the filling in of answers, as a model that saw its values and tables would learn to type them."""
    messages: list[BaseMessage] = [turn.question]
    for message in turn.messages:
        if WRITTEN in message.response_metadata:
            message = message.model_copy(update={"content": message.response_metadata[WRITTEN]})
        messages.append(message)
    return messages


def _in_brief(turn: Turn, last: BaseMessage) -> list[BaseMessage]:
    is_answered = bool(turn.replies) and not turn.replies[-1].tool_calls
    answer = str(last.text) if is_answered else ""
    flows = f" (flows: {', '.join(turn.flow_ids)})" if turn.flow_ids else ""
    return [turn.question, AIMessage((answer or "(no answer)") + flows)]


def _shortened(messages: list[BaseMessage], most_characters: int) -> list[BaseMessage]:
    """Replace the oldest results by a stub until the rest fit. Those not yet seen always stay."""
    last_reply = max((n for n, message in enumerate(messages) if isinstance(message, AIMessage)), default=0)
    for position, message in enumerate(messages[:last_reply]):
        if isinstance(message, ToolMessage) and size_of(messages) > most_characters:
            flow_id = (report_in(message) or {}).get("flow_id")
            stub = "Left out for length." + (f" `results` gives flow {flow_id} again." if flow_id else "")
            messages[position] = message.model_copy(update={"content": stub})
    return messages
