"""The toolbox over the Model Context Protocol, for other harnesses."""

import inspect
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from atomatic_wf.agent.skill_files import active_skills, read_skill, skill_names
from atomatic_wf.agent.toolbox.catalogue import TOOL_NAMES, call_tool, description_of
from atomatic_wf.agent.toolbox.reports import as_text
from atomatic_wf.agent.toolbox.tools import Toolbox
from atomatic_wf.errors import suggest

_INSTRUCTIONS = (
    "Computes properties of materials from workflow documents. Quote numbers only from results, each with "
    "its job ID, and leave arithmetic and conversions to `calculate`. Pass on what ran, and every warning "
    "and note."
)


def serve(toolbox: Toolbox) -> None:
    """Serve the tools and the skills on stdio, until the client closes it."""
    toolbox.replay_scope = uuid.uuid4().hex
    toolbox.origin = {"thread_id": None, "request": None, "model": "mcp"}
    server = MCPServer("atomatic", instructions=_INSTRUCTIONS, log_level="WARNING")
    for name in TOOL_NAMES:
        server.add_tool(
            _as_tool(toolbox, name), name, description=description_of(name), structured_output=False
        )
    _add_skills(server, active_skills())
    try:
        server.run("stdio")
    finally:
        toolbox.stop.set()


def _as_tool(toolbox: Toolbox, name: str) -> Callable[..., str]:
    def tool(**arguments: Any) -> str:
        report = call_tool(toolbox, name, arguments)
        if "error" in report:
            raise ToolError(f"{report['error']} {report.get('hint', '')}".strip())
        return as_text(report)

    signature = inspect.signature(getattr(toolbox, name)).replace(return_annotation=str)
    tool.__signature__ = signature  # type: ignore[attr-defined]
    return tool


def _add_skills(server: MCPServer, folder: Path) -> None:
    """Offer the skills as resources and through a tool, since many clients show a model no resources."""
    skills = {name: read_skill(folder, name) for name in skill_names(folder)}

    def skill(name: str) -> str:
        if name not in skills:
            raise ToolError(f"There is no skill '{name[:60]}'. {suggest(name, skills)}")
        return skills[name].text

    def reader(name: str) -> Callable[[], str]:
        return lambda: skills[name].text

    for name, found in skills.items():
        register = server.resource(
            f"skill://{name}", name=name, description=found.description, mime_type="text/markdown"
        )
        register(reader(name))
    if skills:
        listed = " ".join(f"{name}: {found.description}" for name, found in skills.items())
        server.add_tool(skill, "read_skill", description=f"Read a skill. {listed}", structured_output=False)
