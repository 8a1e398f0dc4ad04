"""A run as a chain of segments. Their lengths do not depend on its own, so a longer run reuses a shorter."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from ase import units

from atomatic_wf.calculators.base import Method
from atomatic_wf.calculators.dynamics import Dynamics, Segment
from atomatic_wf.structures.value import Structure
from atomatic_wf.tasks.base import Calculating, Request, calculate

_LENGTHS = (10, 50, 500, 2_500, 10_000)  # steps
_LONGEST_SECONDS = 90


@dataclass
class Chain:
    structure: Structure
    method: Method
    goal: Dynamics  # with the velocities to go on from
    seconds_per_step: float
    count: int = 0

    def segment(self, label: str, n_steps: int) -> Calculating[Segment]:
        self.count += 1
        goal = replace(self.goal, n_steps=n_steps, seed=[self.goal.seed[0], self.count])
        found = yield from calculate(Request(label, self.structure, self.method, goal))
        self.structure = self.structure.replace(
            cell=found.structure.cell, positions=found.structure.positions
        )
        self.goal = replace(self.goal, velocities_A_ps=found.velocities_A_ps, memory=found.memory)
        return found

    def prepare(self, label: str, temperature_K: float, n_steps: int) -> Calculating[None]:
        """In the fixed cell. The run then starts from its own temperature."""
        own = self.goal
        self.goal = replace(own, ensemble="nvt", temperature_K=temperature_K, frame_every=n_steps)
        self._scale_velocities()
        for length in segment_lengths(n_steps, self.seconds_per_step):
            yield from self.segment(label, length)
        self.goal = replace(own, velocities_A_ps=self.goal.velocities_A_ps)
        self._scale_velocities()

    def _scale_velocities(self) -> None:
        velocities = _at_temperature(self.goal.velocities_A_ps, self.structure, self.goal.temperature_K)
        self.goal = replace(self.goal, velocities_A_ps=velocities, memory="")


def segment_lengths(n_steps: int, seconds_per_step: float) -> Iterator[int]:
    """They grow as the run does, up to a minute or so each."""
    done = 0
    while done < n_steps:
        most = min(_LONGEST_SECONDS / seconds_per_step, max(500, done / 2))
        length = max((n for n in _LENGTHS if n <= most and done % n == 0), default=_LENGTHS[0])
        yield min(length, n_steps - done)
        done += length


def first_velocities(structure: Structure, temperature_K: float, seed: int) -> np.ndarray:
    """Maxwell's, with the centre of mass at rest."""
    masses = structure.atomic_masses
    velocities = np.random.default_rng(seed).standard_normal((len(masses), 3)) / np.sqrt(masses)[:, None]
    return _at_temperature(
        velocities - np.average(velocities, axis=0, weights=masses), structure, temperature_K
    )


def kinetic_energy(n_atoms: int, temperature_K: np.ndarray | float) -> np.ndarray | float:
    return 1.5 * (n_atoms - 1) * units.kB * temperature_K


def _at_temperature(velocities: np.ndarray, structure: Structure, temperature_K: float) -> np.ndarray:
    present = structure.atomic_masses @ (velocities**2).sum(axis=1) / 2 / (1000 * units.fs) ** 2
    return np.round(velocities * np.sqrt(kinetic_energy(len(structure), temperature_K) / present), 10)
