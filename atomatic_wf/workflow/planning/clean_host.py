"""A step such as `adsorption` hands on the crystal that it was given, which people take for its own cell."""

from atomatic_wf.workflow.planning.planned import PlannedStep
from atomatic_wf.workflow.registry import find_task
from atomatic_wf.workflow.task import Task
from atomatic_wf.workflow.task_parts import HasCells

ON_CLEAN_HOST = "hands on the structure that it was given, with no adsorbate, defect or new face"
_OFTEN_MEANT_FOR_ITS_CELL = ("md", "vibrations", "bands", "charges", "work_function", "reaction", "neb")


def clean_host_warnings(task: str, subjects: list[PlannedStep]) -> tuple[str, ...]:
    """Warn of a step that was probably meant for such a cell."""
    if task not in _OFTEN_MEANT_FOR_ITS_CELL:
        return ()
    for subject in subjects:
        name = subject.source.task if subject.is_stored and subject.source else subject.task
        if issubclass(find_task(name) or Task, HasCells):
            return (
                f"`{name}` {ON_CLEAN_HOST}. For the other cell, build it with "
                "`slab`, `supercell`, `add`, `remove` or `substitute`, and relax it.",
            )
    return ()
