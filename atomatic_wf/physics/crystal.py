"""The common start of every bulk property."""

from dataclasses import dataclass, replace

import numpy as np

from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.base import Method
from atomatic_wf.calculators.goals import Outcome
from atomatic_wf.calculators.relaxation.curvature import Secant, in_other_cell
from atomatic_wf.calculators.shared_mesh import with_shared_mesh
from atomatic_wf.physics.landscape import Landscape
from atomatic_wf.physics.relaxing.relaxation import Relaxation
from atomatic_wf.physics.survey import gap_of, survey
from atomatic_wf.physics.voigt import rotate_stress
from atomatic_wf.structures.core.flat import is_layer, reduce_layer
from atomatic_wf.structures.core.near_symmetry import group_symbol, higher_symmetries
from atomatic_wf.structures.core.reduction import Reduction, reduce_cell
from atomatic_wf.structures.core.shapes import require_bulk
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.task import Calculating


@dataclass(frozen=True)
class Crystal:
    """A material that is ready for a bulk property, with the way to its primitive cell."""

    material: Material
    reduction: Reduction

    @property
    def primitive(self) -> Structure:
        """The primitive cell, in its standard frame."""
        return self.reduction.primitive

    @property
    def method(self) -> Method:
        """The method for the primitive cell, with any k-mesh that its relaxation fixed."""
        material = self.material
        return with_shared_mesh(material.method(self.primitive), self.primitive, material.context.shared_mesh)

    def reference(self, method: Method) -> Outcome | None:
        """Return the relaxation's own outcome for the primitive cell, if it used this very method."""
        context, (rotation, atoms) = self.material.context, self._frame
        if not context.reference or context.reference["method"] != method:
            return None
        forces = np.array(
            (context.calculated or {}).get("forces_eV_A", 0 * self.material.structure.positions)
        )
        return Outcome(
            self.primitive,
            context.reference["energy_per_atom_eV"] * len(atoms),
            forces[atoms] @ rotation.T,
            rotate_stress(context.reference["stress_GPa"], rotation),
        )

    def landscape(self) -> Landscape:
        """Return the energy around the primitive cell, as far as the relaxation learned it."""
        secants = np.array(self.material.context.secants or [])
        return Landscape(self.primitive, [in_other_cell(Secant(*pair), *self._frame) for pair in secants])

    @property
    def _frame(self) -> tuple[np.ndarray, np.ndarray]:
        """The rotation to the primitive cell, and one of the material's atoms for each of its atoms."""
        return self.reduction.rotation, self.reduction.firsts


def prepare_crystal(material: Material, or_layer: bool = False) -> Calculating[Crystal]:
    """Drop constraints, relax again after a change of calculator, find the gap, and reduce the cell."""
    is_flat = or_layer and is_layer(material.structure)
    if not is_flat:
        require_bulk(material.structure, "A bulk property")
    if material.structure.fixed is not None:
        held = material.structure.fixed.any(axis=1).sum()
        material = material.warned(
            f"The constraints on {held} atoms were dropped here: they would cancel the strain."
        )
    context = material.context
    if context.relaxed_with and load_calculator(context.relaxed_with) != material.calculator:
        material = yield from relax_freely(material, cell=context.cell_is_relaxed)
    reduction = (reduce_layer if is_flat else reduce_cell)(material.structure)
    near = None if material.context.relaxed_with else next(higher_symmetries(reduction.primitive), None)
    if near:
        material = material.warned(
            f"The crystal is {group_symbol(reduction.primitive)}, but nearly {group_symbol(near)}, whose "
            "axes and faces may be others. Relax it first: that finds which it is."
        )
    if material.context.survey is None:
        found = yield from survey(material.calculator, reduction.primitive)
        material = material.knowing(survey=gap_of(found).to_dict())
    return Crystal(material, reduction)


def relaxed(material: Material) -> Calculating[Material]:
    """Return the material, relaxed with its present calculator at its pressure, unless it already is."""
    context = material.context
    is_whole = context.cell_is_relaxed or not material.structure.pbc.any()
    if is_whole and context.relaxed_with and load_calculator(context.relaxed_with) == material.calculator:
        return material
    return (yield from relax_freely(material))


def relax_freely(material: Material, cell: bool = True) -> Calculating[Material]:
    """Relax at the material's pressure. Constraints hold nothing, but stay on the structure."""
    start = material.structure
    if cell:
        relax = Relaxation(material.context.pressure_GPa, cell="plane" if is_layer(start) else True)
    else:
        relax = Relaxation(cell=False)
    material, _ = yield from relax.run(material.with_structure(start.replace(fixed=None)))
    return replace(
        material,
        structure=start.replace(cell=material.structure.cell, positions=material.structure.positions),
    )
