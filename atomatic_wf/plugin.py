"""All that a plug-in imports. docs/plugins.md has a worked example."""

from atomatic_wf.api.conformance import check_calculator, check_task
from atomatic_wf.calculators.ase_calculator import AseCalculator
from atomatic_wf.calculators.goals import AseGoal, GoalResult
from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.physics.crystal import relaxed
from atomatic_wf.prose import Citation
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.inputs import Input, Inputs
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.task import Calculating, Request, Task, Workload

__all__ = [
    "AseCalculator",
    "AseGoal",
    "Calculating",
    "CalculationError",
    "Citation",
    "GoalResult",
    "Input",
    "InputError",
    "Inputs",
    "Material",
    "Request",
    "Structure",
    "Task",
    "Workload",
    "check_calculator",
    "check_task",
    "relaxed",
]
