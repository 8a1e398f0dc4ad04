"""The shape of a document. Each step's parameters are checked by its task's own model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from atomatic_wf.calculators import calculator_class, canonical_name, is_quick
from atomatic_wf.calculators.base import Calculator
from atomatic_wf.errors import InputError, suggest
from atomatic_wf.limits import MAX_STEPS
from atomatic_wf.workflow.block_parts import NamesResults
from atomatic_wf.workflow.documents.placeholders import Placeholder, placeholders_in, with_stand_ins
from atomatic_wf.workflow.documents.validation import Variant, check_count, expand, validate, with_known_case
from atomatic_wf.workflow.inputs import input_names
from atomatic_wf.workflow.registry import task_class
from atomatic_wf.workflow.structure_source import StructureSource
from atomatic_wf.workflow.task import Task
from atomatic_wf.workflow.task_parts import structure_names

CalculatorChoices = list[tuple[Calculator, Variant]]


class _Outline(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str | None = Field(None, max_length=200)
    description: str | None = Field(None, max_length=10_000)
    calculator: Any = None
    steps: list[dict[str, Any]] = Field(
        min_length=1,
        max_length=MAX_STEPS,
        description="A list of steps, such as - {id: start, task: structure, formula: Au}",
    )


class _StepOutline(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    task: str = Field(description="Such as structure, relax or eos; `atomatic tasks` lists them")
    id: str | None = Field(None, min_length=1, max_length=100, description="By default the task's name")
    structure: str | list[str] | None = Field(None, description="A step's id, or the ID of a stored job")
    calculator: Any = None
    each: list[dict[str, Any]] = Field([{}], min_length=1, description="Sets of parameters, one result each")


@dataclass(frozen=True)
class Step:
    """One step as it was written, with a task for each set of its parameters."""

    id: str
    task_name: str
    tasks: list[tuple[Task, Variant]]  # with stand-ins for any placeholders
    sources: list[str]  # step ids, or what must be IDs of stored jobs
    calculators: CalculatorChoices
    given: dict[str, Any] = field(default_factory=dict)
    placeholders: list[Placeholder] = field(default_factory=list)

    @property
    def inputs(self) -> list[str]:
        """The steps, jobs and files whose atoms its parameters name."""
        names: list[str] = []
        for task, _ in self.tasks:
            for given in (*input_names(task).values(), structure_names(task)):
                names += given
        return list(dict.fromkeys(names))

    @property
    def given_parameters(self) -> dict[str, Any]:
        """Its parameters as they were written."""
        outline = ("task", "id", "structure", "calculator")
        return {key: value for key, value in self.given.items() if key not in outline}


@dataclass(frozen=True)
class Document:
    """A document whose shape has been checked."""

    name: str | None
    calculators: CalculatorChoices
    steps: dict[str, Step]
    wants_quick: bool = False  # it names no calculator, but asks for the best cheap one

    def step_named(self, name: str) -> str | None:
        """Return the id of the step that a name means, in any letter case."""
        if name in self.steps:
            return name
        return next((step for step in self.steps if step.lower() == name.lower()), None)

    def names_in(self, expression: str) -> list[str]:
        """Return the steps and jobs whose outputs an expression names."""
        from atomatic_wf.workflow.expressions.reader import names_in

        return names_in(expression, self.steps)

    def steps_in_parameters(self, step: Step) -> list[str]:
        """Return the steps from whose results a step's parameters are computed."""
        names = [name for own in step.placeholders for name in self.names_in(own.expression)]
        return [name for name in dict.fromkeys(names) if name in self.steps]

    def steps_named_by(self, step: Step) -> list[str]:
        """Return all the steps that must come before this one."""
        with located(f"step '{step.id}'"):
            names = [*step.sources, *step.inputs, *self.steps_in_parameters(step)]
            for task, _ in step.tasks:
                if isinstance(task, NamesResults):
                    names += self.names_in(task.expression_text)
        return list(dict.fromkeys(filter(None, map(self.step_named, names))))

    def in_running_order(self) -> list[Step]:
        """Return the steps so that each comes after all that it names."""
        parents = {name: self.steps_named_by(step) for name, step in self.steps.items()}
        try:
            return [self.steps[name] for name in TopologicalSorter(parents).static_order()]
        except CycleError as error:
            cycle = " → ".join(error.args[1])
            raise InputError(
                f"the steps {cycle} form a cycle. One must start from a structure step."
            ) from None


