"""Tasks by name: ours, and those of plug-ins."""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from atomatic_wf.errors import InputError, suggest
from atomatic_wf.installed import plugin_classes, refuse_if_broken

if TYPE_CHECKING:
    from atomatic_wf.workflow.task import Task

# No plug-in may take these names. They never grow.
RESERVED = {
    "structure": "structure:ImportStructure",
    "static": "static:Static",
    "relax": "relax.task:Relax",
    "eos": "eos.task:Eos",
    "elastic": "elastic.task:Elastic",
    "phonons": "phonons.task:Phonons",
    "vacancy": "vacancy:Vacancy",
    "surface": "surface.task:Surface",
    "formation_energy": "formation_energy:FormationEnergy",
    "cohesive_energy": "cohesive_energy:CohesiveEnergy",
    "converge": "converge:Converge",
    "supercell": "edits:Supercell",
    "substitute": "edits:Substitute",
    "remove": "edits:Remove",
    "primitive": "edits:Primitive",
    "conventional": "edits:Conventional",
}
# A new task goes here, where a plug-in's of the same name wins over it.
BUILT_IN = RESERVED | {
    "phases": "phases.task:Phases",
    "hull": "hull.task:Hull",
    "follow_mode": "follow_mode.task:FollowMode",
    "elastic_2d": "elastic.in_plane:Elastic2d",
    "orderings": "alloys:Orderings",
    "sqs": "alloys:Sqs",
    "rattle": "edits:Rattle",
    "moments": "edits:Moments",
    "qha": "qha.task:Qha",
    "md": "md.task:Md",
    "neb": "barriers.neb:Neb",
    "migration": "barriers.migration:Migration",
    "stacking_fault": "stacking_fault:StackingFault",
    "adsorption": "adsorption.task:Adsorption",
    "vibrations": "vibrations.task:Vibrations",
    "bands": "bands.task:Bands",
    "dielectric": "dielectric:Dielectric",
}


def task_names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *_plugin_tasks()]))


def all_tasks() -> "dict[str, type[Task]]":
    return {name: task_class(name) for name in task_names()}


def find_task(name: str) -> "type[Task] | None":
    """None also for the task of a plug-in that was removed."""
    if name not in RESERVED and name in _plugin_tasks():
        return _plugin_tasks()[name]
    return resolve_name(f"atomatic_wf.tasks.{BUILT_IN[name]}") if name in BUILT_IN else None


def task_class(name: str) -> "type[Task]":
    if task := find_task(name):
        return task
    refuse_if_broken(name)
    raise InputError(f"unknown task '{name[:60]}'. {suggest(name, task_names())}")


@cache
def _plugin_tasks() -> "dict[str, type[Task]]":
    from atomatic_wf.workflow.task import Task

    return plugin_classes(Task)
