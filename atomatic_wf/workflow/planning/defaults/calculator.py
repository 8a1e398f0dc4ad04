"""The calculator for steps that name none: the cheapest that was measured to be right, and otherwise DFT.

The whole document is looked at first. Materials that share an element form one study and get one calculator,
since their energies may be compared, and a relaxation gets the one that the steps after it need.
"""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from atomatic_wf.calculators import (
    CHEAP_POTENTIALS,
    HYBRID_CODE,
    QUICK,
    canonical_name,
    is_quick,
    is_users_own,
    load_calculator,
    named_calculator,
)
from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dft import HasHybridBands, is_dft
from atomatic_wf.calculators.potential_errors import Miss, calculator_in_table, misses_for
from atomatic_wf.config import read_config
from atomatic_wf.errors import AtomaticError, InputError
from atomatic_wf.prose import unique
from atomatic_wf.structures.core.shapes import periodic_dimensions
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.material import NO_ATOMS
from atomatic_wf.workflow.planning.defaults.demand import Demand
from atomatic_wf.workflow.task_parts import DynamicsTask, LongDynamicsTask, PrefersHybrid, RelaxingTask


@dataclass(frozen=True)
class Default:
    """A calculator that was chosen for the user."""

    calculator: Calculator
    reason: str | None  # one line, which stands beside the results; None for the user's own preference


class DefaultCalculators:
    """The planner asks twice. The first time it only gathers the demands, and gets no calculator."""

    def __init__(self, wants_quick: bool) -> None:
        self._preferred = QUICK if wants_quick else _preferred_name()
        self._demands: list[Demand] = []
        self._links: list[frozenset[str]] = []
        self._is_running = False
        self._chosen: dict[tuple[str, bool], Default] | None = None  # by element, and whether for dynamics

    def ask(self, demand: Demand) -> Default | None:
        """Return the calculator for a step, or None while the demands are only gathered."""
        if self._chosen is None:
            self._demands.append(demand)
            return None
        if isinstance(demand.task, PrefersHybrid):
            return self._for_bands(demand)
        chosen = self._chosen.get((min(demand.elements), isinstance(demand.task, DynamicsTask)))
        if chosen is None:  # it was not foreseen
            return self._for_study([demand])
        if self._is_running and demand.pressure_GPa and not is_dft(chosen.calculator):
            # The pressure may have come from a result, and lie beyond what the potential is good for.
            own = self._for_study([demand])
            return own if is_dft(own.calculator) else chosen
        return chosen

    def link(self, ranked: Iterable[Structure | None]) -> None:
        """Note that these materials will be ranked, so that all must get one calculator."""
        if self._chosen is None:
            self._links.append(
                frozenset().union(*(own.elements for own in ranked if own and own is not NO_ATOMS))
            )

    def to_dict(self, write: Callable[[Calculator], Any]) -> dict[str, Any]:
        """Write down what was chosen, for steps that are planned while the flow runs."""
        chosen = [[*key, write(own.calculator), own.reason] for key, own in (self._chosen or {}).items()]
        return {"preferred": self._preferred, "chosen": chosen}

    @classmethod
    def from_dict(cls, written: dict[str, Any], read: Callable[[Any], Calculator]) -> "DefaultCalculators":
        """Return the choices of the submission, whatever the configuration says by now."""
        defaults = cls(wants_quick=True)
        defaults.restore(written, read)
        return defaults

    def restore(self, written: dict[str, Any], read: Callable[[Any], Calculator]) -> None:
        """Take the choices that `to_dict` wrote down, in place of making any."""
        self._preferred, self._chosen, self._is_running = written["preferred"], {}, True
        for element, is_for_dynamics, calculator, reason in written["chosen"]:
            self._chosen[element, is_for_dynamics] = Default(read(calculator), reason)

    def decide(self) -> bool:
        """Choose for all that was asked so far, and tell whether anything was."""
        self._chosen = {}
        for elements, study in _studies(self._demands, self._links).items():
            dynamic = [demand for demand in study if isinstance(demand.task, DynamicsTask)]
            static = [demand for demand in study if not isinstance(demand.task, DynamicsTask)]
            for_static = self._for_static(static, dynamic)
            for_dynamic = self._for_study(dynamic) if dynamic else for_static
            for element in elements:
                self._chosen[element, False], self._chosen[element, True] = for_static, for_dynamic
        return bool(self._demands)

    def _for_static(self, static: list[Demand], dynamic: list[Demand]) -> Default:
        """Relaxations that only prepare for bands or for dynamics get what those get."""
        purposes = [demand for demand in static if not isinstance(demand.task, RelaxingTask)]
        if dynamic and not purposes:
            return self._for_study(dynamic)
        if purposes and all(isinstance(demand.task, PrefersHybrid) for demand in purposes):
            first, *others = map(self._for_bands, purposes)
            if all(other.calculator == first.calculator for other in others):
                return first
        return self._for_study(static)

    def _for_bands(self, demand: Demand) -> Default:
        """Bands are compared with no energy, so each material may have its own code."""
        task, usual = demand.task, self._for_study([demand])
        assert isinstance(task, PrefersHybrid)
        if usual.reason is None and not task.insists_on_hybrid_code():  # the user's own preference
            return usual
        quick = {"protocol": "fast"} if self._preferred and is_quick(self._preferred) else {}
        xc = "pbesol" if periodic_dimensions(demand.structure) == 3 else "pbe"  # which gives the better cell
        hybrid = load_calculator({"name": HYBRID_CODE, "xc": xc, **quick})
        assert isinstance(hybrid, HasHybridBands)
        if task.insists_on_hybrid_code():
            return Default(hybrid, f"{hybrid.title()} was chosen, as only it can do what was asked.")
        if not demand.is_met_by(hybrid) or periodic_dimensions(demand.structure) < 2:
            return usual
        if obstacle := task.obstacle_to_hybrid(demand.structure, hybrid):
            return Default(usual.calculator, f"DFT was chosen, with PBE, as {obstacle}.")
        return Default(hybrid, f"{hybrid.title()} was chosen, as PBE's gaps are too small.")

    def _for_study(self, study: list[Demand]) -> Default:
        for demand in study:
            if demand.task.default_calculator:
                own = named_calculator(demand.task.default_calculator)
                return Default(own, f"{own.title()} was chosen, as this task's own default.")
        wants_quick = self._preferred is not None and is_quick(self._preferred)
        if self._preferred and not wants_quick:
            preferred = named_calculator(self._preferred)
            if _can_do(preferred, study):
                return Default(preferred, None)
        if isinstance(study[0].task, DynamicsTask):
            return _best_for_dynamics(study)
        return _best_cheap(study) if wants_quick else _cheapest_right(study)


