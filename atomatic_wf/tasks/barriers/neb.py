"""The task `neb`: the barrier between two given states."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field
from typing_extensions import override

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.calculators.moments import may_have_lone_electron
from atomatic_wf.errors import CalculationError, InputError
from atomatic_wf.physics.barriers import band, saddle
from atomatic_wf.physics.host import SupercellTask, defect_goal
from atomatic_wf.physics.slabs.given import laid_flat
from atomatic_wf.physics.survey import gap_of, survey
from atomatic_wf.structures.core.flat import is_layer
from atomatic_wf.structures.core.value import Imported, Structure
from atomatic_wf.workflow.inputs import Input
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.outputs import DefectForceLimit, MethodUsed
from atomatic_wf.workflow.stored import SUMS
from atomatic_wf.workflow.task import ANY_SHAPE, Calculating, Request, Values, Workload
from atomatic_wf.workflow.task_parts import HasCurves, HasFrames, TakesManyRounds
from atomatic_wf.workflow.uncertainty.part import Aim, HasUncertainty
from atomatic_wf.workflow.uncertainty.sums import CellEnergy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAME_A, _LARGE_MOVE_A = 0.1, 0.7
_MOST_ATOMS, _MOST_STRAIN = 2_000, 0.02


class NebOutput(band.EnergyProfile):
    """What `neb` gives."""

    barrier_eV: Annotated[float, "The top above the start"]
    reverse_barrier_eV: Annotated[float, "The top above the end"]
    reaction_energy_eV: Annotated[float, "The end above the start"]
    top: Annotated[dict[str, Any], "The highest image, in the stored form of a structure", "Å"]
    defect_force_limit_eV_A: DefectForceLimit
    method: MethodUsed


class Neb(SupercellTask, TakesManyRounds, HasCurves, HasFrames, HasUncertainty):
    """The barrier between two arrangements of the same atoms, by a nudged elastic band with a climbing image.

    ```yaml
    steps:
      - {id: before, task: structure, file: before.xyz}
      - {id: after, task: structure, file: after.xyz}
      - {task: neb, structure: before, final: after}
    ```

    The ions of both ends are relaxed in the first one's cell, and its constraints hold throughout. Atoms keep
    their order unless another pairing moves fewer, also across the cell's boundary. For a mechanism of your
    own, such as an exchange, give `match_atoms: false`: each then goes to the atom of its number. A
    molecule's rotation is removed. Two slabs may differ in their vacuum, as those from [`add`](add.md) do.

    The band starts 0.05 Å off the straight line, so that symmetry cannot hold it on a ridge; where atoms
    would collide, ASE's IDPP parts them. It has converged at 0.01 eV/Å, or 0.03 with DFT. It finds the path
    nearest to that line, which need not be the lowest. `atomatic export JOB -o path.xyz` writes the images.

    A band can stall on a path with two humps, or its top can rest in the dip between them. Then each hump's
    saddle point is searched by itself, with the dimer method, and joins the images. The other images are
    then only roughly on the path.

    ## Checks

    - A band that makes no progress for 60 steps, or takes over 300, gives no barrier. Cells that differ by
      over 2 % are refused, and so are over 2,000 atoms.
    - Each of these is a warning: an end that moves by over 0.7 Å as it relaxes, unlike cells, no top between
      the ends, a higher point between two images, and a state below both ends.
    """

    final: Input = Field(description="The step or job that the path ends at")
    images: int | None = Field(None, ge=1, le=30, description="Between the ends; default: 5, or 3 with DFT")
    match_atoms: bool = Field(True, description="false keeps the atoms' order")

    Output = NebOutput
    trusts_emt = False
    title = "Minimum-energy path"
    headline = ("barrier_eV", "reverse_barrier_eV", "reaction_energy_eV")
    aims = {r"(reverse_)?barrier_eV|reaction_energy_eV": Aim(0.05, 1.0)}
    dimensions = ANY_SHAPE
    needs_relaxed = False
    most_rounds = band.MOST_STEPS + 2 * saddle.MOST_STEPS + 50
    phrases = {
        r"(?:ci )?neb(?: barrier)?|nudged elastic band|minimum energy path|(?:energy|reaction) barrier": None
    }

    @override
    def preview(self, structure: Structure) -> Imported:
        return Imported(structure, warnings=self._end(structure).warnings)

    @override
    def workload(self, structure: Structure, calculator: Calculator) -> Workload:
        count = 15 * (self.images or band.usual_images(calculator))
        return Workload(count + 2, (count + 16) * calculator.core_seconds(structure, 1))

    @override
    def run(self, material: Material) -> Calculating[tuple[Material, Values]]:
        calculator, start, end = material.calculator, material.structure, self._end(material.structure)
        gap = material.gap
        if gap == Gap() and may_have_lone_electron(start):  # a metal's smearing could quench its moment
            gap = gap_of((yield from survey(calculator, start)))
        method, goal = calculator.method(start, gap, "defect"), defect_goal(calculator)
        ends = {"first": start, "final": end.structure}
        first, last = yield [Request(f"{name} end", cell, method, goal) for name, cell in ends.items()]
        for (name, cell), found in zip(ends.items(), (first, last), strict=True):
            moved = _farthest(cell, found.structure)
            if moved > _LARGE_MOVE_A:
                material = material.warned(f"As the {name} end relaxed, an atom moved by {moved:.1f} Å.")
        if _farthest(first.structure, last.structure) < _SAME_A:
            raise CalculationError("Both ends relaxed into the same structure, so no barrier parts them.")
        n_images = self.images or band.usual_images(calculator)
        path = yield from band.relax_band(first, last, n_images, calculator, method)
        energies, [top, start_term] = path.energies, path.barrier_sum(method)
        end_cell = CellEnergy.of("final end", last, method)
        sums = {
            ("barrier_eV",): [top, start_term],
            ("reverse_barrier_eV",): [top, (-1.0, end_cell)],
            ("reaction_energy_eV",): [(1.0, end_cell), start_term],
        }
        return material.warned(*path.warnings()).noted(*end.notes), {
            "barrier_eV": energies.max(),
            "reverse_barrier_eV": energies.max() - energies[-1],
            "reaction_energy_eV": energies[-1],
            **path.profile(),
            "top": path.images[energies.argmax()].structure.to_dict(),
            "defect_force_limit_eV_A": goal.max_force_eV_A,
            "method": method,
            SUMS: sums,
        }

    def _end(self, start: Structure) -> Imported:
        """Return the start's atoms, each at the place where it goes."""
        final = _with_vacuum_of(start, self.final.material.structure)
        warnings = _check_alike(start, final)
        if start.pbc.any():
            final = final.replace(cell=start.cell, positions=final.scaled_positions @ _complete(start.cell))
        travel, order = self._shortest_way(start, final)
        is_held = np.zeros(len(start), bool) if start.fixed is None else np.asarray(start.fixed.all(axis=1))
        if np.abs(travel[is_held]).max(initial=0) > _SAME_A:
            raise InputError(
                "Atoms that are fixed lie elsewhere in the final end. Free them, or put them back."
            )
        note = "The ends' atoms were paired so that fewest move. match_atoms: false keeps their order."
        end = start.replace(positions=start.positions + travel * ~is_held[:, None])
        return Imported(end, [] if np.array_equal(order, range(len(order))) else [note], warnings)

    def _shortest_way(self, start: Structure, final: Structure) -> tuple[np.ndarray, np.ndarray]:
        """Return each atom's travel, and the order of the end's atoms in which fewest travel far."""
        orders = [np.arange(len(start))] if np.array_equal(start.numbers, final.numbers) else []
        if self.match_atoms:
            orders.append(_matched(start, final))
        if not orders:
            raise InputError("The two ends list their elements in unlike orders. Leave out match_atoms.")
        ways = []
        for order in orders:
            travel = _travel(start, final.take(order))
            # Where only like atoms change places, pairing them would leave nothing to do.
            if np.linalg.norm(travel, axis=1).max() >= _SAME_A:
                ways.append((travel, order))
        if not ways:
            raise InputError("The two ends are the same structure, so no barrier parts them.")
        return min(ways, key=lambda way: (np.linalg.norm(way[0], axis=1) > _LARGE_MOVE_A).sum())

    @classmethod
    @override
    def methods_text(cls, outputs: list[Values]) -> str:
        return f"{band.METHODS_TEXT}, between relaxed ends in fixed cells.{band.dimer_text(outputs)}"

    @classmethod
    @override
    def curves(cls, output: Values) -> dict[str, dict[str, Any]]:
        return {"path": {"distance_A": output["distances_A"], "energy_eV": output["energies_eV"]}}

    @classmethod
    @override
    def frames(cls, output: Values, calculations: Iterable[tuple[str, Values]]) -> Iterator[Structure]:
        return (Structure.from_dict(output["top"]).replace(positions=own) for own in output["positions_A"])

    @classmethod
    @override
    def plot(cls, figure: "Figure", output: Values) -> None:
        band.draw(figure.subplots(), output)


