"""The [agent] table of the configuration file."""

import os
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from atomatic_wf.config import read_section
from atomatic_wf.errors import InputError, suggest

MODES = ("tools", "plan")


class AgentSettings(BaseModel):
    """The model to use, and the limits within which the agent acts without asking."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    model: str | None = None
    mode: Literal["tools", "plan"] = "tools"
    approval_core_hours: float = Field(5, ge=0)
    approval_disk_GB: float = Field(5, ge=0)
    wait_s: float = Field(1800, ge=0)
    timeout_s: float = Field(300, gt=0)
    retries: int = Field(2, ge=0)
    max_model_calls: int = Field(12, ge=1)
    max_history_characters: int = Field(60_000, ge=1_000)
    api: Literal["auto", "chat", "responses"] = "auto"
    extra_body: dict[str, Any] = {}


def load_settings(model: str | None = None, mode: str | None = None) -> AgentSettings:
    """Read the settings. An argument wins over the environment, and that over the file."""
    settings = read_section(AgentSettings, "agent")
    model = model or os.environ.get("ATOMATIC_MODEL") or settings.model
    mode = mode or os.environ.get("ATOMATIC_AGENT_MODE") or settings.mode
    if mode not in MODES:
        raise InputError(f"Unknown agent mode '{mode}'. {suggest(mode, MODES)}")
    return settings.model_copy(update={"model": model, "mode": mode})