def _preferred_name() -> str | None:
    name = os.environ.get("ATOMATIC_CALCULATOR") or read_config().get("preferred_calculator")
    if name is not None and not isinstance(name, str):
        raise InputError('preferred_calculator in the configuration must be a name, such as "dft".')
    return name


def _studies(demands: list[Demand], links: list[frozenset[str]]) -> dict[frozenset[str], list[Demand]]:
    """Group the demands that are linked by shared elements."""
    systems: list[frozenset[str]] = []
    for elements in {*(demand.elements for demand in demands), *links}:
        linked = [system for system in systems if system & elements]
        systems = [system for system in systems if system not in linked] + [elements.union(*linked)]
    studies = {}
    for system in systems:
        study = [demand for demand in demands if demand.elements <= system]
        if study:
            studies[system] = study
    return studies


def _cheapest_right(study: list[Demand]) -> Default:
    failings = []
    for calculator in _able_potentials(study):
        misses = _misses(calculator, study)
        if misses is None:
            continue
        title = calculator.title()
        if not misses:
            return Default(calculator, f"{title} was chosen, as this task trusts it. {calculator.note}")
        worst = _most_telling(misses)
        if worst.is_right:
            why = f"it was measured to be {worst.within} for {worst.subject}"
            return Default(calculator, f"{title} was chosen, as {why}.")
        failings.append(f"{title} is {worst.percent} off for {worst.subject}")
    why = ", and ".join(failings) or "no cheaper method is known to be right for this"
    return Default(named_calculator("dft"), f"DFT was chosen, as {why}.")


