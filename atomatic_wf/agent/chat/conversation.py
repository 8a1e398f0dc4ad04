"""Runs the turns of one thread: approvals, progress, and carrying on after a kill."""

import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from deepagents import create_deep_agent
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from atomatic_wf.agent.answers.answer import Answer
from atomatic_wf.agent.answers.second_tries import Mended, mended_in
from atomatic_wf.agent.chat.answering import ANSWER
from atomatic_wf.agent.chat.graph import Location, config_for
from atomatic_wf.agent.chat.threads import open_checkpoints
from atomatic_wf.agent.history import Turn, check_length, report_in, split_turns
from atomatic_wf.agent.toolbox.catalogue import MALFORMED
from atomatic_wf.agent.toolbox.reports import UNDER_WAY, clip
from atomatic_wf.agent.toolbox.tools import Toolbox

_CARRY_ON = re.compile(r"\W*(continue|resume|go on|carry on|go ahead|retry|try again|yes)\W*", re.IGNORECASE)


@dataclass
class Ending:
    """A turn that has come to its answer, with the failures that it made good on the way."""

    turn: Turn
    mended: Mended

    @property
    def answer(self) -> Answer:
        """Return the answer as the thread stores it."""
        reply = self.turn.replies[-1]
        stored = reply.response_metadata[ANSWER]
        return Answer(
            text=reply.text, sources=stored["sources"], untraced=stored["untraced"], status=stored["status"]
        )

    @property
    def exit_status(self) -> int:
        """Return the answer's status, or 1 if a flow that was waited for failed and was not made good."""
        awaited = {
            report["flow_id"]: report["state"] for report in self.turn.reports if report.get("awaited")
        }
        failed = {flow_id for flow_id, state in awaited.items() if state not in ("finished", *UNDER_WAY)}
        return self.answer["status"] or int(bool(failed - self.mended.flow_ids))


class Conversation:
    """One thread with the agent, kept in the project so that it outlives the process."""

    def __init__(self, toolbox: Toolbox, thread: str | None = None, skills: Location | None = None) -> None:
        config = config_for(toolbox, skills)
        checkpoints = open_checkpoints(toolbox.project.path)
        self.toolbox = toolbox
        self.thread_id = thread or f"t{uuid.uuid4().hex[:11]}"
        # One of our own IDs must exist, so a typo is caught. Any other name starts a thread or continues it.
        if thread and re.fullmatch(r"t[0-9a-f]{5,12}", thread):
            self.thread_id = checkpoints.find(thread)
        self._graph = create_deep_agent(**config, checkpointer=checkpoints)

    @property
    def _config(self) -> RunnableConfig:
        return {"configurable": {"thread_id": self.thread_id}}

    @property
    def messages(self) -> list[BaseMessage]:
        """Return all the messages of the thread so far."""
        return self._graph.get_state(self._config).values.get("messages", [])

    def ask(self, request: str, approve: Callable[[str, str], bool]) -> Ending:
        """Run one turn. `approve(reason, plan)` may raise, which leaves the turn waiting in the thread."""
        check_length(request)
        self.toolbox.dry_plans.clear()
        state = self._graph.get_state(self._config)
        asked = [m.text for m in state.values.get("messages", []) if isinstance(m, HumanMessage)]
        # Replaying the turn that was cut off gives its flow back; starting it anew would submit a second.
        carries_on = state.next and (asked[-1:] == [request] or _CARRY_ON.fullmatch(request))
        step: Any = None if carries_on else {"messages": [HumanMessage(request, id=uuid.uuid4().hex)]}
        while True:
            for update in self._graph.stream(step, self._config, stream_mode="updates", durability="sync"):
                self._show(update)
            state = self._graph.get_state(self._config)
            if not state.interrupts:
                turn = split_turns(state.values["messages"])[-1]
                return Ending(turn, mended_in(turn, self.toolbox.project))
            decisions = {ask.id: approve(ask.value["reason"], ask.value["plan"]) for ask in state.interrupts}
            step = Command(resume=decisions)

    def _show(self, update: dict[str, Any]) -> None:
        for node in ("model", "tools"):
            for message in (update.get(node) or {}).get("messages", []):
                for line in describe_step(message):
                    self.toolbox.progress(line)


def describe_step(message: BaseMessage) -> list[str]:
    """Return the lines of progress for a message: one for each call of a tool, or one for a refusal."""
    if isinstance(message, ToolMessage) and message.status == "error":
        error = (report_in(message) or {}).get("error", MALFORMED)
        return [f"  refused: {clip(error, 200)}"]
    calls = message.tool_calls if isinstance(message, AIMessage) else []
    return [f"→ {call['name']} {clip(_brief(call['args']), 100)}".rstrip() for call in calls]


def _brief(arguments: dict[str, Any]) -> str:
    document = arguments.get("document")
    if isinstance(document, dict) and isinstance(document.get("steps"), list):
        return ", ".join(str(step.get("task")) for step in document["steps"] if isinstance(step, dict))
    return " ".join(value for value in arguments.values() if isinstance(value, str))
