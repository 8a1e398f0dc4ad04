"""The work functions of the slabs behind surface energies."""

from typing import Any

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.physics.slabs.work_functions import WorkFunctions, work_functions
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.side_by_side import side_by_side
from atomatic_wf.workflow.stored import SUMS
from atomatic_wf.workflow.task import Calculating, Values


def add_work_functions(material: Material, output: dict[str, Any]) -> Calculating[Material]:
    """Put them into the output, and return the material with what must be said of them."""
    found = yield from of_each_face(output, material.calculator)
    output["work_function_eV"] = {face: min(own.eV) for face, own in found.items()}
    for face, own in found.items():
        material = own.remarked_on(material, f"({face})")
        if not output["slabs"][face]["has_like_faces"]:
            output["slabs"][face]["work_functions_eV"] = list(own.eV)
    return material


def of_each_face(output: Values, calculator: Calculator) -> Calculating[dict[str, WorkFunctions]]:
    """Find them for the first slab in each face's sum of energies."""
    running = {}
    for (_, face), [(_, slab), *_] in output[SUMS].items():
        is_alike = output["slabs"][face]["has_like_faces"]
        running[face] = work_functions(
            f"({face}) potential", slab.structure, slab.method, calculator, is_alike
        )
    return (yield from side_by_side(running))
