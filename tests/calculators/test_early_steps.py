"""Cheap early steps change the cost of a relaxation, and not where it ends."""

from dataclasses import replace

import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.emt import EMT
from pytest import approx

from atomatic_wf.calculators.goals import Goal, Outcome
from atomatic_wf.calculators.relaxation.early_steps import EarlySteps
from atomatic_wf.calculators.relaxation.search import meet_goal
from atomatic_wf.errors import CalculationError
from atomatic_wf.structures.core.ase_atoms import from_atoms

GOAL = Goal("ions", max_force_eV_A=0.005, max_steps=100)


def start():
    atoms = bulk("Cu", cubic=True).repeat([2, 1, 1])
    atoms[0].symbol = "Au"
    atoms.rattle(0.1, seed=3)
    return from_atoms(atoms)


def true_point(structure):
    atoms = structure.to_atoms()
    atoms.calc = EMT()
    return Outcome(structure, atoms.get_potential_energy(), atoms.get_forces(), np.zeros(6))


class Code:
    """EMT, with as much noise in its cheap forces as it is allowed, times a factor."""

    def __init__(self, noise_factor=1.0, coarse_error=0.02):
        self.calls, self.chance = [], np.random.default_rng(0)
        self.noise_factor, self.coarse_error = noise_factor, coarse_error

    def exact(self, structure):
        self.calls.append("exact")
        return true_point(structure)

    def rough(self, structure, noise, kind="rough"):
        self.calls.append(kind)
        outcome = true_point(structure)
        errors = self.chance.normal(0, self.noise_factor * noise / 3, outcome.forces.shape)
        return replace(outcome, energy=0.0, forces=outcome.forces + errors - errors.mean(axis=0))

    def coarse(self, structure, noise):
        return self.rough(structure, noise + self.coarse_error, "coarse")

    def relax(self, goal=GOAL):
        return meet_goal(self.exact, start(), goal, EarlySteps(self.rough, self.coarse))


@pytest.fixture(scope="module")
def energy():
    return meet_goal(true_point, start(), GOAL).energy


def is_true_minimum(outcome, energy):
    return GOAL.is_met(true_point(outcome.structure)) and outcome.energy == approx(energy, abs=1e-4)


def test_most_steps_are_cheap_and_the_last_is_exact(energy):
    code = Code()
    assert is_true_minimum(code.relax(), energy)
    assert code.calls == sorted(code.calls, key=["coarse", "rough", "exact"].index)
    assert code.calls[0] == "coarse" and 1 <= code.calls.count("exact") <= 3


@pytest.mark.parametrize("code", [Code(noise_factor=5), Code(coarse_error=0.3)])
def test_far_more_noise_than_was_promised_only_costs_steps(energy, code):
    assert is_true_minimum(code.relax(), energy)


def test_a_cheap_step_that_fails_is_done_exactly(energy):
    code = Code()
    code.rough = lambda *_: None
    assert is_true_minimum(code.relax(), energy) and set(code.calls) == {"exact"}


def test_a_relaxation_that_runs_out_of_steps_is_judged_exactly():
    code = Code()
    with pytest.raises(CalculationError, match="did not converge in 2 steps"):
        code.relax(goal=replace(GOAL, max_steps=2))
    assert code.calls[-1] == "exact"
