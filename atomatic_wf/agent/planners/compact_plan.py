"""A plan of a few fields, which the parser or a small model writes, and the document that it stands for."""

from dataclasses import dataclass, field
from typing import Any

from atomatic_wf.agent.planners.english.task_words import words_for
from atomatic_wf.api.flows import Result
from atomatic_wf.api.project import Project
from atomatic_wf.calculators import calculator_class
from atomatic_wf.errors import InputError
from atomatic_wf.structures.io.databases import is_entry
from atomatic_wf.workflow.inputs import input_fields
from atomatic_wf.workflow.registry import find_task, task_class
from atomatic_wf.workflow.task_parts import ChangesStructure, relaxed_by


@dataclass
class CompactPlan:
    tasks: list[str]
    materials: list[str] = field(default_factory=list)  # "Cu", or "hcp Cu"
    files: list[str] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    calculators: list[str] = field(default_factory=list)
    pressures: list[float] = field(default_factory=list)
    faces: list[str] = field(default_factory=list)
    protocol: str | None = None
    temperatures: list[float] = field(default_factory=list)
    systems: list[list[str]] = field(default_factory=list)  # elements of open composition, as in Cu-Au
    dispersion: str | None = None
    without_U: bool = False
    potential: str | None = None
    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)  # by task
    as_given: bool = False
    lattice_constants: list[float] = field(default_factory=list)

    def to_document(self, project: Project) -> dict[str, Any]:
        """Structure, relax and then each task, once for every source of structures."""
        has_inputs = any(input_fields(task_class(task)) for task in self.tasks)
        sources: list[dict[str, Any] | Result] = [*self._built(one_by_one=has_inputs)]
        sources += [job for id in self.ids for job in final_structures(project, id)]
        steps: list[dict[str, Any]] = []
        starts = []
        lattices = [source.get("prototype") if isinstance(source, dict) else None for source in sources]
        for number, (source, lattice) in enumerate(zip(sources, lattices, strict=True), 1):
            name = lattice if lattice and lattices.count(lattice) == 1 else number
            chain, start = self._chain(source, "" if len(sources) == 1 else f"_{name}")
            steps += chain
            starts.append(start)
        for elements in self.systems:
            system_steps = words_for(self.tasks[0]).system_steps
            if system_steps is None:
                raise InputError(f"Give the formula of the compound of {' and '.join(elements)}.")
            given = system_steps(elements)
            ends = [s["id"] for s in given if not any(other.get("structure") == s["id"] for other in given)]
            pressure = {"pressure_GPa": _one_or_all(self.pressures)} if self.pressures else {}
            steps += [*given, {"id": "relaxed", "task": "relax", "structure": ends, **pressure}]
            starts.append({False: "relaxed", True: "relaxed"})
        steps += [
            self._step_with_inputs(task, starts) for task in self.tasks if input_fields(task_class(task))
        ]
        subjects = [*self.materials, *self.files, *self.ids, *map("-".join, self.systems)]
        name = f"{', '.join(self.tasks)} of {', '.join(subjects[:3])}{', …' if subjects[3:] else ''}"
        document: dict[str, Any] = {"name": name[:100], "steps": steps}
        if calculators := self.calculators or (["espresso"] if self._has_dft_settings else []):
            document["calculator"] = _one_or_all([self._settings(name) for name in calculators])
        return document

    @property
    def _has_dft_settings(self) -> bool:
        return bool(self.protocol or self.dispersion or self.without_U)

    def _settings(self, calculator: str) -> str | dict[str, str]:
        named = {"protocol": calculator == "espresso" and self.protocol, "dispersion": self.dispersion}
        if self.dispersion == "none" and "dispersion" not in calculator_class(calculator).model_fields:
            named["dispersion"] = None  # it has none to turn off
        named["hubbard_U_eV"] = calculator == "espresso" and self.without_U and "none"
        named["potential"] = calculator == "lammps" and self.potential
        given = {key: value for key, value in named.items() if value}
        return {"name": calculator, **given} if given else calculator

    def _built(self, one_by_one: bool) -> list[dict[str, Any]]:
        groups: dict[str, dict[str, list[str]]] = {}
        for material in self.materials:
            lattice, _, formula = material.rpartition(" ")
            group = groups.setdefault(
                material if one_by_one else lattice, {"prototype": [lattice] if lattice else []}
            )
            group.setdefault("formula", []).append(formula)
        for file in self.files:
            key = "entry" if is_entry(file) else "file"
            groups.setdefault(f"{key} {file if one_by_one else ''}", {}).setdefault(key, []).append(file)
        return [
            {key: _one_or_all(values) for key, values in reversed(group.items()) if values}
            for group in groups.values()
        ]

    def _chain(
        self, source: dict[str, Any] | Result, suffix: str
    ) -> tuple[list[dict[str, Any]], dict[bool, str]]:
        """Its steps, and where a task starts that does or does not need a relaxed structure."""
        steps: list[dict[str, Any]] = []
        pressures = self.pressures
        if isinstance(source, dict):
            given, is_relaxed = f"structure{suffix}", False
            steps.append({"id": given, "task": "structure", **source})
            steps[-1] |= {"a_A": _one_or_all(self.lattice_constants)} if self.lattice_constants else {}
        else:
            given = source.id
            pressures = pressures or [p for p in [source.parameters.get("pressure_GPa")] if p]
            is_relaxed = source.task == "relax" and self.calculators in ([], [source.calculator])
        start = {False: given, True: given}
        is_needed = not self.as_given and (not is_relaxed or self._has_dft_settings)
        if (
            self.pressures
            or self.tasks == ["relax"]
            or (is_needed and any(t == "relax" or task_class(t).needs_relaxed for t in self.tasks))
        ):
            pressure = {"pressure_GPa": _one_or_all(pressures)} if pressures else {}
            pressure |= {
                key: value for name in self.tasks for key, value in relaxed_by(task_class(name)).items()
            }
            steps.append({"id": f"relax{suffix}", "task": "relax", "structure": given, **pressure})
            start[True] = f"relax{suffix}"
            start[False] = start[True] if self.pressures else given
        for name in self.tasks:
            task = task_class(name)
            if name not in ("structure", "relax") and not input_fields(task):
                named = {"miller": self.faces, "temperature_K": _one_or_all(self.temperatures)}
                own = {key: value for key, value in named.items() if value != [] and key in task.model_fields}
                own |= self.parameters.get(name, {})
                steps.append(
                    {"id": f"{name}{suffix}", "task": name, "structure": start[task.needs_relaxed], **own}
                )
        return steps, start

    def _step_with_inputs(self, name: str, starts: list[dict[bool, str]]) -> dict[str, Any]:
        """The materials fill its structure and then its named inputs, in the order of the request."""
        task = task_class(name)
        left = [start[task.needs_relaxed] for start in starts]
        slots = {"structure": False} if task.takes_structure else {}
        slots |= {
            key: is_list
            for key, is_list in input_fields(task).items()
            if task.model_fields[key].is_required()
        }
        is_ordered = sum(map(bool, (self.materials, self.files, self.ids))) == 1 or list(slots.values()) == [
            True
        ]
        if (
            not is_ordered
            or len(left) < len(slots)
            or (len(left) > len(slots) and not list(slots.values())[-1])
        ):
            raise InputError(
                f"{name} takes its materials in the order {', '.join(slots)}: name them so, all "
                "as formulas, files or jobs."
            )
        filled = {
            key: left[place:] if is_list else left[place]
            for place, (key, is_list) in enumerate(slots.items())
        }
        return {"id": name, "task": name, **filled, **self.parameters.get(name, {})}


def final_structures(project: Project, id: str) -> list[Result]:
    """The relaxed structures of a flow, or the one that a property's job worked on."""
    found = project.get(id)
    if isinstance(found, Result) and (task := find_task(found.task)) and issubclass(task, ChangesStructure):
        return [found]
    results = [result for result in project.flow(id).results if result.state == "finished"]
    if isinstance(found, Result):
        results = [
            r for r in results if r.formula == found.formula and r.variant.items() <= found.variant.items()
        ]
    structures = [r for r in results if r.task == "relax"] or [r for r in results if r.task == "structure"]
    if not structures or (isinstance(found, Result) and len(structures) > 1):
        raise InputError(f"{id} does not point to one finished structure. Give the ID of a relax job.")
    return structures


def _one_or_all(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values
