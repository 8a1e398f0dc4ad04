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
    """One request of the user, and the messages up to the next one."""

    question: HumanMessage
    messages: list[BaseMessage]

    @property
    def replies(self) -> list[AIMessage]:
        """Return the model's messages: its calls of tools, and last its answer."""
        return [message for message in self.messages if isinstance(message, AIMessage)]

    @property
    def reports(self) -> list[Report]:
        """Return what the tools gave back, in order."""
        reports = [report_in(message) for message in self.messages]
        return [report for report in reports if report is not None]

    @property
    def submissions(self) -> list[ToolCall]:
        """Return the calls of `submit`, whether they were accepted or not."""
        calls = []
        for reply in self.replies:
            calls += [call for call in reply.tool_calls if call["name"] == "submit"]
        return calls

    @property
    def has_submitted(self) -> bool:
        """Tell whether a flow was started or resumed."""
        return any(report.get("submitted") for report in self.reports)

    def report_of(self, call: ToolCall) -> Report | None:
        """Return the call's result, or None while it has none.

        Some servers give every call the same ID, so only the messages after the call are searched.
        """
        is_after = False
        for message in self.messages:
            if isinstance(message, AIMessage):
                is_after = is_after or any(other is call for other in message.tool_calls)
            elif is_after and isinstance(message, ToolMessage) and message.tool_call_id == call["id"]:
                return report_in(message) or Report(error=MALFORMED)
        return None

    @property
    def flow_ids(self) -> list[str]:
        """Return the flows that were started or looked at, in order."""
        return unique(report["flow_id"] for report in self.reports if "flow_id" in report)

    @property
    def files(self) -> list[str]:
        """Return the paths of the files that the tools wrote."""
        return unique(path for report in self.reports for path in report.get("files", []))

    @property
    def last_refusal(self) -> str | None:
        """Return why the last document was refused, if it was."""
        if not self.submissions:
            return None
        report = self.report_of(self.submissions[-1])
        return report.get("error") if report else None

    @property
    def refusal(self) -> str | None:
        """Return why nothing was submitted, if every attempt was refused."""
        is_accepted = any(report.get("submitted") or "plan" in report for report in self.reports)
        return None if is_accepted else self.last_refusal

    @property
    def usage(self) -> dict[str, int]:
        """Return how many calls of a model the turn took, and how many tokens."""
        usage = {"model_calls": sum(reply.response_metadata.get("model_calls", 1) for reply in self.replies)}
        counts: list[Any] = [reply.usage_metadata or {} for reply in self.replies]
        for key in ("input_tokens", "output_tokens", "total_tokens"):
            usage[key] = sum(count.get(key, 0) for count in counts)
        return usage


def report_in(message: BaseMessage) -> Report | None:
    """Return the whole report that a tool's message carries beside the text that the model saw."""
    if isinstance(message, ToolMessage) and isinstance(message.artifact, dict):
        return cast(Report, message.artifact)
    return None


def split_turns(messages: Sequence[BaseMessage]) -> list[Turn]:
    """Group a thread's messages by the request that they follow."""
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
    """Refuse a request that is empty, or too long to send to a model."""
    if not request.strip():
        raise InputError('The request is empty. Try "Plot the equation of state of gold".')
    if len(request) > MAX_REQUEST_CHARACTERS:
        raise InputError(f"The request is over {MAX_REQUEST_CHARACTERS} characters. Put structures in files.")
