"""The common start of every bulk property."""

from dataclasses import dataclass, replace
from typing import Any

from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.base import Method
from atomatic_wf.structures.reduction import Reduction, reduce_cell
from atomatic_wf.structures.shapes import require_bulk
from atomatic_wf.structures.value import Structure
from atomatic_wf.tasks.base import Calculating
from atomatic_wf.tasks.material import Material
from atomatic_wf.tasks.procedures.survey import gap_of, survey
from atomatic_wf.tasks.relax import Relax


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
        material = material.knowing(survey=gap_of(found).to_dict())
    return Crystal(material, reduction)


def relaxed(material: Material) -> Calculating[Material]:
    """The material, relaxed with its present calculator at its pressure; unless it already is."""
    context = material.context
    is_whole = context.cell_is_relaxed or not material.structure.pbc.any()
    if is_whole and context.relaxed_with and load_calculator(context.relaxed_with) == material.calculator:
        return material
    return (yield from relax_freely(material))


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
