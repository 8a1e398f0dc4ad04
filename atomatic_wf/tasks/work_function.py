"""The task `work_function`: that of a layer, or of a slab that the user built."""

import math
from typing import Annotated, Any, TypedDict

import numpy as np
from typing_extensions import override

from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.calculators.dft import as_dft
from atomatic_wf.calculators.electrostatics import Electrostatics
from atomatic_wf.calculators.goals import Goal
from atomatic_wf.calculators.sampling import mesh_of
from atomatic_wf.physics.slabs.work_functions import METHODS_TEXT, WORK_FUNCTION_AIM, work_functions
from atomatic_wf.physics.survey import gap_of, survey
from atomatic_wf.structures.core.flat import reduce_layer
from atomatic_wf.structures.core.symmetry import operations
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.outputs import MethodUsed
from atomatic_wf.workflow.task import Calculating, Values, Workload
from atomatic_wf.workflow.uncertainty.part import HasUncertainty


class WorkFunctionOutput(TypedDict):
    """What `work_function` gives."""

    work_function_eV: Annotated[float, "Through the upper face, which `add` covers"]
    bottom_work_function_eV: Annotated[float, "Through the lower face"]
    has_like_faces: Annotated[bool, "Whether symmetry turns one into the other"]
    has_gap: Annotated[bool, "If so, both count from the highest filled state"]
    method: MethodUsed


class WorkFunction(HasUncertainty):
    """Work function of a layer, or of your own slab, bare or covered, by DFT. For a crystal, use `surface`.

    It is the mean electrostatic potential in the vacuum, less the Fermi level. The atoms stay as they are, so
    relax them first; the vacuum is made 15 Å wide. The upper face is the one that your third cell vector
    points out of.

    Unlike faces get a dipole correction, and a value each. With an adsorbate on top, their difference is
    nearly the change that it causes.

    With a gap, the value counts from the highest filled state on the k-mesh, and so is the ionisation energy.
    The mesh of a hexagonal layer holds the corners of its zone.

    ## Checks

    The error bar is from the mesh and the cutoff; the slab's thickness is yours, and is not in it. A
    potential that is not flat in the vacuum is computed again with 6 Å more, and is a warning if it stays so.
    """

    Output = WorkFunctionOutput
    headline = ("work_function_eV",)
    dimensions = (2,)
    for_other_shapes = "For the faces of a crystal, use the task `surface` with `work_function: true`."
    goals = (Goal, Electrostatics)
    trusts_emt = False
    aims = {r"(bottom_)?work_function_eV": WORK_FUNCTION_AIM}
    varied_goals = (Electrostatics,)

    @override
    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        layer = reduce_layer(structure).primitive
        return Workload(2, 2 * calculator.core_seconds(layer, len(operations(layer))))

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, WorkFunctionOutput]]:
        calculator, reduction = material.calculator, reduce_layer(material.structure.replace(fixed=None))
        layer = reduction.primitive
        if material.context.survey is None:
            material = material.knowing(survey=gap_of((yield from survey(calculator, layer))).to_dict())
        method = material.method(layer)
        if "mesh" not in as_dft(calculator).knobs_given():
            method = _through_corners(method, layer)
        is_alike = bool(np.any(operations(layer).cartesian[:, 2, 2] < -0.99))
        found = yield from work_functions("potential", layer, method, calculator, is_alike)

        is_upside_down = reduction.rotation[2] @ material.structure.cell[2] < 0
        bottom, top = found.eV[::-1] if is_upside_down else found.eV
        return found.remarked_on(material, material.structure.formula), {
            "work_function_eV": top,
            "bottom_work_function_eV": bottom,
            "has_like_faces": is_alike,
            "has_gap": found.has_gap,
            "method": found.method,
        }

    @classmethod
    @override
    def summary(cls, output: Values) -> dict[str, Any]:
        bottom = (
            {} if output["has_like_faces"] else {"bottom_work_function_eV": output["bottom_work_function_eV"]}
        )
        return super().summary(output) | bottom

    @classmethod
    @override
    def methods_text(cls, outputs: list[Values]) -> str:
        is_corrected = not all(output["has_like_faces"] for output in outputs)
        return METHODS_TEXT + (" Unlike faces had a dipole correction." if is_corrected else "")


def _through_corners(method: Method, layer: Structure) -> Method:
    """Round a hexagonal layer's mesh up to threes, since its band edges often lie at K."""
    if not np.any(np.abs(operations(layer).cartesian[:, 0, 0] + 0.5) < 0.01):
        return method
    return method | {"kpoints": [*(3 * math.ceil(count / 3) for count in mesh_of(method)[:2]), 1]}
