"""A nudged elastic band with a climbing image. Each force call is a job, so images run side by side."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

import numpy as np

from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.calculators.goals import Outcome
from atomatic_wf.errors import CalculationError
from atomatic_wf.prose import Citation
from atomatic_wf.structures.neighbours import nearest_pairs
from atomatic_wf.structures.value import Structure
from atomatic_wf.tasks.base import Calculating, Request, Values

if TYPE_CHECKING:
    from ase import Atoms

MOST_STEPS = 300
METHODS_TEXT = "Barriers are those of nudged elastic bands with a climbing image " + str(
    Citation(
        "G. Henkelman, B. P. Uberuaga and H. Jónsson, J. Chem. Phys. 113, 9901 (2000)", "10.1063/1.1329672"
    )
)
_SPRING_EV_A2, _STIFFNESS_EV_A2 = 1.0, 12.0
_NUDGE_A, _LARGEST_STEP_A = 0.05, 0.15
_MEMORY = 20


class EnergyProfile(TypedDict):
    distances_A: Annotated[np.ndarray, "Of each image along the path, with both ends"]
    energies_eV: Annotated[np.ndarray, "Above the first"]
    slopes_eV_A: Annotated[np.ndarray, "Along the path"]
    positions_A: Annotated[np.ndarray, "Of each image's atoms"]


@dataclass(frozen=True)
class Band:
    images: list[Outcome]  # with both ends

    @property
    def energies(self) -> np.ndarray:
        return np.array([image.energy for image in self.images]) - self.images[0].energy

    def profile(self) -> EnergyProfile:
        positions = np.array([image.structure.positions for image in self.images])
        steps, tangents = np.diff(positions, axis=0), np.gradient(positions, axis=0)
        forces = np.array([image.forces for image in self.images])
        return {
            "distances_A": np.cumsum([0, *np.linalg.norm(steps, axis=(1, 2))]),
            "energies_eV": self.energies,
            "slopes_eV_A": -(forces * tangents).sum(axis=(1, 2)) / np.linalg.norm(tangents, axis=(1, 2)),
            "positions_A": positions,
        }

    def warnings(self) -> Iterator[str]:
        energies = self.energies
        if energies.argmax() in (0, len(energies) - 1):
            yield "No image lies above the higher end, so that is no minimum, or the band needs more images."
        elif (missed := curve(self.profile())[1].max() - energies.max()) > max(0.01, 0.03 * energies.max()):
            yield f"Between two images the path seems {missed:.2g} eV higher than its top. Give more images."
        if energies[1:-1].min() < min(0, energies[-1]) - 0.01:
            yield "The path passes a state below both its ends, and the barrier out of that one is higher."


def curve(profile: Values) -> tuple[np.ndarray, np.ndarray]:
    from scipy.interpolate import CubicHermiteSpline

    distances = np.linspace(0, profile["distances_A"][-1], 200)
    return distances, CubicHermiteSpline(
        profile["distances_A"], profile["energies_eV"], profile["slopes_eV_A"]
    )(distances)


def draw(axes: Any, profile: Values, **style: Any) -> None:
    [line] = axes.plot(*curve(profile), **style)
    axes.plot(profile["distances_A"], profile["energies_eV"], "o", color=line.get_color())
    axes.set(xlabel="Distance along the path (Å)", ylabel="Energy (eV)")


def usual_images(calculator: Calculator) -> int:
    return 3 if calculator.is_self_consistent else 5


def relax_band(
    first: Outcome, last: Outcome, n_images: int, calculator: Calculator, method: Method
) -> Calculating[Band]:
    """The atoms of `last` lie where those of `first` go, also across the cell's boundary."""
    limit = 0.03 if calculator.is_self_consistent else 0.01
    positions, search, top = _first_path(first.structure, last.structure, n_images), _Search(), None
    for step in range(1, MOST_STEPS + 1):
        cells = [first.structure.replace(positions=own) for own in positions]
        found = yield [Request(f"step {step}, image {n}", cell, method) for n, cell in enumerate(cells, 1)]
        band = Band([first, *(replace(own, structure=c) for own, c in zip(found, cells, strict=True)), last])
        highest = int(band.energies.argmax())
        if top is not None or step > 10 or _largest(_nudged_forces(band, climbs=False)) < 0.3:
            search, top = search if highest == top else _Search(), highest
        forces = _nudged_forces(band, climbs=top not in (None, 0, n_images + 1))
        if top is not None and _largest(forces) < limit:
            return band
        positions = positions + search.step(positions, forces)
    raise CalculationError(
        f"The band did not converge in {MOST_STEPS} steps: a force of {_largest(forces):.2g} eV/Å is left, "
        "so it gives no barrier. Give more images, or split the path at a state in between."
    )


