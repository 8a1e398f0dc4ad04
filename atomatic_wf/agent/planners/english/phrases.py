"""The phrases by which tasks and calculators say that they are asked for."""

import re
from collections import defaultdict
from collections.abc import Iterator

from atomatic_wf.agent.planners.english.scanner import TAKEN, Scanner
from atomatic_wf.agent.planners.english.task_words import words_for
from atomatic_wf.agent.planners.english.vocabulary import NOT_A_CRYSTAL, NOT_COMPUTED
from atomatic_wf.calculators import ALIASES, calculator_class, calculator_names
from atomatic_wf.quantities import label_of
from atomatic_wf.workflow.registry import all_tasks
from atomatic_wf.workflow.task import Task
from atomatic_wf.workflow.task_parts import ChangesStructure


def asked_for_tasks() -> dict[str, type[Task]]:
    """All but the edits, which a document must spell out."""
    return {
        name: task
        for name, task in all_tasks().items()
        if task.calculates or task.phrases or not issubclass(task, ChangesStructure)
    }


def topics() -> dict[str, str]:
    return {name: words_for(name).topic or name.replace("_", " ") for name in asked_for_tasks()}


def hints() -> dict[str, str]:
    return {name: words_for(name).hints for name in asked_for_tasks() if words_for(name).hints}


def take_properties(scanner: Scanner) -> None:
    """The longest phrase takes its words first: "vacancy formation energy" is no formation energy."""
    claims: dict[tuple[int, int], dict[str, str | None]] = defaultdict(dict)
    for name, task in asked_for_tasks().items():
        for pattern, output in (task.phrases or {_as_pattern(name): None}).items():
            for match in scanner.phrases(pattern):
                claims[match.span()].setdefault(name, output and match.expand(output))
    for match in scanner.phrases(NOT_COMPUTED):
        claims.setdefault(match.span(), {})
    spelled_out = set(claims)
    for name, key, pattern in _headline_names():
        for match in scanner.phrases(pattern):
            if match.span() not in spelled_out:
                claims[match.span()].setdefault(name, key)
    for (start, end), tasks in sorted(claims.items(), key=lambda claim: claim[0][0] - claim[0][1]):
        if TAKEN in scanner.rest[start:end]:
            continue
        if tasks:
            scanner.take((start, end), "property", tuple(tasks))
            scanner.take((start, end), "quantity", *filter(None, tasks.values()))
        else:
            scanner.take((start, end), "obstacle", f"No task computes '{scanner.text[start:end]}'.")


def take_parameters(scanner: Scanner) -> None:
    for name in (tasks[0] for tasks in scanner.values("property")):
        for pattern, given in words_for(name).parameter_phrases.items():
            for match in scanner.phrases(pattern):
                values = {key: match.expand(v) if isinstance(v, str) else v for key, v in given.items()}
                scanner.take(match.span(), "parameter", *((name, *item) for item in values.items()))
    for match in scanner.phrases(NOT_A_CRYSTAL):
        scanner.take(match.span(), "obstacle", f"Only `md` computes what is '{match[0]}'.")


def takes_faces(task: str) -> bool:
    return "miller" in all_tasks()[task].model_fields


def take_fillers(scanner: Scanner) -> None:
    for tasks in scanner.values("property"):
        fillers = words_for(tasks[0]).fillers
        if fillers:
            for match in scanner.phrases(fillers):
                scanner.take(match.span())


def ranks_lattices(scanner: Scanner) -> bool:
    return any(words_for(tasks[0]).usual_candidates for tasks in scanner.values("property"))


def takes_temperature(task: str) -> bool:
    return "temperature_K" in all_tasks()[task].model_fields


def _headline_names() -> Iterator[tuple[str, str, str]]:
    """A headline output needs no phrase, unless its name is one word, which could mean anything."""
    # Relaxing comes first, as a single point has some of its outputs too.
    tasks = sorted(asked_for_tasks().items(), key=lambda entry: not issubclass(entry[1], ChangesStructure))
    for name, task in tasks:
        for key in task.headline if task.calculates else ():
            label = label_of(key, short=False)
            if " " in label and not label.startswith("n "):
                yield name, key, f"{_as_pattern(label)}s?(?: per atom)?"


def take_calculators(scanner: Scanner) -> None:
    for name in calculator_names():
        spellings = [name, *(alias for alias, target in ALIASES.items() if target == name)]
        for pattern in filter(
            None,
            [calculator_class(name).phrases, *map(_as_pattern, sorted(spellings, key=len, reverse=True))],
        ):
            for match in scanner.phrases(pattern):
                scanner.take(match.span(), "calculator", name)


def _as_pattern(name: str) -> str:
    return "[ _]".join(map(re.escape, re.split("[ _]", name)))
