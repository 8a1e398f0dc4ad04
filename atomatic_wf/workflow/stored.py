"""The keys that a step's job returns beside the task's output. Reading them must load nothing heavy."""

from collections.abc import Mapping
from typing import Any

HANDED_ON = ("structure", "warnings", "context")  # for the next step
CHOSEN = "chosen_branches"  # the candidates that a step hands on
DESCRIBED = "described"  # what a plug-in said of its result, so that it stays readable without the plug-in


def output_of(value: Mapping[str, Any]) -> dict[str, Any]:
    """Return the task's own output."""
    return {key: item for key, item in value.items() if key not in (*HANDED_ON, CHOSEN, DESCRIBED)}
