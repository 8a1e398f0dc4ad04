from typing import Any, ClassVar

from typing_extensions import override

from atomatic_wf.physics.description import STRUCTURE_HEADLINE, Description, describe, shape_summary
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.structure_source import StructureSource
from atomatic_wf.workflow.task import ANY_SHAPE, Calculating, Values
from atomatic_wf.workflow.task_parts import ChangesStructure


class StructureTask(ChangesStructure):
    """A step that only makes or changes atoms."""

    Output = Description
    headline = STRUCTURE_HEADLINE
    dimensions: ClassVar[tuple[int, ...]] = ANY_SHAPE
    calculates = False
    needs_relaxed = False

    @classmethod
    @override
    def summary(cls, output: Values) -> dict[str, Any]:
        return super().summary(output) | shape_summary(output)


class ImportStructure(StructureSource, StructureTask):
    """Start from a formula, a file or a database's entry.

    [Structures](../structures.md) covers names, prototypes, molecules, layers and file formats. It is read
    or built before anything is submitted, so a fault in it costs nothing.
    """

    phrases = {
        r"space groups?": "space_group_number",
        r"import": None,
    }
    usual_parameters = ("formula", "prototype", "file")

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, Description]]:
        yield from ()
        return material, describe(material.structure)
