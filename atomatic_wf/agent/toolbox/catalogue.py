"""The tools as a model is told of them. Every word here is paid for on every call."""

import inspect
from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter, ValidationError, validate_call

from atomatic_wf.agent.toolbox.reports import Report, clip
from atomatic_wf.agent.toolbox.tools import Toolbox
from atomatic_wf.calculators import calculator_class, calculator_names
from atomatic_wf.errors import AtomaticError, InputError
from atomatic_wf.workflow.documents.reference import summary_of, with_aliases
from atomatic_wf.workflow.registry import all_tasks, is_built_in
from atomatic_wf.workflow.task import Task

TOOL_NAMES = (
    *("submit", "wait", "results", "list_flows", "search", "plot", "export", "describe"),
    *("calculate", "measured", "methods", "log", "cancel", "resume"),
)
MALFORMED = "The model's call of a tool was malformed."
_MAX_ERROR = 1500
_DOCUMENT = """\
 Example: {{"steps":[{{"id":"s","task":"structure","formula":["Cu","Ag"]}},\
{{"id":"r","task":"relax","structure":"s"}},{{"task":"eos","structure":"r"}}]}}
`structure` is a step's id or a stored job's ID. A list ranges over its values. Relax before a property.
All tasks (main parameters): {tasks}.
A top-level "calculator" is a name, or such as {{"name":"dft","protocol":"fast"}}. {calculators}
Unless the user names one, give none: the cheapest that is right is taken. For a quick or rough answer give \
"quick"."""


def description_of(name: str) -> str:
    text = " ".join(getattr(Toolbox, name).__doc__.split())
    if name != "submit":
        return text
    tasks = all_tasks()
    return text + _DOCUMENT.format(
        tasks=", ".join(_signature(*entry) for entry in tasks.items()),
        calculators=" ".join(
            f"{with_aliases(c)}: {summary_of(calculator_class(c))}" for c in calculator_names()
        ),
    )


def schema_of(name: str) -> dict[str, Any]:
    """Without the titles, nulls and defaults that pydantic would spell out."""
    parameters = list(inspect.signature(getattr(Toolbox, name)).parameters.values())[1:]
    properties = {}
    for parameter in parameters:
        schema = TypeAdapter(parameter.annotation).json_schema()
        choices = [choice for choice in schema.get("anyOf", [schema]) if choice["type"] != "null"]
        for choice in choices:
            choice.pop("additionalProperties", None)  # Gemini does not know it
        properties[parameter.name] = choices[0] if len(choices) == 1 else {"anyOf": choices}
    required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def call_tool(toolbox: Toolbox, name: str, arguments: dict[str, Any]) -> Report:
    """A refusal is a report too, so that the model can mend its call."""
    method: Callable[..., Report] = validate_call(getattr(toolbox, name))
    try:
        return method(**{key: value for key, value in arguments.items() if value is not None})
    except ValidationError as error:
        problems = (f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
        return Report(error=MALFORMED, hint=clip("; ".join(problems)))
    except (AtomaticError, OSError) as error:
        hint = error.hint if isinstance(error, Refusal) else ""
        return Report(error=clip(str(error), _MAX_ERROR)) | (Report(hint=hint) if hint else Report())


class Refusal(InputError):
    """With advice that is for the model alone."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.hint = hint


def _signature(name: str, task: type[Task]) -> str:
    required = [key for key, field in task.model_fields.items() if field.is_required()]
    parameters = ",".join(dict.fromkeys([*required, *task.usual_parameters]))
    text = f"{name}({parameters})" if parameters else name
    return text if is_built_in(name) else f"{text} [{summary_of(task)}]"
