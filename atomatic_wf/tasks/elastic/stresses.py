"""The stress under each strain and its opposite, by the cheapest way that relaxes the ions."""

from dataclasses import dataclass

import numpy as np

from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.structures.symmetry import Operations
from atomatic_wf.structures.value import Structure
from atomatic_wf.tasks.base import Calculating, Request, calculate, relaxation_goal
from atomatic_wf.tasks.elastic.internal_strain import LinearResponse, StrainModes
from atomatic_wf.tasks.procedures.voigt import strain_matrix

_MAX_CORRECTION = 0.03  # of the stress; a rough model's error on so little is a few parts in a thousand

Pair = tuple[np.ndarray, np.ndarray]  # the stresses under the strains, and under their opposites


@dataclass(frozen=True)
class Straining:
    structure: Structure
    symmetry: Operations
    strains: np.ndarray
    calculator: Calculator
    method: Method

    def clamped(self) -> Calculating[Pair]:
        outcomes = yield [self._request(strain, 0.0, "nothing") for strain in self._both_signs]
        return _halves([outcome.stress for outcome in outcomes])

    def relaxed(self) -> Calculating[Pair]:
        modes = StrainModes(self.structure, self.symmetry)
        if not modes.exist:
            return (yield from self.clamped())
        rough = self.calculator.rough_method(self.method)
        probe = modes.probe([strain / np.abs(strain).max() for strain in self.strains]) if rough else None
        response = None
        if rough and probe is not None:
            displaced = self.structure.replace(positions=self.structure.positions + probe)
            probed = yield from calculate(Request("displacement", displaced, rough, is_estimate=True))
            response = modes.response(probe, probed)
        if response and (stresses := (yield from self._predicted(response))):
            return stresses
        return (yield from self._mirrored(response))

    def _predicted(self, response: LinearResponse) -> Calculating[Pair | None]:
        """Single points at the predicted positions, corrected for the forces that are left."""
        outcomes = yield [
            self._request(strain, response.shift(strain), "nothing") for strain in self._both_signs
        ]
        plus, minus = _halves([outcome.stress for outcome in outcomes])
        add_plus, add_minus = _halves([response.stress_from_relaxing(outcome.forces) for outcome in outcomes])
        if np.abs(add_plus - add_minus).max() > _MAX_CORRECTION * np.abs(plus - minus).max():
            return None
        return plus + add_plus, minus + add_minus

    def _mirrored(self, response: LinearResponse | None) -> Calculating[Pair]:
        """Relax under each strain; under its opposite, start from the opposite shift."""
        requests = [
            self._request(strain, response.shift(strain) if response else 0.0, "ions")
            for strain in self.strains
        ]
        first = yield requests
        shifts = [
            (outcome.structure.scaled_positions - self.structure.scaled_positions) @ self.structure.cell
            for outcome in first
        ]
        second = yield [
            self._request(-strain, -np.round(shift, 7), "ions")
            for strain, shift in zip(self.strains, shifts, strict=True)
        ]
        return _halves([outcome.stress for outcome in [*first, *second]])

    @property
    def _both_signs(self) -> list[np.ndarray]:
        return [*self.strains, *-self.strains]

    def _request(self, strain: np.ndarray, shift: np.ndarray | float, move: str) -> Request:
        shifted = self.structure.replace(positions=self.structure.positions + shift)
        label = "strain " + " ".join(f"e{index + 1}={strain[index]:+g}" for index in np.flatnonzero(strain))
        goal = relaxation_goal(self.calculator, move)
        return Request(label, shifted.deformed(np.eye(3) + strain_matrix(strain)), self.method, goal)


def _halves(stresses: list[np.ndarray]) -> Pair:
    first, second = np.split(np.array(stresses), 2)
    return first, second
