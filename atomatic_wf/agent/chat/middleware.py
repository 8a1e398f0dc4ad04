"""Stand-ins for parts of the deep agent."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from deepagents.middleware.patch_tool_calls import PatchToolCallsMiddleware
from deepagents.middleware.skills import SkillMetadata, SkillsMiddleware
from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import ToolMessage
from langgraph.config import get_config
from typing_extensions import override

from atomatic_wf.agent.chat.tools import tool_message
from atomatic_wf.agent.history import split_turns
from atomatic_wf.agent.toolbox.reports import Report
from atomatic_wf.agent.toolbox.tools import Toolbox, submitted
from atomatic_wf.api.flows import Flow
from atomatic_wf.errors import StoreError

_NOT_SUBMITTED = "This was not submitted: the user did not approve its cost, or stopped the request."


class RecoverSubmissions(PatchToolCallsMiddleware):
    """After a kill, tells the model of a flow that was submitted but never reported, lest it repeat it."""

    name = "PatchToolCallsMiddleware"

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox

    @override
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
            is_patched = isinstance(message, ToolMessage) and message.id not in stored
            if lost and is_patched and message.name == "submit":
                flow = lost.pop(0)
                messages[index] = tool_message(
                    submitted(flow, flow.stored.steps), "submit", message.tool_call_id
                )
            elif is_patched and message.name == "submit":
                messages[index] = tool_message(Report(hint=_NOT_SUBMITTED), "submit", message.tool_call_id)
        return update

    def _flows_of(self, thread_id: str) -> Iterator[Flow]:
        for flow in self._toolbox.project.flows(limit=200):
            with suppress(StoreError):
                if flow.origin.get("thread_id") == thread_id:
                    yield flow


class BriefSkills(SkillsMiddleware):
    """Lists each skill on one line, as the list is sent with every call."""

    def _format_skills_locations(self) -> str:
        return "Skills"

    def _format_skills_list(self, skills: list[SkillMetadata]) -> str:
        return "\n".join(f"{skill['path']}: {skill['description']}" for skill in skills)


class Disabled(AgentMiddleware):
    """Takes the place of the deepagents middleware with this name, without a process-wide profile."""

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    @override
    def name(self) -> str:
        return self._name
