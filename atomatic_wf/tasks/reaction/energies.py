"""The energies of a reaction's cells, computed so that they may be subtracted."""

from dataclasses import dataclass, replace

import numpy as np

from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.calculators.dft import is_dft
from atomatic_wf.calculators.goals import GPA_PER_EV_A3
from atomatic_wf.calculators.sampling import mesh_of
from atomatic_wf.physics.relaxing.relaxation import Relaxation
from atomatic_wf.physics.survey import gap_of, survey
from atomatic_wf.structures.core.edit import supercell
from atomatic_wf.structures.core.flat import is_free_standing
from atomatic_wf.structures.core.reduction import reduce_cell
from atomatic_wf.structures.core.shapes import periodic_dimensions
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.inputs import Input
from atomatic_wf.workflow.material import Change, Material
from atomatic_wf.workflow.task import Calculating, Request, calculate
from atomatic_wf.workflow.uncertainty.sums import CellEnergy

_LEAST_DEFECT_ATOMS = 12  # in a primitive cell that holds a defect, rather than another compound
_MOST_STRAIN = 0.04  # between a defect's cell and the perfect crystal's


@dataclass(frozen=True)
class Cell:
    """One side's member, with the enthalpy of the whole of it."""

    name: str
    material: Material
    enthalpy_eV: float
    method: Method | None
    was_relaxed_here: bool = False
    computed: CellEnergy | None = None  # the cell that stood in for it, where its method is known
    was_relaxed_again: bool = False  # since it had other settings

    @property
    def structure(self) -> Structure:
        """Its atoms."""
        return self.material.structure

    @property
    def mesh(self) -> list[int]:
        """Its numbers of k-points, whichever axis each belongs to."""
        return sorted(mesh_of(self.method or {}))


def relaxation_for(material: Material) -> Relaxation:
    """Return how a cell is relaxed that nobody has relaxed. A slab keeps its lattice."""
    if periodic_dimensions(material.structure) == 3:
        return Relaxation(material.context.pressure_GPa)
    return Relaxation(cell=is_free_standing(material.structure) and not material.context.is_cut_slab)


def with_energy(given: Input, calculator: Calculator) -> Calculating[Cell]:
    """Take the energy that the input has with these settings, or do again what gave it one, or relax it."""
    material = given.material
    if material.calculator != calculator:
        material = material.after(Change.CALCULATOR).knowing(calculator=calculator.model_dump(mode="json"))
    context, structure = material.context, material.structure
    is_single_point = given.task == "static"
    is_settled = context.relaxed_with is None or load_calculator(context.relaxed_with) == calculator
    if context.calculated and (is_settled or is_single_point):
        own_method = given.output.get("method") if given.task in ("relax", "static") else None
        method = own_method or (context.reference or {}).get("method")
        energy, computed = context.calculated["energy_eV"], None
        if method and is_single_point:
            primitive = reduce_cell(structure, symprec=1e-7).primitive
            computed = CellEnergy(given.name, primitive, method, energy * len(primitive) / len(structure))
        elif method:
            computed = Relaxation(cell=context.cell_is_relaxed).cell_energy(
                given.name, structure, energy, method
            )
        return Cell(given.name, material, _enthalpy(energy, material), method, computed=computed)
    if is_single_point:
        return (yield from _single_point(given.name, material))

    relaxation = relaxation_for(material)
    if context.relaxed_with and not context.cell_is_relaxed:
        relaxation = Relaxation(cell=False)
    material, output = yield from relaxation.run(material)
    enthalpy = output["enthalpy_per_atom_eV"] * len(structure)
    computed = relaxation.cell_energy(given.name, material.structure, output["energy_eV"], output["method"])
    is_new = context.relaxed_with is None
    return Cell(given.name, material, enthalpy, output["method"], is_new, computed, not is_new)


def on_mesh_of_defects(cell: Cell, others: list[Cell]) -> Calculating[Cell]:
    """Compute a perfect crystal again in the cell of its defect, so that the errors of the mesh cancel."""
    if not is_dft(cell.material.calculator) or not cell.structure.pbc.all():
        return cell
    for defect in sorted(others, key=lambda other: -len(other.structure)):
        matrix = _repeat_that_fits(cell.structure, defect.structure)
        if matrix is None:
            continue
        whole = supercell(cell.structure.replace(fixed=None), matrix)
        method = cell.material.method(whole)
        if sorted(mesh_of(method)) == defect.mesh:
            outcome = yield from calculate(Request("in the cell of the defect", whole, method))
            energy = outcome.energy * len(cell.structure) / len(whole)
            computed = CellEnergy.of(cell.name, outcome, method)
            return replace(
                cell, enthalpy_eV=_enthalpy(energy, cell.material), method=method, computed=computed
            )
    return cell


def _repeat_that_fits(crystal: Structure, defect: Structure) -> np.ndarray | None:
    """Return the matrix that repeats a small crystal to the cell of a defect in it, if there is one."""
    if not defect.pbc.all() or len(defect) < _LEAST_DEFECT_ATOMS:
        return None
    exact = defect.cell @ np.linalg.inv(crystal.cell)
    matrix = np.rint(exact).astype(int)
    if (
        abs(np.linalg.det(matrix)) < 0.5
        or np.abs(np.linalg.solve(matrix, exact) - np.eye(3)).max() > _MOST_STRAIN
    ):
        return None
    small, large = (len(reduce_cell(own).primitive) for own in (crystal, defect))
    return matrix if large >= max(2 * small, _LEAST_DEFECT_ATOMS) else None


def _single_point(name: str, material: Material) -> Calculating[Cell]:
    primitive = reduce_cell(material.structure, symprec=1e-7).primitive
    if material.context.survey is None:
        found = yield from survey(material.calculator, primitive)
        material = material.knowing(survey=gap_of(found).to_dict())
    method = material.method(primitive)
    outcome = yield from calculate(Request("single point", primitive, method))
    energy = outcome.energy * len(material.structure) / len(primitive)
    return Cell(
        name, material, _enthalpy(energy, material), method, computed=CellEnergy.of(name, outcome, method)
    )


def _enthalpy(energy_eV: float, material: Material) -> float:
    pressure = material.context.pressure_GPa
    return float(energy_eV + (pressure * material.structure.volume / GPA_PER_EV_A3 if pressure else 0.0))
