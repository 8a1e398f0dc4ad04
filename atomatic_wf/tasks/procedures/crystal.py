"""The common start of every bulk property."""

from dataclasses import dataclass, replace
from typing import Any

from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.base import Method
from atomatic_wf.structures.checks import require_bulk
from atomatic_wf.structures.reduction import Reduction, reduce_cell
from atomatic_wf.structures.value import Imported, Structure
from atomatic_wf.tasks.base import Calculating, Task
from atomatic_wf.tasks.material import Material
from atomatic_wf.tasks.procedures.survey import survey
from atomatic_wf.tasks.relax import Relax


class BulkTask(Task):
    def preview(self, structure: Structure) -> Imported:
        require_bulk(structure, "A bulk property")
        return Imported(structure)


@dataclass(frozen=True)
class Crystal:
    material: Material
    reduction: Reduction

    @property
    def primitive(self) -> Structure:
        return self.reduction.primitive

    def reference(self, method: Method) -> dict[str, Any] | None:
        """The relaxation's own stress and energy, if they were computed with this very method."""
        reference = self.material.context.reference
        return reference if reference and reference["method"] == method else None


def prepare_crystal(material: Material) -> Calculating[Crystal]:
    """Drop constraints, relax again after a change of calculator, find the gap, and reduce the cell."""
    require_bulk(material.structure, "A bulk property")
    if material.structure.fixed is not None:
        held = material.structure.fixed.any(axis=1).sum()
        material = material.warned(
            f"The constraints on {held} atoms were dropped here: they would cancel the strain."
        )
    context = material.context
    if context.relaxed_with and load_calculator(context.relaxed_with) != material.calculator:
        material = yield from relax_freely(material, cell=context.cell_is_relaxed)
    reduction = reduce_cell(material.structure)
    if material.context.survey is None:
        found = yield from survey(material.calculator, reduction.primitive)
        material = material.knowing(survey={"gap_eV": found and found.gap})
    return Crystal(material, reduction)


def relax_freely(material: Material, cell: bool = True) -> Calculating[Material]:
    """Relax at the material's pressure. Constraints hold nothing, but stay on the structure."""
    start = material.structure
    relax = Relax.model_validate(
        {"pressure_GPa": material.context.pressure_GPa if cell else 0.0, "cell": cell}
    )
    material, _ = yield from relax.run(material.with_structure(start.replace(fixed=None)))
    return replace(
        material,
        structure=start.replace(cell=material.structure.cell, positions=material.structure.positions),
    )
