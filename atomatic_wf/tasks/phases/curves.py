"""A phase's enthalpy against pressure, from its energy against volume; and where the lowest phase changes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from atomatic_wf.calculators.goals import GPA_PER_EV_A3, Outcome
from atomatic_wf.calculators.relaxation.volume import MODULUS_DERIVATIVE, guess_modulus
from atomatic_wf.physics.comparison import Candidate
from atomatic_wf.physics.crystal import prepare_crystal
from atomatic_wf.physics.landscape import Landscape
from atomatic_wf.physics.volumes.scan import VolumeScanner
from atomatic_wf.workflow.task import Calculating, calculate

_LEAST_RATIO = 0.45  # of the first volume
_STEP = 0.04  # in ln V


@dataclass(frozen=True)
class Curve:
    """The calculated volumes of one phase, from which its enthalpy follows at any pressure among them."""

    points: list[Outcome]  # by falling volume
    scanner: VolumeScanner

    @property
    def volumes(self) -> np.ndarray:
        """The volumes per atom in Å³."""
        return np.array([point.structure.volume / len(point.structure) for point in self.points])

    @property
    def energies(self) -> np.ndarray:
        """The energies per atom in eV."""
        return np.array([point.energy / len(point.structure) for point in self.points])

    @property
    def reach_GPa(self) -> float:
        """The highest pressure whose volume lies among those computed."""
        volumes, energies = self._smooth
        return float(((energies[-1] - energies[:-1]) / (volumes[:-1] - volumes[-1])).min() * GPA_PER_EV_A3)

    def at(self, pressures: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the enthalpy and the volume per atom at each pressure in GPa."""
        volumes, energies = self._smooth
        enthalpies = energies + np.multiply.outer(pressures, volumes) / GPA_PER_EV_A3
        return enthalpies.min(axis=-1), volumes[enthalpies.argmin(axis=-1)]

    def extended(self, pressure_GPa: float) -> Calculating["Curve"]:
        """Return the curve with as many smaller volumes as it needs to reach that pressure."""
        curve = self
        while curve.reach_GPa < pressure_GPa and curve.volumes[-1] > _LEAST_RATIO * curve.volumes[1]:
            last, before = curve.points[-1], curve.points[-2]
            modulus = (last.pressure - before.pressure) / np.log(curve.volumes[-2] / curve.volumes[-1])
            modulus = max(modulus, guess_modulus(last.structure) / 4)
            squeeze = (
                np.log1p(MODULUS_DERIVATIVE * (pressure_GPa - curve.reach_GPa) / modulus) / MODULUS_DERIVATIVE
            )
            ratios = _ratios(range(-int(np.clip(np.ceil(squeeze / _STEP), 1, 4)), 1))
            points = yield from curve.scanner.points(last, ratios, Landscape(last.structure))
            curve = replace(curve, points=[*curve.points, *points[-2::-1]])
        return curve

    @cached_property
    def _smooth(self) -> tuple[np.ndarray, np.ndarray]:
        """A spline in V^(−2/3), in which Birch–Murnaghan's form is one cubic."""
        from scipy.interpolate import CubicSpline

        volumes = np.linspace(self.volumes[0], self.volumes[-1], 4_000)
        return volumes, CubicSpline(self.volumes ** (-2 / 3), self.energies)(volumes ** (-2 / 3))


def first_curve(candidate: Candidate) -> Calculating[Curve]:
    """Compute four volumes around that of the relaxed phase."""
    crystal = yield from prepare_crystal(candidate.material)
    scanner = VolumeScanner(crystal.material.calculator, crystal.method, relaxes_shape=True)
    middle = crystal.reference(scanner.method) or (
        yield from calculate(scanner.relaxed_at(crystal.primitive, 1))
    )
    points = yield from scanner.points(middle, _ratios(range(-2, 2)), crystal.landscape())
    return Curve(points[::-1], scanner)


def _ratios(steps: range) -> list[float]:
    return [round(float(np.exp(_STEP * step)), 2) for step in steps]


class Crossing(NamedTuple):
    """A pressure at which the lowest phase changes, with the labels of both."""

    before: str
    after: str
    pressure_GPa: float


def crossings(curves: dict[str, Curve], low: float, high: float) -> list[Crossing]:
    """Return each change of the lowest phase between two pressures in GPa."""
    labels, pressures = list(curves), np.linspace(low, high, 401)
    enthalpies = np.array([curve.at(pressures)[0] for curve in curves.values()])
    lowest, found = enthalpies.argmin(axis=0), []
    for index in np.flatnonzero(np.diff(lowest)):
        before, after = lowest[index], lowest[index + 1]
        gaps = enthalpies[before, index : index + 2] - enthalpies[after, index : index + 2]
        found.append(
            Crossing(labels[before], labels[after], float(np.interp(0, gaps, pressures[index : index + 2])))
        )
    return found


def next_crossing(states: list[tuple[float, float]], pressure_GPa: float, most_GPa: float) -> float | None:
    """Estimate where a denser phase would overtake the lowest, from each one's enthalpy and volume."""
    lowest_enthalpy, its_volume = min(states)
    ahead = []
    for enthalpy, volume in states:
        if volume < 0.995 * its_volume:
            ahead.append(pressure_GPa + (enthalpy - lowest_enthalpy) / (its_volume - volume) * GPA_PER_EV_A3)
    return min((pressure for pressure in ahead if pressure < most_GPa), default=None)
