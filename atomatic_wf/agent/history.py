"""A thread's messages, seen as turns: one request, and all that was done about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage

from atomatic_wf.agent.planners.english.reading import read_request
from atomatic_wf.agent.planners.english.request import Reading, in_context, unique
from atomatic_wf.agent.toolbox.reports import Report
from atomatic_wf.agent.toolbox.tools import Toolbox
from atomatic_wf.errors import InputError


@dataclass
class Turn:
    question: HumanMessage
    messages: list[BaseMessage]

    @property
    def replies(self) -> list[AIMessage]:
        return [message for message in self.messages if isinstance(message, AIMessage)]

    @property
    def reports(self) -> list[Report]:
        return [
            m.artifact for m in self.messages if isinstance(m, ToolMessage) and isinstance(m.artifact, dict)
        ]

    @property
    def submissions(self) -> list[ToolCall]:
        return [call for reply in self.replies for call in reply.tool_calls if call["name"] == "submit"]

    def report_of(self, call: ToolCall) -> Report | None:
        """None while the call has no result. Some servers give every call the same ID, so position counts."""
        start = next(
            i for i, m in enumerate(self.messages) if any(c is call for c in getattr(m, "tool_calls", []))
        )
        for message in self.messages[start + 1 :]:
            if isinstance(message, ToolMessage) and message.tool_call_id == call["id"]:
                return message.artifact or {"error": message.text}
        return None

    @property
    def flow_ids(self) -> list[str]:
        return unique(report["flow_id"] for report in self.reports if "flow_id" in report)

    @property
    def files(self) -> list[str]:
        return unique(path for report in self.reports for path in report.get("files", []))

    @property
    def refusal(self) -> str | None:
        """Why nothing was submitted, if every attempt was refused."""
        reports = [self.report_of(call) or {} for call in self.submissions]
        return reports[-1].get("error") if reports and not any("flow_id" in r for r in reports) else None

    @property
    def usage(self) -> dict[str, int]:
        usages: list[Any] = [reply.usage_metadata or {} for reply in self.replies]
        calls = sum(reply.response_metadata.get("model_calls", 1) for reply in self.replies)
        tokens = ("input_tokens", "output_tokens", "total_tokens")
        return {"model_calls": calls} | {key: sum(usage.get(key, 0) for usage in usages) for key in tokens}


def split_turns(messages: Sequence[BaseMessage]) -> list[Turn]:
    turns: list[Turn] = []
    for message in messages:
        if isinstance(message, HumanMessage):
            turns.append(Turn(message, []))
        elif turns:
            turns[-1].messages.append(message)
    if not turns:
        raise InputError("The agent needs a request from the user.")
    return turns


def read_turns(turns: list[Turn], toolbox: Toolbox) -> list[Reading]:
    return [read_request(turn.question.text, toolbox.folder, toolbox.is_stored) for turn in turns]


def current_request(turns: list[Turn], toolbox: Toolbox) -> Reading:
    return in_context(read_turns(turns, toolbox))
