"""Tasks and calculators as they describe themselves: for the CLI's help, the agent and the manual."""

import inspect
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from atomatic_wf import calculators
from atomatic_wf.calculators import ALIASES, calculator_class, calculator_names
from atomatic_wf.errors import InputError, suggest
from atomatic_wf.workflow.outputs import PURE_NUMBER, declared_outputs
from atomatic_wf.workflow.registry import BUILT_IN, task_class, task_names
from atomatic_wf.workflow.task import Task

_GENERATED = "<!-- Written by `make docs` from the code; edit it there. -->"
_SHAPES = ("molecules", "wires", "layers", "bulk crystals")


def describe_tasks(names: Iterable[str] | None = None) -> str:
    """Return the help and the parameters of these tasks, or of all."""
    return "\n".join(_as_text(name, task_class(name)) for name in names or task_names())


def describe_calculators(names: Iterable[str] | None = None) -> str:
    """Return the help and the settings of these calculators, or of all."""
    return "\n".join(
        _as_text(with_aliases(name), calculator_class(name)) for name in names or calculator_names()
    )


def describe_named(name: str | None) -> str:
    """Describe one task with its outputs, or one calculator. With no name, give the parameters of all."""
    name = (name or "").strip().lower()
    if name in task_names():
        outputs = "; ".join(f"{key}: {o['meaning']}" for key, o in _outputs(task_class(name)).items())
        return f"{describe_tasks([name])}\nOutput: {outputs}"
    if name in ("calculator", "calculators"):
        return describe_calculators()
    if name in ("", "task", "tasks"):
        return f"{describe_tasks()}\n{describe_calculators()}"
    known = [*calculator_names(), *ALIASES]
    if name not in map(str.lower, known):
        raise InputError(
            f"There is no task or calculator '{name[:60]}'. {suggest(name, [*task_names(), *known])}"
        )
    return describe_calculators([calculators.canonical_name(name)])


def as_schemas() -> dict[str, dict[str, Any]]:
    """Return the JSON schema of every task and calculator."""

    def schema(model: type[BaseModel]) -> dict[str, Any]:
        return model.model_json_schema() | {"description": summary_of(model)}

    return {
        "tasks": {
            name: schema(task_class(name)) | {"outputs": _outputs(task_class(name))} for name in task_names()
        },
        "calculators": {name: schema(calculator_class(name)) for name in calculator_names()},
    }


def summary_of(model: type[BaseModel]) -> str:
    """Return the first paragraph of a class's docstring, on one line."""
    return " ".join(inspect.cleandoc(model.__doc__ or "").split("\n\n")[0].split())


def manual_pages() -> dict[str, str]:
    """Return the text of each generated page, by its path in docs/."""
    index = ["# Tasks and calculators", "", _GENERATED, "", "`atomatic tasks` prints their parameters too."]
    index += ["", "| task | gives |", "|---|---|"]
    index += [f"| [{name}](tasks/{name}.md) | {summary_of(task_class(name))} |" for name in BUILT_IN]
    for name in calculators.BUILT_IN:
        model = calculator_class(name)
        index += ["", f"## {with_aliases(name)}", "", summary_of(model), *_parameter_table(model)]
    pages = {f"tasks/{name}.md": _page(name, task_class(name)) for name in BUILT_IN}
    return {path: "\n".join(lines) + "\n" for path, lines in {"reference.md": index, **pages}.items()}


def _page(name: str, task: type[Task]) -> list[str]:
    lines = [f"# {name}", "", _GENERATED, "", summary_of(task)]
    if len(task.dimensions) < len(_SHAPES):
        lines += ["", f"It takes {' and '.join(_SHAPES[count] for count in task.dimensions)}."]
    lines += _parameter_table(task)
    lines += ["", "## Method", "", inspect.cleandoc(task.__doc__ or "").partition("\n\n")[2]]
    lines += ["", "## Output", "", "| key | unit | meaning |", "|---|---|---|"]
    return lines + [f"| `{key}` | {o['unit'] or ''} | {o['meaning']} |" for key, o in _outputs(task).items()]


def _outputs(task: type[Task]) -> dict[str, dict[str, str | None]]:
    return {
        key: {"unit": None if declared.unit == PURE_NUMBER else declared.unit, "meaning": declared.meaning}
        for key, declared in declared_outputs(task.Output).items()
    }


def with_aliases(name: str) -> str:
    """Return a calculator's name with the other that it goes by, as in `espresso (or dft)`."""
    aliases = [alias for alias, target in ALIASES.items() if target == name]
    return f"{name} (or {aliases[0]})" if aliases else name


def _parameter_table(model: type[BaseModel]) -> list[str]:
    rows = [f"| `{key}` | {default} | {meaning} |" for key, default, meaning in _parameters(model)]
    return ["", "| parameter | default | meaning |", "|---|---|---|", *rows] if rows else []


def _parameters(model: type[BaseModel]) -> list[tuple[str, str, str]]:
    """Return the name, the default and the meaning of each field that a user may set."""
    rows = []
    for key, field in model.model_fields.items():
        if not field.description:
            continue
        meaning = field.description
        if get_origin(field.annotation) is Literal:
            meaning += f": {', '.join(map(str, get_args(field.annotation)))}"
        rows.append((key, _default_text(field), meaning))
    return rows


def _default_text(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    return "" if default in (None, {}) else json.dumps(default).strip('"')


def _as_text(name: str, model: type[BaseModel]) -> str:
    rows = [
        f"  {key}{f' ({default})' if default else ''}: {meaning}"
        for key, default, meaning in _parameters(model)
    ]
    return "\n".join([f"{name}: {summary_of(model)}", *rows])


if __name__ == "__main__":
    for page, text in manual_pages().items():
        Path(sys.argv[1], page).parent.mkdir(exist_ok=True)
        Path(sys.argv[1], page).write_text(text, encoding="utf-8")
