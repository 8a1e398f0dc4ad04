"""Tasks and calculators described from their models: for the CLI's help, the agent and the docs."""

import inspect
import json
from collections.abc import Iterable
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from atomatic_wf.calculators import ALIASES, BUILT_IN, calculator_class
from atomatic_wf.calculators.custom import registered_names
from atomatic_wf.tasks import TASK_NAMES, task_class


def describe_tasks(names: Iterable[str] | None = None) -> str:
    return "\n".join(_as_text(name, task_class(name)) for name in names or TASK_NAMES)


def describe_calculators() -> str:
    names = dict.fromkeys([*BUILT_IN, *registered_names()])
    return "\n".join(_as_text(_with_aliases(name), calculator_class(name)) for name in names)


def as_schemas() -> dict[str, dict[str, Any]]:
    return {
        "tasks": {name: task_class(name).model_json_schema() for name in TASK_NAMES},
        "calculators": {
            name: calculator_class(name).model_json_schema() for name in [*BUILT_IN, *registered_names()]
        },
    }


def as_markdown() -> str:
    """docs/reference.md; `make docs` writes it."""
    lines = [
        "# Tasks and calculators",
        "",
        "Made from the code by `make docs`. `atomatic tasks` prints the same.",
    ]
    sections: dict[str, dict[str, type[BaseModel]]] = {
        "Tasks": {name: task_class(name) for name in TASK_NAMES},
        "Calculators": {_with_aliases(name): calculator_class(name) for name in BUILT_IN},
    }
    for title, models in sections.items():
        lines += ["", f"## {title}"]
        for name, model in models.items():
            lines += ["", f"### {name}", "", _summary(model)]
            if rows := _parameters(model):
                lines += ["", "| parameter | default | meaning |", "|---|---|---|"]
                lines += [f"| `{key}` | {default} | {meaning} |" for key, default, meaning in rows]
    return "\n".join(lines) + "\n"


def _with_aliases(name: str) -> str:
    aliases = [alias for alias, target in ALIASES.items() if target == name]
    return f"{name} (or {aliases[0]})" if aliases else name


def _summary(model: type[BaseModel]) -> str:
    return " ".join(inspect.cleandoc(model.__doc__ or "").split("\n\n")[0].split())


def _parameters(model: type[BaseModel]) -> list[tuple[str, str, str]]:
    rows = []
    for key, field in model.model_fields.items():
        if field.description:
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            default = (
                "required"
                if field.is_required()
                else ""
                if field.default in (None, {})
                else json.dumps(field.default)
            )
            rows.append(
                (key, default.strip('"'), field.description + (f": {', '.join(choices)}" if choices else ""))
            )
    return rows


def _as_text(name: str, model: type[BaseModel]) -> str:
    rows = [
        f"  {key}{f' ({default})' if default else ''}: {meaning}"
        for key, default, meaning in _parameters(model)
    ]
    return "\n".join([f"{name}: {_summary(model)}", *rows])
