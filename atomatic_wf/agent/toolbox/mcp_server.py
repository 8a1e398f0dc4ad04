"""The toolbox over the Model Context Protocol, for other harnesses."""

import functools
import inspect
import uuid
from collections.abc import Callable
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from atomatic_wf.agent.toolbox.reports import Report, as_text
from atomatic_wf.agent.toolbox.tools import TOOL_NAMES, Toolbox
from atomatic_wf.errors import AtomaticError

INSTRUCTIONS = (
    "Computes properties of crystals from workflow documents; `describe` gives their tasks. Quote numbers "
    "only from results, each with its job ID, and pass on every warning and note."
)


def serve(toolbox: Toolbox) -> None:
    """Serves on stdio until the client closes it."""
    toolbox.replay_scope = uuid.uuid4().hex
    toolbox.origin = {"thread_id": None, "request": None, "model": "mcp"}
    server = MCPServer("atomatic", instructions=INSTRUCTIONS, log_level="WARNING")
    for name in TOOL_NAMES:
        method = getattr(toolbox, name)
        server.add_tool(
            _as_tool(method), description=" ".join(method.__doc__.split()), structured_output=False
        )
    try:
        server.run("stdio")
    finally:
        toolbox.stop.set()


def _as_tool(method: Callable[..., Report]) -> Callable[..., str]:
    @functools.wraps(method)
    def tool(**arguments: Any) -> str:
        try:
            return as_text(method(**arguments))
        except (AtomaticError, OSError) as error:
            raise ToolError(str(error)) from None

    tool.__signature__ = inspect.signature(method).replace(return_annotation=str)  # type: ignore[attr-defined]
    return tool
