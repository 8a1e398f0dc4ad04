"""Relax a defect from each of its starts, and push it to see whether it really rests there."""

from dataclasses import dataclass, replace

from atomatic_wf.calculators.base import Calculator, Method
from atomatic_wf.calculators.goals import Gap
from atomatic_wf.calculators.methods import paired_method, with_odd_electron
from atomatic_wf.physics.defects.starts import Start, pushed
from atomatic_wf.physics.host import defect_goal
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.task import Calculating, Request
from atomatic_wf.workflow.uncertainty.sums import CellEnergy

_SAME_EV = 0.003  # two relaxations that end so near in energy have found one state


@dataclass(frozen=True)
class Relaxer:
    """Relaxes the ions in supercells of one crystal, all with the same settings."""

    calculator: Calculator
    gap: Gap
    perfect: Structure

    def method(self, cell: Structure) -> Method:
        """Return the method for one such cell. Its mesh is the perfect cell's, whatever its own symmetry."""
        own, shared = (paired_method(self.calculator, one, self.gap) for one in (cell, self.perfect))
        own = with_odd_electron(self.calculator, own, cell, self.gap)
        return own | {"kpoints": shared["kpoints"]} if "kpoints" in shared else own

    def relaxed(self, cells: dict[str, Structure]) -> Calculating[dict[str, CellEnergy]]:
        """Relax each cell under its label."""
        goal = defect_goal(self.calculator)
        requests = [Request(label, cell, self.method(cell), goal) for label, cell in cells.items()]
        outcomes = yield requests
        pairs = zip(requests, outcomes, strict=True)
        return {own.label: CellEnergy.of(own.label, outcome, own.method) for own, outcome in pairs}


@dataclass(frozen=True)
class Rest:
    """Where a relaxation of the defect ended."""

    start: Start
    cell: CellEnergy
    falls_to: str | None = None  # the state that a push led to, if this one is a saddle


def rests_of(starts: list[Start], relaxer: Relaxer, pushes_all: bool) -> Calculating[dict[str, Rest]]:
    """Return the states by name. One that only a push leads to is named after its start, as `_distorted`."""
    cells = yield from relaxer.relaxed({f"defect {start.name}": start.structure for start in starts})
    rests = {start.name: Rest(start, cell) for start, cell in zip(starts, cells.values(), strict=True)}
    tried = list(rests) if pushes_all else _lowest_of_each_composition(rests)
    after = yield from relaxer.relaxed(
        {f"pushed {name}": pushed(rests[name].cell.structure, rests[name].start.centre) for name in tried}
    )
    margin = _SAME_EV + defect_goal(relaxer.calculator).max_force_eV_A ** 2 * 10
    for name, cell in sorted(
        zip(tried, after.values(), strict=True), key=lambda pair: rests[pair[0]].cell.eV
    ):
        if cell.eV < rests[name].cell.eV - margin:
            known = [other for other, rest in rests.items() if _is_same(rest, cell, margin)]
            if not known:
                known = [f"{name}_distorted"]
                rests[known[0]] = Rest(replace(rests[name].start, name=known[0]), cell)
            rests[name] = replace(rests[name], falls_to=known[0])
    return rests


def _is_same(rest: Rest, cell: CellEnergy, margin: float) -> bool:
    is_alike = rest.cell.structure.composition == cell.structure.composition
    return is_alike and not rest.falls_to and abs(rest.cell.eV - cell.eV) < margin


def _lowest_of_each_composition(rests: dict[str, Rest]) -> list[str]:
    lowest: dict[str, str] = {}
    for name, rest in sorted(rests.items(), key=lambda item: item[1].cell.eV):
        lowest.setdefault(rest.cell.structure.composition, name)
    return list(lowest.values())