def _with_vacuum_of(start: Structure, final: Structure) -> Structure:
    """Return a slab in the start's cell, if only the length of an upright c through the vacuum differs."""
    are_upright = not any(np.abs([*own.cell[:2, 2], *own.cell[2, :2]]).max() > 1e-6 for own in (start, final))
    if not (are_upright and is_layer(start) and is_layer(final)) or np.allclose(start.cell[2], final.cell[2]):
        return final
    first, last = laid_flat(start.replace(fixed=None)), laid_flat(final.replace(fixed=None))
    if not (np.allclose(first.cell[:2], start.cell[:2]) and np.allclose(last.cell[:2], final.cell[:2])):
        return final  # the vacuum lies along a or b
    lift = np.array([0, 0, np.median(first.positions[:, 2]) - np.median(last.positions[:, 2])])
    return final.replace(cell=[*final.cell[:2], start.cell[2]], positions=last.positions + lift)


def _check_alike(start: Structure, final: Structure) -> list[str]:
    """Refuse ends that one band cannot join, and warn of cells that differ a little."""
    if sorted(start.numbers) != sorted(final.numbers) or start.charge != final.charge:
        raise InputError(
            f"The ends must hold the same atoms and charge, not {start.composition} and {final.composition}."
        )
    if len(start) > _MOST_ATOMS:
        raise InputError(f"neb takes up to {_MOST_ATOMS:,} atoms.")
    lengths = np.linalg.norm(start.cell, axis=1)
    strain = (np.linalg.norm(final.cell - start.cell, axis=1)[start.pbc] / lengths[start.pbc]).max(initial=0)
    if (start.pbc != final.pbc).any() or strain > _MOST_STRAIN:
        raise InputError("The band keeps one cell, and the two ends have unlike ones. Give both the same.")
    doubt = f"The cells differ by {strain:.1%}, and the final end was put into the first's."
    return [doubt] if strain > 1e-3 else []


