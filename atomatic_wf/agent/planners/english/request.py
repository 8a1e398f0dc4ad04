"""What a user's words name. The parser and plan mode plan from this."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple

from atomatic_wf.agent.planners.english.phrases import takes_temperature
from atomatic_wf.agent.planners.english.vocabulary import ADJUSTS, REFERS_BACK
from atomatic_wf.prose import unique


class NamedMaterial(NamedTuple):
    """A formula, with the lattice that the request gives it."""

    formula: str
    prototype: str | None = None

    def __str__(self) -> str:
        return f"{self.prototype} {self.formula}" if self.prototype else self.formula


@dataclass
class Reading:
    """All that the words of one request name, and the words that name nothing."""

    text: str = ""
    materials: list[NamedMaterial] = field(default_factory=list)
    systems: list[frozenset[str]] = field(default_factory=list)  # "copper oxide": elements, but no formula
    files: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    properties: list[tuple[str, ...]] = field(default_factory=list)  # each as the tasks that answer it
    calculators: list[str] = field(default_factory=list)
    pressures: list[float] = field(default_factory=list)  # GPa
    temperatures: list[float] = field(default_factory=list)  # K
    quantities: list[str] = field(default_factory=list)  # the keys of the outputs that are asked for
    units: list[str] = field(default_factory=list)  # to give them in
    wants_measured: bool = False
    as_given: bool = False  # not to be relaxed
    lattice_constants: list[float] = field(default_factory=list)  # Å
    prototypes: list[str] = field(default_factory=list)  # those named with no material: "now in hcp"
    faces: list[str] = field(default_factory=list)
    protocol: str | None = None
    dispersion: str | None = None
    without_U: bool = False
    potential: str | None = None  # a file's name
    parameters: list[tuple[str, str, Any]] = field(default_factory=list)  # task, name and value
    executor: str | None = None  # a profile's name, or "" for "the cluster"
    outputs: list[str] = field(default_factory=list)  # files to write
    ruled_out: list[object] = field(default_factory=list)  # "not with DFT", "instead of gold"
    obstacles: list[str] = field(default_factory=list)  # why no compact plan can express the request
    unread: list[str] = field(default_factory=list)  # words that were not accounted for
    hinted_tasks: list[str] = field(default_factory=list)  # those that the unread words may paraphrase
    paraphrases: list[tuple[str, ...]] = field(default_factory=list)  # the same, for each clause
    follows_up: bool = False
    is_small_talk: bool = False  # it hands on what came before, and asks for none of it

    def says(self, pattern: str) -> bool:
        """Tell whether the pattern is found anywhere in the request, in any case."""
        return re.search(pattern, self.text, re.IGNORECASE) is not None

    @property
    def has_subject(self) -> bool:
        """Whether it names something to compute on."""
        return bool(self.materials or self.systems or self.files or self.ids)

    @property
    def names_conditions(self) -> bool:
        """Whether it names a method, a pressure or a lattice, any of which calls for a new calculation."""
        method = self.calculators or self.protocol or self.dispersion or self.without_U
        return bool(method or self.pressures or self.prototypes)

    @property
    def asks_for_work(self) -> bool:
        """Whether it holds more than thanks or chat."""
        settings = self.names_conditions or self.faces or self.as_given
        wishes = self.outputs or self.temperatures or self.units or self.wants_measured
        named = self.has_subject or self.properties or self.hinted_tasks or settings or wishes
        goes_on = self.obstacles or self.executor is not None or self.says(REFERS_BACK) or self.says(ADJUSTS)
        return not self.is_small_talk and bool(named or goes_on)

    def parameters_of(self, task: str) -> dict[str, Any]:
        """Return the parameters that it gives a task. Several values of one become a range."""
        found: dict[str, list[Any]] = {}
        for name, key, value in self.parameters:
            if name == task:
                found.setdefault(key, []).append(value)
        return {key: values if values[1:] else values[0] for key, values in found.items()}

    def after(self, earlier: "Reading") -> "Reading":
        """Return this request, with what it leaves unsaid taken from the one before: "now for silver"."""
        # "Use DFT from now on" names no material, and so holds even for a request that starts afresh.
        if earlier.has_subject and not self._continues:
            return self
        merged = replace(self, follows_up=earlier.has_subject, is_small_talk=not self.asks_for_work)
        if not self.has_subject:
            _inherit_subjects(merged, earlier)
        if not self._names_property:
            _inherit_properties(merged, earlier)
            if earlier.as_given and not (self.as_given or self.pressures):
                _inherit_given_cell(merged, earlier, has_new_subject=self.has_subject)
        if not self.calculators:
            _inherit_method(merged, earlier)
        _inherit_conditions(merged, earlier)
        return merged

    @property
    def _names_property(self) -> bool:
        return bool(self.properties or self.hinted_tasks)

    @property
    def _continues(self) -> bool:
        """Whether it goes on from the request before, as "and silver?" does."""
        if not self.has_subject or self.says(r"\bsame\b"):
            return True
        return not self._names_property and (not self.unread or self.says(REFERS_BACK))


def _inherit_subjects(merged: Reading, earlier: Reading) -> None:
    merged.materials = [
        material for material in earlier.materials if material.formula not in merged.ruled_out
    ]
    merged.systems, merged.files, merged.ids = earlier.systems, earlier.files, earlier.ids
    if merged.prototypes and merged.materials:  # as in "now in hcp"
        pairs = product((material.formula for material in merged.materials), merged.prototypes)
        merged.materials = unique(NamedMaterial(formula, prototype) for formula, prototype in pairs)
        merged.prototypes = []


def _inherit_properties(merged: Reading, earlier: Reading) -> None:
    merged.properties = _not_ruled_out(merged, earlier.properties)
    merged.quantities = _not_ruled_out(merged, earlier.quantities)
    merged.parameters = earlier.parameters
    merged.faces = merged.faces or earlier.faces
    merged.units = merged.units or earlier.units


def _inherit_given_cell(merged: Reading, earlier: Reading, has_new_subject: bool) -> None:
    if has_new_subject and earlier.lattice_constants:
        return  # a lattice constant belongs to its material
    merged.as_given, merged.lattice_constants = True, earlier.lattice_constants


def _inherit_method(merged: Reading, earlier: Reading) -> None:
    merged.calculators = _not_ruled_out(merged, earlier.calculators)
    merged.potential = earlier.potential
    merged.protocol = merged.protocol or earlier.protocol
    merged.dispersion = merged.dispersion or earlier.dispersion
    merged.without_U = merged.without_U or earlier.without_U


def _inherit_conditions(merged: Reading, earlier: Reading) -> None:
    if not merged.pressures:
        merged.pressures = _not_ruled_out(merged, earlier.pressures)
    if not merged.temperatures and all(takes_temperature(tasks[0]) for tasks in merged.properties):
        merged.temperatures = earlier.temperatures


def _not_ruled_out(request: Reading, values: list[Any]) -> list[Any]:
    return [value for value in values if value not in request.ruled_out]


def in_context(requests: Iterable[Reading]) -> Reading:
    """Return the last request of a thread, completed by those before it."""
    current = Reading()
    for request in requests:
        current = request.after(current)
    return current


def fewest_tasks(properties: list[tuple[str, ...]]) -> list[str]:
    """Choose a task for each property. A bulk modulus needs no `eos` where `elastic` is asked for too."""
    tasks = [choices[0] for choices in properties if len(choices) == 1]
    return unique(tasks + [choices[0] for choices in properties if not set(choices) & set(tasks)])
