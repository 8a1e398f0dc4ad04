"""A thread's messages, seen as turns: one request, and all that was done about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage

from atomatic_wf.agent.toolbox.catalogue import MALFORMED
from atomatic_wf.agent.toolbox.reports import Report
from atomatic_wf.errors import InputError
from atomatic_wf.limits import MAX_REQUEST_CHARACTERS
from atomatic_wf.prose import unique


@dataclass
class Turn:
    question: HumanMessage
    messages: list[BaseMessage]

    @property
    def replies(self) -> list[AIMessage]:
        return [message for message in self.messages if isinstance(message, AIMessage)]

    @property
    def reports(self) -> list[Report]:
        return [report for message in self.messages if (report := report_in(message)) is not None]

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
                return report_in(message) or Report(error=MALFORMED)
        return None

    @property
    def flow_ids(self) -> list[str]:
        return unique(report["flow_id"] for report in self.reports if "flow_id" in report)

    @property
    def files(self) -> list[str]:
        return unique(path for report in self.reports for path in report.get("files", []))

    @property
    def last_refusal(self) -> str | None:
        """Why the last document was refused, if it was."""
        return (self.report_of(self.submissions[-1]) or Report()).get("error") if self.submissions else None

    @property
    def refusal(self) -> str | None:
        """Why nothing was submitted, if every attempt was refused."""
        is_accepted = any(report.get("submitted") or "plan" in report for report in self.reports)
        return None if is_accepted else self.last_refusal

    @property
    def usage(self) -> dict[str, int]:
        usages: list[Any] = [reply.usage_metadata or {} for reply in self.replies]
        calls = sum(reply.response_metadata.get("model_calls", 1) for reply in self.replies)
        tokens = ("input_tokens", "output_tokens", "total_tokens")
        return {"model_calls": calls} | {key: sum(usage.get(key, 0) for usage in usages) for key in tokens}


def report_in(message: BaseMessage) -> Report | None:
    has_one = isinstance(message, ToolMessage) and isinstance(message.artifact, dict)
    return cast(Report, getattr(message, "artifact", None)) if has_one else None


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


def check_length(request: str) -> None:
    if not request.strip():
        raise InputError('The request is empty. Try "Plot the equation of state of gold".')
    if len(request) > MAX_REQUEST_CHARACTERS:
        raise InputError(f"The request is over {MAX_REQUEST_CHARACTERS} characters. Put structures in files.")
