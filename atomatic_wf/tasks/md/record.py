"""What is kept of a run while it goes on, and the result that follows from it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from atomatic_wf.calculators.dynamics import SAMPLE_EVERY, Dynamics, Segment
from atomatic_wf.structures.value import Structure
from atomatic_wf.tasks.md.analysis import Diffusion, Order, Paths, drifts, radial_distribution, standard_error
from atomatic_wf.tasks.md.chain import kinetic_energy

_MOST_FRAMES, _MOST_POSITIONS = 400, 600_000  # that are analysed, so that a longer run takes no more memory
_MOST_POINTS = 500
_MEANS = {
    "temperature_K": "temperature_error_K",
    "pressure_GPa": "pressure_error_GPa",
    "volume_per_atom_A3": "volume_error_per_atom_A3",
    "total_energy_per_atom_eV": "total_energy_error_per_atom_eV",
}


class Record:
    def __init__(self, cell: Structure, goal: Dynamics, n_steps: int, n_left_out: int) -> None:
        self._cell, self._goal, self._n_left_out = cell, goal, n_left_out
        numbers = range(n_left_out // goal.frame_every, n_steps // goal.frame_every)
        most = min(_MOST_FRAMES, max(_MOST_POSITIONS // len(cell), 40))
        self._wanted = numbers[:: math.ceil(len(numbers) / most)]
        self._frames = np.empty((len(self._wanted), len(cell), 3), dtype=np.float32)
        self._samples: list[np.ndarray] = []
        self._n_seen = 0

    def add(self, segment: Segment) -> None:
        self._samples.append(segment.samples)
        for number, frame in enumerate(segment.frames, start=self._n_seen):
            if number in self._wanted:
                self._frames[self._wanted.index(number)] = frame
        self._n_seen += len(segment.frames)

    def analysed(self, order: Order, is_from_melt: bool) -> tuple[dict[str, Any], list[str]]:
        goal, n_atoms, timestep_ps = self._goal, len(self._cell), self._goal.timestep_fs / 1000
        temperatures, energies, pressures, volumes = np.concatenate(self._samples).T
        energies = energies + kinetic_energy(n_atoms, temperatures)
        series = dict(
            zip(_MEANS, (temperatures, pressures, volumes / n_atoms, energies / n_atoms), strict=True)
        )
        kept = {key: values[self._n_left_out // SAMPLE_EVERY :] for key, values in series.items()}
        output: dict[str, Any] = {}
        for key, error in _MEANS.items():
            output |= {key: kept[key].mean(), error: standard_error(kept[key])}

        stretch = (output["volume_per_atom_A3"] * n_atoms / self._cell.volume) ** (1 / 3)
        cell = self._cell.deformed(stretch * np.eye(3))
        paths = Paths.of(cell, self._frames, self._wanted.step * goal.frame_every * timestep_ps)
        squares = paths.mean_squares()
        diffusion = paths.diffusion(squares)
        by_element: dict[str, Diffusion | None] = dict.fromkeys(cell.elements, diffusion)
        for element in cell.elements if len(cell.elements) > 1 else ():
            own = paths.only(np.array(cell.symbols) == element)
            by_element[element] = own.diffusion(own.mean_squares())
        is_crystal = order.is_kept(self._frames[-max(len(self._frames) // 10, 2) :])
        times = SAMPLE_EVERY * timestep_ps * np.arange(1, len(energies) + 1)
        drift = np.polyfit(times, series["total_energy_per_atom_eV"], 1)[0] * times[-1]
        output |= {
            "state": "crystal"
            if is_crystal
            else "liquid"
            if diffusion
            else "disordered"
            if order.exists
            else "solid",
            "diffusion_cm2_s": diffusion and diffusion.cm2_s,
            "diffusion_error_cm2_s": diffusion and diffusion.error_cm2_s,
            "diffusion_by_element_cm2_s": {name: own and own.cm2_s for name, own in by_element.items()},
            "energy_drift_per_atom_eV": drift if goal.ensemble == "nve" else None,
            "series": {key: _fewer(values) for key, values in ({"time_ps": times} | series).items()},
            "radial_distribution": radial_distribution(cell, self._frames),
            "mean_squared_displacement": {
                "time_ps": paths.interval_ps * np.arange(len(squares)),
                "displacement_A2": squares,
            },
            "fit_window_ps": diffusion and diffusion.window_ps,
        }
        warnings = list(_of_state(output["state"], order.exists, is_from_melt))
        if diffusion and not 0.75 < diffusion.exponent < 1.25:
            warnings.append(
                f"The mean squared displacement grows as time to the power {diffusion.exponent:.2f}, not "
                "linearly, so the diffusion coefficient is rough. Raise time_ps."
            )
        change = max(abs(drift), np.ptp(series["total_energy_per_atom_eV"]))
        if goal.ensemble == "nve" and change > 0.01 * kinetic_energy(2, output["temperature_K"]):
            warnings.append(
                f"The total energy changes by {1e3 * change:.2g} meV/atom. Give a smaller timestep_fs."
            )
        watched = (
            ["temperature_K"]
            if goal.ensemble == "nve"
            else ["total_energy_per_atom_eV", "volume_per_atom_A3"]
        )
        if any(drifts(kept[key]) for key in watched):
            warnings.append(
                "The two halves of the run differ by far more than their errors, so it is not in "
                "equilibrium. Raise equilibration_ps and time_ps."
            )
        elif len(kept["temperature_K"]) < 100:
            warnings.append("The run is too short for its means and errors to be trusted. Raise time_ps.")
        return output, warnings


def _of_state(state: str, was_crystal: bool, is_from_melt: bool) -> Iterator[str]:
    if is_from_melt and state != "liquid":
        yield "The melt does not diffuse: it froze, or the run is too short to show it."
    elif not is_from_melt and was_crystal and state == "liquid":
        yield "The crystal melted, so these are not its values. For the liquid's, give from_melt: true."
    elif not is_from_melt and was_crystal and state == "disordered":
        yield "The crystal lost its order: it is melting, or it changed its structure."


def _fewer(values: np.ndarray) -> np.ndarray:
    return np.array([part.mean() for part in np.array_split(values, min(len(values), _MOST_POINTS))])
