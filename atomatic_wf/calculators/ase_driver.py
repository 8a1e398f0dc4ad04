"""Meet a Goal with any ASE calculator."""

from typing import TYPE_CHECKING, Any

import numpy as np

from atomatic_wf.calculators.goals import GPA_PER_EV_A3, Goal, Outcome
from atomatic_wf.calculators.relaxation.early_steps import SinglePoint
from atomatic_wf.calculators.relaxation.search import meet_goal
from atomatic_wf.engine.context import current_attempt
from atomatic_wf.structures.core.value import Structure

if TYPE_CHECKING:
    from ase import Atoms


def compute_with_ase(calculator: Any, structure: Structure, goal: Goal) -> Outcome:
    """Meet the goal with an ASE calculator, and keep a log of its steps in the job's record."""
    lines = ["step  energy (eV)  force left (eV/Å)  stress left (GPa)"]

    def measure(geometry: Structure) -> Outcome:
        atoms = geometry.to_atoms()
        atoms.calc = calculator
        stress = atoms.get_stress() * GPA_PER_EV_A3 if atoms.pbc.all() else np.zeros(6)
        forces = np.array(atoms.get_forces(apply_constraint=False), dtype=float)
        outcome = Outcome(geometry, _energy(atoms), forces, stress.astype(float))
        force, stress_left = goal.leftover(outcome)
        lines.append(f"{len(lines) - 1:4d}  {outcome.energy:.8f}  {force:.2e}  {stress_left:.2e}")
        return outcome

    try:
        return meet_goal(measure, structure, goal)
    finally:
        current_attempt().attach("ase.log", "\n".join(lines) + "\n")


def _energy(atoms: "Atoms") -> float:
    # With smearing it is the free energy whose derivatives the forces and the stress are.
    has_free_energy = "free_energy" in getattr(atoms.calc, "implemented_properties", ())
    return float(atoms.get_potential_energy(force_consistent=has_free_energy))


def as_ase_calculator(measure: SinglePoint, start: Structure) -> Any:
    """Wrap a code that gives single points as an ASE calculator, so that it can meet an `AseGoal`."""
    from ase.calculators.calculator import BaseCalculator

    class Measured(BaseCalculator):
        implemented_properties = ["energy", "forces", "stress"]  # noqa: RUF012

        def calculate(self, atoms: "Atoms", properties: Any, system_changes: Any) -> None:
            found = measure(start.replace(cell=atoms.cell.array, positions=atoms.positions, fixed=None))
            stress = found.stress / GPA_PER_EV_A3
            self.results = {"energy": found.energy, "forces": found.forces, "stress": stress}

    return Measured()