@contextmanager
def located(where: str) -> Iterator[None]:
    """Put where it happened before any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def parse_document(data: Any) -> Document:
    """Check the shape of a document and of each of its steps."""
    if not isinstance(data, dict):
        raise InputError(
            "A workflow document is a mapping with `steps`, and optionally `name` and `calculator`."
        )
    outline = validate(_Outline, data)
    steps: dict[str, Step] = {}
    for position, given in enumerate(outline.steps, start=1):
        label = given.get("id") or given.get("task")
        with located(f"step '{str(label)[:100]}'" if label else f"step {position}"):
            step = _parse_with_placeholders(with_known_case(given, _StepOutline.model_fields))
            if step.id in steps:
                raise InputError("this id is used twice. Give each step an id of its own.")
            steps[step.id] = step
            check_count(sum(len(step.tasks) for step in steps.values()))
    by_lower_case = {name.lower(): name for name in steps}
    for step in steps.values():
        step.sources[:] = [
            name if name in steps else by_lower_case.get(name.lower(), name) for name in step.sources
        ]
    if placeholders_in({"calculator": outline.calculator}):
        raise InputError("calculator: a setting that comes from a result belongs in a step's own calculator.")
    if isinstance(outline.calculator, str) and is_quick(outline.calculator):
        return Document(outline.name, [], steps, wants_quick=True)
    return Document(outline.name, _parse_calculators(outline.calculator), steps)


def _parse_with_placeholders(given: dict[str, Any]) -> Step:
    placeholders = placeholders_in(given)
    if not placeholders:
        return parse_step(given)
    for placeholder in placeholders:  # each must be the value of a known parameter that takes a number
        _first_valid(with_stand_ins(given, kept=placeholder))
    return replace(_first_valid(with_stand_ins(given)), given=given, placeholders=placeholders)


def _first_valid(versions: Iterator[dict[str, Any]]) -> Step:
    errors = []
    for version in versions:
        try:
            return parse_step(version)
        except InputError as error:
            errors.append(error)
    raise errors[0]


def parse_step(given: dict[str, Any]) -> Step:
    """Check one step that has numbers in all its places, and expand its ranges."""
    parameters = {key: value for key, value in given.items() if key not in _StepOutline.model_fields}
    misspelt = [key for key in parameters if "?" in suggest(key, ["task"])]
    if "task" not in given and misspelt:
        raise InputError(f"unknown key '{misspelt[0]}'. Did you mean 'task'?")
    outline = validate(_StepOutline, given)
    name = outline.task.lower()
    model = task_class(name)
    tasks: list[tuple[Task, Variant]] = []
    for entry in outline.each:
        tasks += [
            (task, entry | variant)
            for task, variant in expand(model, parameters | entry, _StepOutline.model_fields)
        ]
        check_count(len(tasks))
    sources = [outline.structure] if isinstance(outline.structure, str) else outline.structure or []

    _check_sources(name, model, sources)
    for task, _ in tasks:
        if isinstance(task, StructureSource):
            task.check_source()
    calculators = _parse_calculators(outline.calculator)
    if calculators and not model.calculates:
        raise InputError(
            f"calculator: {name} calculates nothing. Give it to a later step, or to the whole document."
        )
    return Step(outline.id or name, name, tasks, sources, calculators, given)


def _check_sources(name: str, model: type[Task], sources: list[str]) -> None:
    if name == "structure" and sources:
        raise InputError(
            "a structure step starts a workflow: give formula, file or job in place of structure."
        )
    if sources and not model.takes_structure:
        raise InputError(f"{name} takes no structure. Name its steps or jobs under its own parameters.")
    if name != "structure" and model.takes_structure and not sources:
        raise InputError(
            "structure is missing. Give the id of the step that it starts from, or of a stored job."
        )


def _parse_calculators(given: Any) -> CalculatorChoices:
    choices: CalculatorChoices = []
    with located("calculator"):
        for entry in [] if given is None else given if isinstance(given, list) else [given]:
            settings = with_known_case(entry, ["name"]) if isinstance(entry, dict) else {"name": entry}
            if not isinstance(settings.get("name"), str):
                raise InputError("give a name, such as emt or {name: espresso, protocol: fast}.")
            if is_quick(settings["name"]):
                raise InputError("quick stands alone, with no settings, as the whole document's calculator.")
            name = canonical_name(settings["name"])
            choices += expand(calculator_class(name), settings | {"name": name})
            check_count(len(choices))
    return _told_apart(choices) if len(choices) > 1 else choices


def _told_apart(choices: CalculatorChoices) -> CalculatorChoices:
    """Give each the variant that names just the settings in which they differ."""
    dumps = [calculator.model_dump(mode="json") for calculator, _ in choices]
    told_apart = []
    for (calculator, _), dump in zip(choices, dumps, strict=True):
        differing = [key for key in dump if any(other.get(key, dump[key]) != dump[key] for other in dumps)]
        told_apart.append((calculator, {key: dump[key] for key in differing}))
    return told_apart
