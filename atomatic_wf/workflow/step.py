"""From the stored values that a step is given to the task and the material that it works on."""

from dataclasses import replace
from typing import Any, TypedDict

from atomatic_wf.errors import CalculationError
from atomatic_wf.plain import with_arrays
from atomatic_wf.workflow.inputs import Input, input_fields, with_inputs
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.stored import output_of
from atomatic_wf.workflow.task import Task
from atomatic_wf.workflow.task_parts import starting_from


class InputValue(TypedDict):
    name: str
    label: str
    task: str
    value: Any  # what that step's job returned; None if it did not finish


InputValues = dict[str, list[InputValue]]  # by parameter


def start_step(
    task: type[Task],
    parameters: dict[str, Any],
    calculator: dict[str, Any] | None,
    source: dict[str, Any] | None,
    inputs: InputValues,
) -> tuple[Task, Material]:
    """Every material comes with the step's calculator, and every input's warnings go on with the result."""

    def material_of(value: dict[str, Any]) -> Material:
        material = Material.from_value(value)
        return material.using(calculator) if calculator else material

    found: dict[str, list[Input]] = {}
    warnings: list[str] = []
    for parameter, given in inputs.items():
        found[parameter] = [
            Input(
                g["name"], g["label"], g["task"], with_arrays(output_of(g["value"])), material_of(g["value"])
            )
            for g in given
            if g["value"] is not None
        ]
        missing = "; ".join(entry["label"] for entry in given if entry["value"] is None)
        if not found[parameter]:
            raise CalculationError(f"{parameter}: {missing[:300]} did not finish.")
        if missing:
            warnings.append(
                f"Missing from the {parameter}, for not having finished: {missing}. The result holds only "
                "among the others; submit it again once that is mended."
            )
        warnings += [
            f"{entry.label}: {text}" for entry in found[parameter] for text in entry.material.warnings
        ]

    if task.takes_structure and source is None:
        raise CalculationError("The step that it starts from did not finish.")
    if source is None:
        first = next(
            found[name][0] for name, is_list in input_fields(task).items() if is_list and name in found
        )
        material = replace(first.material, warnings=())
    else:
        material = material_of(source)
    if calculator:
        structures = [material.structure, *(e.material.structure for given in found.values() for e in given)]
        warnings += [doubt for structure in structures for doubt in material.calculator.doubts(structure)]
    model = starting_from(with_inputs(task.model_validate(parameters), found), material)
    warnings += model.preview(material.structure).warnings if calculator else []
    return model, material.warned(*warnings)
