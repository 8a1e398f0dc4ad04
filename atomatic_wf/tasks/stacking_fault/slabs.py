"""Faults in slabs, whose upper half slides over the lower: for potentials, and for random alloys."""

from itertools import product

import numpy as np

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.goals import Gap, Outcome
from atomatic_wf.errors import InputError
from atomatic_wf.physics.host import MAX_SUPERCELL_ATOMS, defect_goal
from atomatic_wf.physics.slabs.cutting import terminations
from atomatic_wf.physics.slabs.slab_task import Faces
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.tasks.stacking_fault.curve import MJ_M2_PER_EV_A2, FaultCurve, fcc_layers, smooth_curve
from atomatic_wf.workflow.task import Calculating, Request, Workload

_VACUUM_A = 12.0
_OPEN = (True, True, False)


class SlabFaults:
    """The slabs to average over, and the partial Burgers vectors by which each one slips."""

    def __init__(self, faces: Faces, n_layers: int, calculator: Calculator) -> None:
        self._faces, self._n_layers, self._calculator = faces, n_layers, calculator
        if faces.alloy:
            self._slabs, self._slips = _alloy_slabs(faces, n_layers)
        else:
            self._slabs, self._slips = [self._pure_slab(0)], fcc_layers(faces.primitive.volume)[1][None]

    def workload(self) -> Workload:
        """Guess the cost of eight shifts."""
        count = len(self._slabs) * (1 + 7 * len(self._slips))
        return Workload(
            count, count * 5 * self._calculator.core_seconds(self._slabs[0].replace(pbc=_OPEN), 4)
        )

    def curve(self, gap: Gap) -> Calculating[FaultCurve]:
        """Relax seven shifts, and then one more at the top of a spline through them."""
        method = self._calculator.method(self._slabs[0].replace(pbc=_OPEN), gap, "defect")
        goal = defect_goal(self._calculator)
        perfect = yield [Request("shift 0.000", slab, method, goal) for slab in self._slabs]

        even = np.linspace(0, 1, 7).tolist()
        outcomes = yield [
            Request(label, slab, method, goal) for label, slab in self._faulted(even[1:], perfect)
        ]
        by_shift = {0.0: np.zeros(1)} | self._energies(even[1:], outcomes, perfect)
        fine, smooth = smooth_curve(even, [float(by_shift[shift].mean()) for shift in even])
        top = float(fine[smooth.argmax()])
        if np.abs(top - np.array(even)).min() > 0.01:
            outcomes = yield [
                Request(label, slab, method, goal) for label, slab in self._faulted([top], perfect)
            ]
            by_shift |= self._energies([top], outcomes, perfect)

        shifts = sorted(by_shift)
        energies = [float(by_shift[shift].mean()) for shift in shifts]
        faults = by_shift[1.0].ravel().tolist() if self._faces.alloy else []
        return FaultCurve(shifts, energies, method, goal.max_force_eV_A, faults_mJ_m2=faults)

    def _faulted(self, shifts: list[float], perfect: list[Outcome]) -> list[tuple[str, Structure]]:
        """Return a label and a slab for each shift, perfect slab and direction."""
        faulted = []
        for shift, unfaulted, slip in product(shifts, perfect, self._slips):
            if self._faces.alloy:
                slab = _slipped(unfaulted.structure, shift * slip, self._n_layers, is_held=shift < 1)
            else:
                slab = self._pure_slab(shift)
            faulted.append((f"shift {shift:.3f}", slab))
        return faulted

    def _energies(
        self, shifts: list[float], outcomes: list[Outcome], perfect: list[Outcome]
    ) -> dict[float, np.ndarray]:
        """Return for each shift the energies in mJ/m², by slab and direction."""
        totals = np.reshape([outcome.energy for outcome in outcomes], (len(shifts), len(perfect), -1))
        excess = totals - [[unfaulted.energy] for unfaulted in perfect]
        area = np.linalg.norm(np.cross(*self._slabs[0].cell[:2]))
        return dict(zip(shifts, excess / area * MJ_M2_PER_EV_A2, strict=True))

    def _pure_slab(self, shift: float) -> Structure:
        primitive, levels = self._faces.primitive, np.arange(self._n_layers)
        plane, partial, spacing = fcc_layers(primitive.volume)
        # Each layer lies one partial vector beside the last, and the fault adds another.
        aside = (levels + shift * (levels >= self._n_layers // 2)) % 3
        return primitive.take(0 * levels).replace(
            cell=[*plane, [0, 0, levels[-1] * spacing + _VACUUM_A]],
            positions=np.outer(aside, partial) + np.outer(levels * spacing + _VACUUM_A / 2, [0, 0, 1]),
            fixed=[[True, True, False]] * self._n_layers,
        )


def _alloy_slabs(faces: Faces, n_layers: int) -> tuple[list[Structure], np.ndarray]:
    alloy, bulk = faces.through_alloy("111"), faces.bulk("111")
    assert alloy is not None
    if n_layers * len(alloy.bulk) > MAX_SUPERCELL_ATOMS * alloy.n_depths:
        raise InputError(f"The slab would hold over {MAX_SUPERCELL_ATOMS:,} atoms. Lower layers.")
    parent_slab = terminations(bulk)[0].slab(n_layers, _VACUUM_A)
    # Each layer lies one partial vector beside the last. The other two are a third of a turn from it.
    partial = complex(*bulk.cell[2, :2]) * np.exp(2j * np.pi * np.arange(3) / 3)
    slips = np.column_stack([partial.real, partial.imag, np.zeros(3)]) @ alloy.strain
    return [alloy.filled(parent_slab, depth) for depth in range(alloy.n_depths)], slips


def _slipped(slab: Structure, slip: np.ndarray, n_layers: int, is_held: bool) -> Structure:
    """Move the upper half of an alloy's slab. Where the fault would slide away, atoms keep their x and y."""
    ranks = slab.positions[:, 2].argsort().argsort()
    is_upper = ranks >= len(slab) // n_layers * (n_layers // 2)
    fixed = [[True, True, False]] * len(slab) if is_held else None
    return slab.replace(positions=slab.positions + np.outer(is_upper, slip), fixed=fixed)
