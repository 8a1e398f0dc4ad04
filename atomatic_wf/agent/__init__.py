"""The agent: turns a request in plain words into a workflow document, and results into an answer."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from atomatic_wf.agent.chat.graph import agent_config, create_atomatic_agent, create_atomatic_agent_nockpt

__all__ = ["agent_config", "create_atomatic_agent", "create_atomatic_agent_nockpt"]


def __getattr__(name: str) -> Any:
    # LangGraph takes seconds to import, and the MCP server does not need it.
    if name in __all__:
        from atomatic_wf.agent.chat import graph

        return getattr(graph, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