def _first_path(first: Structure, last: Structure, n_images: int) -> np.ndarray:
    """A little off the straight line, so that symmetry cannot hold it on a ridge."""
    from ase.mep import NEB, idpp_interpolate

    shares = np.linspace(0, 1, n_images + 2)[1:-1, None, None]
    travel = last.positions - first.positions
    weights = np.linalg.norm(travel, axis=1, keepdims=True)
    push = np.random.default_rng(0).standard_normal(travel.shape)
    push -= travel * (push * travel).sum(axis=1, keepdims=True) / np.maximum(weights, 1e-9) ** 2
    push *= _NUDGE_A * weights / weights.max() / np.linalg.norm(push, axis=1, keepdims=True)
    push *= 1 if first.fixed is None else ~first.fixed.any(axis=1, keepdims=True)
    positions = first.positions + shares * travel + np.sin(np.pi * shares) * push
    cells = [first, *(first.replace(positions=own) for own in positions), last]
    gaps = [nearest_pairs(cell, 3.0, 2).distance.min(initial=3.0) for cell in cells]
    if min(gaps) > 0.7 * min(gaps[0], gaps[-1]):
        return positions
    images = [cell.to_atoms() for cell in cells]
    idpp_interpolate(NEB(images, method="improvedtangent"), traj=None, log=None, mic=first.pbc.any())
    return np.array([image.positions for image in images[1:-1]])


def _nudged_forces(band: Band, climbs: bool) -> np.ndarray:
    from ase.mep import NEB

    images = [_as_atoms(image) for image in band.images]
    forces = NEB(images, k=_SPRING_EV_A2, climb=climbs, method="improvedtangent").get_forces()
    return np.asarray(forces.reshape(len(images) - 2, -1, 3))


def _as_atoms(image: Outcome) -> "Atoms":
    from ase.calculators.singlepoint import SinglePointCalculator

    atoms = image.structure.to_atoms()
    atoms.pbc = False  # no atom of a band is wrapped
    atoms.calc = SinglePointCalculator(atoms, energy=image.energy, forces=image.forces)
    return atoms


def _largest(vectors: np.ndarray) -> float:
    return float(np.linalg.norm(vectors, axis=-1).max())


class _Search:
    """L-BFGS over the whole band. Its forces have no potential, so a memory that misleads is dropped."""

    def __init__(self) -> None:
        self._last: tuple[np.ndarray, np.ndarray] | None = None
        self._pairs: list[tuple[np.ndarray, np.ndarray]] = []

    def step(self, positions: np.ndarray, forces: np.ndarray) -> np.ndarray:
        from scipy.optimize import LbfgsInvHessProduct

        pull, stiffness = forces.ravel(), _STIFFNESS_EV_A2
        if self._last:
            moved, change = (positions - self._last[0]).ravel(), self._last[1] - pull
            is_sound = moved @ change > 0.05 * np.linalg.norm(moved) * np.linalg.norm(change)
            self._pairs = [*self._pairs, (moved, change)][-_MEMORY:] if is_sound else []
            stiffness = max(change @ change / (moved @ change), 2.0) if is_sound else stiffness
        self._last, step = (positions, pull), pull / stiffness
        if self._pairs:
            moves, changes = map(np.array, zip(*self._pairs, strict=True))
            step = LbfgsInvHessProduct(moves, changes / stiffness).matvec(step)
        step = step.reshape(forces.shape)
        return step * min(1, _LARGEST_STEP_A / _largest(step))
