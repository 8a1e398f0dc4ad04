"""Ask a computer about a material. The names here are the public API; submodules may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from atomatic_wf.agent import agent_config, create_atomatic_agent, create_atomatic_agent_nockpt
    from atomatic_wf.api.flows import Flow, Result
    from atomatic_wf.api.project import Project
    from atomatic_wf.errors import AtomaticError, InputError

__version__ = "0.6.0"
__all__ = [
    "AtomaticError",
    "Flow",
    "InputError",
    "Project",
    "Result",
    "agent_config",
    "create_atomatic_agent",
    "create_atomatic_agent_nockpt",
]
_MODULES = {
    "AtomaticError": "errors",
    "InputError": "errors",
    "Flow": "api.flows",
    "Project": "api.project",
    "Result": "api.flows",
}


def __getattr__(name: str) -> Any:
    # On demand, so that a command which only lists flows starts at once.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'agent')}"), name)
