"""Holds a planned flow to the user's words: nothing that they named may change or vanish."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from atomatic_wf.agent.answers.numbers import find_numbers
from atomatic_wf.agent.planners.english.request import NamedMaterial, Reading, unique
from atomatic_wf.agent.toolbox.tools import Toolbox
from atomatic_wf.api.flows import Flow
from atomatic_wf.errors import InputError
from atomatic_wf.structures.formula import count_atoms
from atomatic_wf.structures.materials import USUAL_PROTOTYPE
from atomatic_wf.structures.names import normalise_formula
from atomatic_wf.structures.prototypes import prototype_name

if TYPE_CHECKING:
    from atomatic_wf.documents.planned import Plan, PlannedStep

NO_SUBJECT = (
    "The request names no element, compound, file or stored job. "
    'Try, for example, "Plot the equation of state of gold".'
)
_CHANGES_COMPOSITION = ("substitute", "remove")
_ASKS_FOR_CHANGE = (
    r"substitut|replac|\bdop|alloy|remov|vacanc|swap|impurit|delet|mix|%|percent|fraction|\bsame\b"
)
_ASKS_FOR_LATTICE = r"hexagonal|cubic|tetragonal|polymorph|prototype|phases?\b|structures\b|lattices\b|packed"


def check_subject(request: Reading) -> None:
    if not (request.has_subject and request.asks_for_work):
        raise InputError(NO_SUBJECT)


@dataclass
class RequestGuard:
    request: Reading
    toolbox: Toolbox
    earlier: list[Reading]  # the thread's requests, whose materials a follow-up may bring back

    def check(self, flows: list[tuple[dict[str, Any], "Plan"]], executor: str | None) -> None:
        """`flows` holds every document of this turn, so that a request may be split over several."""
        steps = [step for _, plan in flows for step in plan.steps]
        answers = [step for document, plan in flows for step in _last_steps(document, plan)]
        problems = [
            *self._missing_subjects(steps),
            *self._foreign_subjects(steps),
            *_unused(answers),
            *self._calculators(steps, answers),
            *self._pressures(steps, answers),
        ]
        if self.request.executor is not None and (
            not executor or self.request.executor not in ("", executor)
        ):
            problems.append(f"the user asked for the cluster {self.request.executor}".strip())
        if problems:
            raise InputError(
                f"The document departs from the request: {'; '.join(unique(problems)[:6])}. "
                "Correct it, with everything in one document, or tell the user why that cannot be done."
            )

    def _missing_subjects(self, steps: list["PlannedStep"]) -> Iterator[str]:
        # An element may be named as a part: "the copper in cell.cif", "gold doped with silver".
        in_file = self.request.says(r"\b(in|from|file|structure|cell|contains?|holds?)\b")
        has_parts = (*_CHANGES_COMPOSITION, "formation_energy")
        is_assembled = [step for step in steps if (step.file and in_file) or step.task in has_parts]
        parts = {element for step in is_assembled for element in _elements(step)}
        for material in self.request.materials:
            if material.formula not in parts and not any(self._is(step, material) for step in steps):
                yield f"{material} is missing"
        for system in self.request.systems:
            if not any(_elements(step) == system for step in steps):
                yield f"a compound of {' and '.join(sorted(system))} is missing"
        for name in self.request.files:
            if not any(self._reads(step, name) for step in steps):
                yield f"the file {name} is missing"
        for id in self.request.ids:
            if not any(self._starts_from(step, id) for step in steps):
                yield f"no step starts from {id}"

    def _foreign_subjects(self, steps: list["PlannedStep"]) -> Iterator[str]:
        request = self.request
        # "Compare it with silver" may go back to any material of the thread; a full request may not.
        sources = (
            [request, *self.earlier]
            if request.follows_up or request.says(r"\b(it|that|them|both)\b")
            else [request]
        )
        formulas = {
            m.formula for source in sources for m in source.materials if m.formula not in request.ruled_out
        }
        systems = [system for source in sources for system in source.systems]
        known = {element for formula in formulas for element in count_atoms(formula) or ()}.union(*systems)
        for step in steps:
            if step.task == "structure" or step.parent_job:
                is_named = any(self._reads(step, name) for source in sources for name in source.files)
                is_named = is_named or any(self._starts_from(step, id) for s in sources for id in s.ids)
                is_host = any(_elements(step) <= system for system in systems) and request.says(
                    _ASKS_FOR_CHANGE
                )
                if is_named:
                    known |= _elements(step)
                elif _formula(step) not in formulas and _elements(step) not in systems and not is_host:
                    yield f"the user did not name {step.file or _formula(step)}"
                elif request.files and step.task == "structure" and not request.materials:
                    yield f"the user named a file, not {_formula(step)}"
                elif not step.file and not step.parent_job:
                    yield from self._foreign_lattice(step, sources)
            if step.task in _CHANGES_COMPOSITION:
                if not any(source.says(_ASKS_FOR_CHANGE) for source in sources):
                    yield f"the user did not ask to {step.task} atoms"
                yield from (f"the user did not name {element}" for element in sorted(_elements(step) - known))

    def _foreign_lattice(self, step: "PlannedStep", sources: list[Reading]) -> Iterator[str]:
        formula, lattice = _formula(step), _prototype(step)
        named = [m.prototype for source in sources for m in source.materials if m.formula == formula]
        allowed = {p or USUAL_PROTOTYPE.get(formula) for p in named or [None]} | set(self.request.prototypes)
        if lattice not in allowed and not self.request.says(_ASKS_FOR_LATTICE) and not step.error:
            yield f"the user did not name the {lattice} lattice for {formula}"

    def _calculators(self, steps: list["PlannedStep"], answers: list["PlannedStep"]) -> Iterator[str]:
        request = self.request
        computed = [step for step in answers if step.calculator and not step.error]
        for step in computed:
            is_unnamed = request.calculators and step.calculator not in request.calculators
            if is_unnamed or step.calculator in request.ruled_out:
                yield f"'{step.step}' would use {step.calculator}, which is not what the user named"
            protocol = (step.settings or {}).get("protocol", request.protocol)
            if request.protocol and protocol != request.protocol and not request.says("protocols"):
                yield f"'{step.step}' must use the {request.protocol} protocol"
        used = {step.calculator for step in steps}
        yield from (
            f"the calculator {name} is missing"
            for name in request.calculators
            if computed and name not in used
        )

    def _pressures(self, steps: list["PlannedStep"], answers: list["PlannedStep"]) -> Iterator[str]:
        request = self.request
        # A job that the user named brings its own pressure.
        named = [step.source for step in steps if any(self._starts_from(step, id) for id in request.ids)]
        own = [source.material.context.pressure_GPa for source in named if source]
        wanted = request.pressures or [
            *own,
            *([0.0] if request.materials or request.files or not own else []),
        ]
        found = [(step, step.pressure_GPa or 0.0) for step in answers if not step.error]
        for pressure in request.pressures:
            if found and not any(_same(pressure, value) for _, value in found):
                yield f"the pressure of {pressure:g} GPa is missing: set pressure_GPa on the relax step"
        for step, value in found:
            in_range = request.pressure_range_is_open and min(wanted) <= value <= max(wanted)
            if not in_range and not any(_same(value, pressure) for pressure in wanted):
                yield f"'{step.step}' would be at {value:g} GPa, which the user did not name"

    def _is(self, step: "PlannedStep", material: NamedMaterial) -> bool:
        if _formula(step) != material.formula or not (step.task == "structure" or step.parent_job):
            return False
        if material.prototype is None or step.file or step.error:
            return True
        if step.parent_job:
            ancestry = self._ancestry(step)
            is_usual = "prototype" not in ancestry and material.prototype == USUAL_PROTOTYPE.get(
                material.formula
            )
            return is_usual or material.prototype in ancestry
        return _prototype(step) == material.prototype

    def _reads(self, step: "PlannedStep", name: str) -> bool:
        if step.file:
            return self.toolbox.is_named(Path(self.toolbox.folder, step.file).resolve(), name)
        return bool(step.parent_job) and Path(name).name in self._ancestry(step)

    def _starts_from(self, step: "PlannedStep", id: str) -> bool:
        if not step.parent_job:
            return False
        if step.parent_job.startswith(id) or (self.request.follows_up and id in self._ancestry(step)):
            return True
        # A flow, or a property's job, stands for the structure that it worked on.
        parent, named = self.toolbox.project.job(step.parent_job), self.toolbox.project.get(id)
        if isinstance(named, Flow):
            return parent.flow_id == named.id
        is_sibling = (parent.flow_id, parent.formula) == (named.flow_id, named.formula)
        return is_sibling and parent.task == "relax" and named.task not in ("structure", "relax")

    def _ancestry(self, step: "PlannedStep") -> str:
        """The document that made the stored job from which a step starts."""
        return json.dumps(self.toolbox.project.flow(str(step.parent_job)).document, default=str)


def check_retry(request: Reading, refused: list[dict[str, Any]], document: dict[str, Any]) -> None:
    """A number that the user gave, and a refused document held, may not be dropped from the next one."""
    typed = {number.value for number in find_numbers(request.text)} - set(request.pressures)
    kept = {value for _, value in _numbers_in(document)}
    for key, value in (entry for earlier in refused for entry in _numbers_in(earlier)):
        if value in typed and value not in kept:
            raise InputError(
                f"The retry drops {key} = {value:g}, which the user asked for. "
                "Keep it, or tell the user that it cannot be done."
            )


def _numbers_in(value: Any, key: str = "") -> Iterator[tuple[str, float]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from () if name in ("id", "name") else _numbers_in(item, str(name))
    elif isinstance(value, list):
        for item in value:
            yield from _numbers_in(item, key)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        try:
            yield key, float(value)
        except (ValueError, OverflowError):
            return


def _last_steps(document: dict[str, Any], plan: "Plan") -> list["PlannedStep"]:
    """The steps that nothing builds on: those whose numbers will be the answer."""
    used = {other for step in plan.steps for other in (step.parent, *step.input_steps)}
    return [step for step in plan.steps if step not in used]


def _unused(answers: list["PlannedStep"]) -> Iterator[str]:
    if any(step.calculator for step in answers):
        yield from (
            f"nothing is computed for {_formula(step)}" for step in answers if step.task == "structure"
        )


def _formula(step: "PlannedStep") -> str:
    try:
        return normalise_formula(step.formula or step.parameters.get("formula") or "")
    except InputError:
        return str(step.formula)


def _elements(step: "PlannedStep") -> frozenset[str]:
    return frozenset(count_atoms(_formula(step)) or ())


def _prototype(step: "PlannedStep") -> str | None:
    given = step.parameters.get("prototype")
    return prototype_name(given) if given and not step.error else USUAL_PROTOTYPE.get(_formula(step))


def _same(first: float, second: float) -> bool:
    return math.isclose(first, second, abs_tol=1e-6)
