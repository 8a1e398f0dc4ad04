"""A model's turns in a form that replays in another project, where every ID is another."""

import json
import re
from collections.abc import Iterable
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from atomatic_wf.agent.chat.window import WRITTEN

_ID = re.compile(r"(?<![a-z0-9])[jf][a-z2-7]{11}(?![a-z0-9])")


def recorded_replies(messages: list[BaseMessage]) -> list[dict[str, Any]]:
    """Return the replies as messages of the chat API, with <ID1> for the first ID that a tool gave."""
    ids = _ids_in(str(message.text) for message in messages if message.type == "tool")
    replies = [_as_sent(message) for message in messages if isinstance(message, AIMessage)]
    text = _ID.sub(lambda id: f"<ID{ids.index(id[0]) + 1}>" if id[0] in ids else id[0], json.dumps(replies))
    return list(json.loads(text))


def replayed(reply: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
    """Return a recorded reply with the IDs of this conversation in the place of <ID1> and so on."""
    ids = _ids_in(message["content"] for message in request["messages"] if message["role"] == "tool")
    return dict(json.loads(re.sub(r"<ID(\d+)>", lambda place: ids[int(place[1]) - 1], json.dumps(reply))))


def _ids_in(texts: Iterable[str]) -> list[str]:
    """Find the IDs that stand under a key, or at the start of a table's row."""
    return list(dict.fromkeys(re.findall(r'(?:_id":|[\[,]\[)"([jf][a-z2-7]{11})"', "\n".join(texts))))


def _as_sent(reply: AIMessage) -> dict[str, Any]:
    calls = [
        {
            "id": c["id"],
            "type": "function",
            "function": {"name": c["name"], "arguments": json.dumps(c["args"])},
        }
        for c in reply.tool_calls
    ]
    content = reply.response_metadata.get(WRITTEN, reply.content)
    return {"content": content} | ({"tool_calls": calls} if calls else {})