def _complete(cell: np.ndarray) -> np.ndarray:
    from ase.cell import Cell

    return np.asarray(Cell(cell).complete())


def _matched(start: Structure, final: Structure) -> np.ndarray:
    """Return for each atom of the start the one of the end that it becomes."""
    from ase.geometry import get_distances
    from scipy.optimize import linear_sum_assignment

    positions = final.positions
    if not start.pbc.any() and np.array_equal(start.numbers, final.numbers):
        positions = start.positions + _travel(start, final)
    order = np.arange(len(start))
    for number in np.unique(start.numbers):
        ours, theirs = np.flatnonzero(start.numbers == number), np.flatnonzero(final.numbers == number)
        rows = [
            get_distances(own, positions[theirs], start.cell, start.pbc)[1]
            for own in np.array_split(start.positions[ours], len(ours) // 50 + 1)
        ]
        order[ours] = theirs[linear_sum_assignment(np.vstack(rows) ** 2)[1]]
    return order


def _travel(start: Structure, final: Structure) -> np.ndarray:
    """Return each atom's shortest way, without a shift or turn of the whole."""
    from ase.build import minimize_rotation_and_translation
    from ase.geometry import find_mic

    if start.fixed is None and not start.pbc.any():
        turned = final.replace(fixed=None).to_atoms()
        minimize_rotation_and_translation(start.to_atoms(), turned)
        return np.asarray(turned.positions - start.positions)
    travel = find_mic(final.positions - start.positions, start.cell, start.pbc)[0]
    return np.asarray(travel - np.median(travel, axis=0) if start.fixed is None else travel)


def _farthest(one: Structure, other: Structure) -> float:
    return float(np.linalg.norm(one.positions - other.positions, axis=1).max())
