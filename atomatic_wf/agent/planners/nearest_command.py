"""The `atomatic run` command that comes nearest to a request that could not be planned."""

import shlex
from collections.abc import Sequence
from difflib import get_close_matches

from atomatic_wf.agent.planners.english.phrases import takes_temperature, topics
from atomatic_wf.agent.planners.english.request import Reading, fewest_tasks
from atomatic_wf.calculators import QUICK, calculator_names
from atomatic_wf.prose import unique
from atomatic_wf.workflow.registry import task_class

_MOST_COMMANDS = 3


def nearest_commands(request: Reading) -> str:
    tasks = fewest_tasks(request.properties) or request.hinted_tasks or _misspelt_tasks(request)
    tasks = [task for task in tasks if task != "relax"] or tasks
    commands = [f"  {shlex.join(_command(task, request))}" for task in tasks[:_MOST_COMMANDS] or ["TASK"]]
    title = "The nearest command, which does only what it says (`atomatic tasks` lists tasks and settings):"
    return "\n".join([title, *commands])


def _command(task: str, request: Reading) -> list[str]:
    subjects = unique([*(material.formula for material in request.materials), *request.files, *request.ids])
    settings: dict[str, Sequence[object]] = {}
    if lattices := unique(material.prototype for material in request.materials if material.prototype):
        settings["structure.prototype"] = lattices
    settings["structure.a_A"] = request.lattice_constants if len(subjects) == 1 else []
    calculators = [name for name in request.calculators if name in (*calculator_names(), QUICK)]
    if task != "TASK":
        model = task_class(task)
        calculators = calculators or (["dft"] if request.protocol else [])
        settings["calculator.protocol"] = [request.protocol] if request.protocol else []
        settings["relax.pressure_GPa"] = request.pressures if model.needs_relaxed or task == "relax" else []
        settings[f"{task}.temperature_K"] = request.temperatures if takes_temperature(task) else []
        settings[f"{task}.miller"] = request.faces if "miller" in model.model_fields else []
    words = [
        "atomatic",
        "run",
        task,
        *(subjects or ["MATERIAL"]),
        *(["--calc", calculators[0]] if calculators else []),
        *(["--no-relax"] if request.as_given and task != "relax" else []),
    ]
    for key, values in settings.items():
        texts = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
        words += (
            ["--set", f"{key}={texts[0] if len(texts) == 1 else '[' + ','.join(texts) + ']'}"]
            if texts
            else []
        )
    return words


def _misspelt_tasks(request: Reading) -> list[str]:
    names = {name: name for name in topics()} | {topic: name for name, topic in topics().items()}
    words = [*request.unread, *(word for phrase in request.unread for word in phrase.split())]
    return unique(names[name] for word in words for name in get_close_matches(word.lower(), names, 1, 0.75))
