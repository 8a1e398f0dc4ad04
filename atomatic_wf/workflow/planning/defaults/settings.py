"""The settings that a material calls for, where the user gave none: dispersion, and a Hubbard U.

They are written into the step's calculator, so that the plan and the stored record hold them. All that is
compared gets them alike: what a later step gathers, and a material beside another that holds its elements.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.dft import is_dft, takes_moments
from atomatic_wf.calculators.hubbard import correlated_ions, ions_that_need_U
from atomatic_wf.calculators.parts import open_settings
from atomatic_wf.prose import listed
from atomatic_wf.structures.core.bonding import loosely_bound_parts
from atomatic_wf.workflow.documents.schema import Document
from atomatic_wf.workflow.planning.choice import Choice
from atomatic_wf.workflow.planning.planned import PlannedStep

_DISPERSION, _HUBBARD = "dispersion", "hubbard_U_eV"


@dataclass(frozen=True)
class Usual:
    """A calculator with what was filled in, and the line that says so."""

    calculator: Calculator | None
    note: str | None = None


@dataclass(frozen=True)
class _Needs:
    elements: frozenset[str]
    is_loosely_bound: bool  # of layers, chains or molecules
    ions: frozenset[str]  # the 3d metals that are cations in it
    open_shells: frozenset[str]  # those of them that need a U


class UsualSettings:
    """Fills in a step's calculator, with an eye on all of the document's materials."""

    def __init__(
        self, document: Document, planned: dict[str, list[PlannedStep]], materials: list[Any] | None = None
    ) -> None:
        """Take the materials from the structure steps in `planned`, unless they were written down."""
        self._document, self._planned = document, planned
        self._needs: dict[PlannedStep, _Needs] = {}
        self._materials: list[_Needs] | None = None
        if materials is not None:
            self._materials = [
                _Needs(frozenset(elements), is_loose, frozenset(ions), frozenset(shells))
                for elements, is_loose, ions, shells in materials
            ]

    def materials_to_list(self) -> list[Any]:
        """Write down the materials that call for a setting, for steps that are planned later."""
        return [
            [sorted(own.elements), own.is_loosely_bound, sorted(own.ions), sorted(own.open_shells)]
            for own in self._demanding_materials
        ]

    def forget_materials(self) -> None:
        """Look at the structure steps again, since more of them are planned by now."""
        self._materials = None

    def fill(self, calculator: Calculator | None, choice: Choice) -> Usual:
        """Return the calculator with the usual value of each setting that is open."""
        if calculator is None:
            return Usual(None)
        starts = choice.starts
        before = [start.last_calculator for start in starts if start.last_calculator]
        before = [other for other in before if other.name == calculator.name]

        # One that is taken over from one of several results also gets what the others were computed with.
        is_documents = any(calculator is other for other, _ in self._document.calculators)
        is_taken_over = not is_documents and any(calculator is other for other in before)
        values = _handed_down(calculator, before, is_taken_over)
        still_open = open_settings(calculator) - calculator.model_fields_set
        own = [self._needs_of(start) for start in starts if start.atoms] if still_open else []

        if _DISPERSION in still_open and any(needs.is_loosely_bound for needs in self._compared_with(own)):
            values.setdefault(_DISPERSION, "d3bj")
        if _HUBBARD in still_open and is_dft(calculator):
            ions = {element for needs in own for element in needs.ions}
            needed = {element for needs in self._compared_with(own) for element in needs.open_shells}
            for element in sorted(ions & needed):
                values[_HUBBARD] = {f"{element}-3d": calculator.usual_U_eV[element]} | values.get(
                    _HUBBARD, {}
                )

        filled = _with_values(calculator, values)
        return Usual(filled, _note(filled, still_open, choice, before))

    def _compared_with(self, own: list[_Needs]) -> list[_Needs]:
        """Return these, and the document's materials whose energies will be set against theirs."""
        compared = list(own)
        for other in self._demanding_materials:
            if self._gathers or any(needs.elements <= other.elements for needs in own):
                compared.append(other)
        return compared

    @cached_property
    def _gathers(self) -> bool:
        tasks = [step.tasks[0][0] for step in self._document.steps.values() if step.tasks]
        return any(task.calculates and not task.takes_structure for task in tasks)

    @property
    def _demanding_materials(self) -> list[_Needs]:
        if self._materials is None:
            found = []
            for step in self._document.steps.values():
                if step.task_name == "structure":
                    found += [self._needs_of(start) for start in self._planned[step.id] if start.atoms]
            self._materials = [own for own in dict.fromkeys(found) if own.is_loosely_bound or own.open_shells]
        return self._materials

    def _needs_of(self, start: PlannedStep) -> _Needs:
        if start not in self._needs:
            assert start.atoms is not None
            self._needs[start] = _Needs(
                frozenset(start.atoms.elements),
                bool(loosely_bound_parts(start.atoms)),
                frozenset(correlated_ions(start.atoms)),
                frozenset(ions_that_need_U(start.atoms)),
            )
        return self._needs[start]


def _handed_down(calculator: Calculator, before: list[Calculator], is_taken_over: bool) -> dict[str, Any]:
    """Return what the steps before were given by default, so that a branch keeps its zero of energy."""
    values: dict[str, Any] = {}
    for name in open_settings(calculator):
        sources = [calculator]
        if is_taken_over:
            sources += before
        elif name not in calculator.model_fields_set:
            sources += [other for other in before if name not in other.model_fields_set]
        for value in filter(None, (getattr(source, name) for source in sources)):
            values[name] = value | values.get(name, {}) if name == _HUBBARD else values.get(name, value)
    return values


def _with_values(calculator: Calculator, values: dict[str, Any]) -> Calculator:
    """The values do not count as given, so that a later step may add to them."""
    if all(getattr(calculator, name) == value for name, value in values.items()):
        return calculator
    return calculator.model_construct(set(calculator.model_fields_set), **(dict(calculator) | values))


def _note(calculator: Calculator, filled: set[str], choice: Choice, before: list[Calculator]) -> str | None:
    """Return one line on all that this step gets by default, and that the steps before it lacked."""
    added = {}
    order = choice.parent.usual_order if choice.parent else None
    if order and takes_moments(calculator) and not before:
        added["magnetic_order"] = order
    for name in sorted(filled):
        value = getattr(calculator, name)
        if not value or (before and (not choice.parent or getattr(before[0], name) == value)):
            continue
        if name == _DISPERSION:
            added[name] = "D3(BJ) dispersion"
        else:
            added[name] = listed(f"U = {U:g} eV on {shell}" for shell, U in value.items())
    if not added:
        return None
    whose = f"{choice.parent.formula} gets" if choice.parent else "All that is compared gets"
    return f"{whose} {listed(added.values())} by default (`none` for {' or '.join(added)} omits it)."
