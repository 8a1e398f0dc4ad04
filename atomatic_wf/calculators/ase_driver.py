"""Meet a Goal with any ASE calculator."""

from typing import TYPE_CHECKING, Any

import numpy as np

from atomatic_wf.calculators.goals import GPA_PER_EV_A3, Goal, Outcome
from atomatic_wf.calculators.volume_search import only_volume_is_free, search_volume
from atomatic_wf.engine.context import current_attempt
from atomatic_wf.structures.value import Structure

if TYPE_CHECKING:
    from ase import Atoms

_MAX_ATOMS_FOR_FULL_HESSIAN = 100


def compute_with_ase(calculator: Any, structure: Structure, goal: Goal) -> Outcome:
    lines = ["step  energy (eV)  force left (eV/Å)  stress left (GPa)"]

    def measure(atoms: "Atoms") -> Outcome:
        stress = atoms.get_stress() * GPA_PER_EV_A3 if atoms.pbc.all() else np.zeros(6)
        moved = structure.replace(positions=atoms.get_positions(), cell=atoms.cell.array.copy())
        outcome = Outcome(
            moved, _energy(atoms), np.array(atoms.get_forces(), dtype=float), stress.astype(float)
        )
        force, stress_left = goal.leftover(outcome)
        lines.append(f"{len(lines) - 1:4d}  {outcome.energy:.8f}  {force:.2e}  {stress_left:.2e}")
        return outcome

    def attached(geometry: Structure) -> "Atoms":
        atoms = geometry.to_atoms()
        atoms.calc = calculator
        return atoms

    try:
        if only_volume_is_free(structure, goal):
            return search_volume(lambda geometry: measure(attached(geometry)), structure, goal)
        atoms = attached(structure)
        outcome = measure(atoms)
        if goal.is_met(outcome):
            return outcome
        optimizer = _optimizer(atoms, goal)
        for _ in range(goal.max_steps):
            optimizer.step()
            if goal.is_met(outcome := measure(atoms)):
                return outcome
        raise goal.missed(outcome, goal.max_steps)
    finally:
        current_attempt().attach("ase.log", "\n".join(lines) + "\n")


def _energy(atoms: "Atoms") -> float:
    # With smearing it is the free energy whose derivatives the forces and the stress are.
    has_free_energy = "free_energy" in getattr(atoms.calc, "implemented_properties", ())
    return float(atoms.get_potential_energy(force_consistent=has_free_energy))


def _optimizer(atoms: "Atoms", goal: Goal) -> Any:
    from ase.filters import FrechetCellFilter
    from ase.optimize import BFGS, LBFGS

    moving: Any = atoms
    if goal.move != "ions":
        pressure = goal.pressure_GPa / GPA_PER_EV_A3
        moving = FrechetCellFilter(
            atoms,
            scalar_pressure=pressure,
            constant_volume=goal.move == "shape",
            exp_cell_factor=len(atoms) ** 0.5,  # makes a strain about as stiff as an atom's displacement
        )
    optimizer = BFGS if len(atoms) <= _MAX_ATOMS_FOR_FULL_HESSIAN else LBFGS
    return optimizer(moving, logfile=None, maxstep=0.1)
