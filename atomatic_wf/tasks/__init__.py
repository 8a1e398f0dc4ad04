"""Tasks by name. A new one is a module and a line in _TASKS."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from atomatic_wf.tasks.base import Task

_TASKS = {
    "structure": "structure:ImportStructure",
    "relax": "relax:Relax",
    "eos": "eos.task:Eos",
    "elastic": "elastic.task:Elastic",
    "phonons": "phonons.task:Phonons",
    "vacancy": "vacancy:Vacancy",
    "surface": "surface.task:Surface",
    "formation_energy": "formation_energy:FormationEnergy",
    "converge": "converge:Converge",
    "supercell": "edits:Supercell",
    "substitute": "edits:Substitute",
    "remove": "edits:Remove",
    "primitive": "edits:Primitive",
    "conventional": "edits:Conventional",
}
TASK_NAMES = tuple(_TASKS)

# A step's job returns its output with these keys beside it, for the next step.
HANDED_ON = ("structure", "warnings", "context")


def task_class(name: str) -> "type[Task]":
    return resolve_name(f"{__name__}.{_TASKS[name]}")
