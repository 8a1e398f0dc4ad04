"""Tasks by name. A plug-in's wins over a built-in one of the same name, except for `structure`."""

from collections.abc import Mapping
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from atomatic_wf.errors import InputError, suggest
from atomatic_wf.installed import plugin_classes, refuse_if_broken
from atomatic_wf.workflow.stored import DESCRIBED

if TYPE_CHECKING:  # only so that listing the names loads nothing heavy; task.py does not import this module
    from atomatic_wf.workflow.task import Task

BUILT_IN = {
    "structure": "structure:ImportStructure",
    "static": "static:Static",
    "relax": "relax.task:Relax",
    "eos": "eos.task:Eos",
    "elastic": "elastic.task:Elastic",
    "phonons": "phonons.task:Phonons",
    "vacancy": "vacancy:Vacancy",
    "defect": "defect:Defect",
    "surface": "surface.task:Surface",
    "formation_energy": "formation_energy:FormationEnergy",
    "cohesive_energy": "cohesive_energy:CohesiveEnergy",
    "converge": "converge:Converge",
    "supercell": "edits:Supercell",
    "substitute": "edits:Substitute",
    "remove": "edits:Remove",
    "slab": "building.slab:Slab",
    "add": "building.add:Add",
    "strain": "building.strain:Strain",
    "fix": "edits:Fix",
    "stack": "building.stack:Stack",
    "nanoparticle": "building.nanoparticle:Nanoparticle",
    "primitive": "edits:Primitive",
    "conventional": "edits:Conventional",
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
    "melting": "melting.task:Melting",
    "conductivity": "conductivity.task:Conductivity",
    "thermal_conductivity": "thermal_conductivity.task:ThermalConductivity",
    "short_range_order": "short_range_order.task:ShortRangeOrder",
    "quench": "quench:Quench",
    "neb": "barriers.neb:Neb",
    "migration": "barriers.migration:Migration",
    "stacking_fault": "stacking_fault.task:StackingFault",
    "grain_boundary": "grain_boundary.task:GrainBoundary",
    "adsorption": "adsorption.task:Adsorption",
    "vibrations": "vibrations.task:Vibrations",
    "bands": "bands.task:Bands",
    "dielectric": "dielectric:Dielectric",
    "charges": "charges:Charges",
    "work_function": "work_function:WorkFunction",
    "check": "check:Check",
    "xrd": "xrd.task:Xrd",
    "select": "select:Select",
    "calculate": "calculate:Calculate",
    "reaction": "reaction.task:Reaction",
}


def task_names() -> list[str]:
    """Return the names of the built-in tasks, and then those of plug-ins."""
    return list(dict.fromkeys([*BUILT_IN, *_plugin_tasks()]))


def all_tasks() -> "dict[str, type[Task]]":
    """Return every task by its name. This imports them all."""
    return {name: task_class(name) for name in task_names()}


def is_built_in(name: str) -> bool:
    """Tell whether the name means one of our tasks, which no plug-in has taken."""
    return name in BUILT_IN and name not in _plugin_tasks()


def find_task(name: str) -> "type[Task] | None":
    """Return the task of that name, or None, as for that of a plug-in that was removed."""
    return _plugin_tasks().get(name) or _built_in_task(name)


def task_class(name: str) -> "type[Task]":
    """Return the task of that name, or raise InputError with the nearest names."""
    task = find_task(name)
    if task is None:
        refuse_if_broken(name)
        raise InputError(f"unknown task '{name[:60]}'. {suggest(name, task_names())}")
    return task


def task_that_made(name: str, value: Mapping[str, Any]) -> "type[Task] | None":
    """Return the task that stored this value, even if its name has changed hands since."""
    if DESCRIBED not in value:  # no plug-in had a part in it
        return _built_in_task(name) or find_task(name)
    if "is_own_task" not in value[DESCRIBED]:
        return find_task(name)
    return _plugin_tasks().get(name) if value[DESCRIBED]["is_own_task"] else _built_in_task(name)


def _built_in_task(name: str) -> "type[Task] | None":
    return resolve_name(f"atomatic_wf.tasks.{BUILT_IN[name]}") if name in BUILT_IN else None


@cache
def _plugin_tasks() -> "dict[str, type[Task]]":
    from atomatic_wf.workflow.task import Task

    offered = plugin_classes(Task)
    offered.pop("structure", None)  # the planner itself reads that step
    return offered
