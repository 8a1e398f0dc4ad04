"""A slab that was cut from a crystal stands for its surface, and so keeps the crystal's lattice."""

from atomatic_wf.workflow.planning.planned import PlannedStep
from atomatic_wf.workflow.task import Task
from atomatic_wf.workflow.task_parts import RelaxingTask


def with_lattice_kept(task: Task, parent: PlannedStep | None) -> Task:
    """Have a relaxation of such a slab move only its ions, unless the user said what moves."""
    is_open = isinstance(task, RelaxingTask) and task.model_fields_set.isdisjoint({"cell", "pressure_GPa"})
    return task.model_copy(update={"cell": False}) if is_open and _is_cut(parent) else task


def _is_cut(step: PlannedStep | None) -> bool:
    while step is not None:
        if step.task == "slab":
            return True
        if step.parent is None and step.source:
            return bool(step.source.material.context.is_cut_slab)
        step = step.parent
    return False