def _best_cheap(study: list[Demand]) -> Default:
    """Choose the potential that was measured to be nearest. Of those that are right, the first will do."""
    able, measured = _able_potentials(study), []
    for potential in [*(calculator.name for calculator in able), *_measured_files(study)]:
        by_demand = [demand.misses_by(potential) for demand in study]
        if all(by_demand):
            measured.append([miss for own in by_demand for miss in own or []])
    for misses in sorted(measured, key=lambda own: max(1, *(miss.in_tolerances for miss in own))):
        worst = _most_telling(misses)
        if calculator := _if_usable(worst.potential, study):
            error = f"It was measured to be {worst.percent} off for {worst.subject}."
            return Default(calculator, f"{calculator.title()} was chosen to be quick. {error}")
    if able:
        broadest = able[-1]
        return Default(broadest, f"{broadest.title()} was chosen to be quick. Its error here is not known.")
    fast = load_calculator({"name": canonical_name("dft"), "protocol": "fast"})
    return Default(fast, "DFT's fast protocol was chosen, as no installed potential can do this.")


def _best_for_dynamics(study: list[Demand]) -> Default:
    """Choose the potential that was measured to be best for the material, in whatever state that now is."""
    able, formulas = _able_potentials(study), {demand.structure.formula for demand in study}
    candidates = [*(calculator.name for calculator in able), *_measured_files(study)]
    measured: dict[str, list[Miss]] = {}  # by potential
    for miss in misses_for(min(formulas)) if len(formulas) == 1 else []:
        if miss.potential in candidates and miss.quantity in study[0].task.measured_quantities():
            measured.setdefault(miss.potential, []).append(miss)

    # Only what was measured for all of them can rank them.
    shared = set(study[0].task.measured_quantities())
    for misses in measured.values():
        shared &= {miss.quantity for miss in misses}
    ranked = sorted(
        measured.values(), key=lambda own: sum(m.in_tolerances for m in own if m.quantity in shared)
    )
    if any(isinstance(demand.task, LongDynamicsTask) for demand in study):
        ranked.sort(
            key=lambda own: own[0].potential in CHEAP_POTENTIALS
        )  # a hundred times slower than a file
    for misses in ranked:
        worst = max(misses, key=lambda miss: miss.error)
        if calculator := _if_usable(worst.potential, study):
            error = f"At worst it is {worst.percent} off, for {worst.subject}."
            return Default(
                calculator, f"{calculator.title()} was chosen, as the best that was measured. {error}"
            )
    broadest = able[-1] if able else named_calculator(CHEAP_POTENTIALS[-1])  # which says what it lacks
    why = "as DFT is too costly for dynamics. Its error here is not known"
    return Default(broadest, f"{broadest.title()} was chosen, {why}.")


def _most_telling(misses: list[Miss]) -> Miss:
    """Return the largest error, of those beyond their tolerance if there are any."""
    return max(misses, key=lambda miss: (not miss.is_right, miss.error))


def _measured_files(study: list[Demand]) -> list[str]:
    """Return the table's names of the potential files that were measured for its first material."""
    return unique(miss.potential for miss in misses_for(study[0].structure.formula) if ":" in miss.potential)


def _if_usable(potential: str, study: list[Demand]) -> Calculator | None:
    try:
        calculator = calculator_in_table(potential)
    except AtomaticError:  # its file cannot be fetched on this machine
        return None
    return calculator if _can_do(calculator, study) else None


def _able_potentials(study: list[Demand]) -> list[Calculator]:
    ours = [named_calculator(name) for name in CHEAP_POTENTIALS if not is_users_own(name)]
    return [calculator for calculator in ours if _can_do(calculator, study)]


def _can_do(calculator: Calculator, study: list[Demand]) -> bool:
    return all(demand.is_met_by(calculator) for demand in study)


def _misses(calculator: Calculator, study: list[Demand]) -> list[Miss] | None:
    """Return the potential's errors in all of the study, or None if it was not measured for some of it."""
    misses = []
    for demand in study:
        if not demand.quantities and demand.task.trusts_emt and calculator.name == "emt":
            continue
        own = demand.misses_of(calculator)
        if own is None or calculator.doubts(demand.structure):
            return None
        misses += own
    return misses
