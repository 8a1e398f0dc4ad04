"""A plan of a few fields, which the parser or a small model writes, and the document that it stands for."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from atomatic_wf.agent.planners.english.comparisons import steps_of_voltage
from atomatic_wf.agent.planners.english.task_words import words_for
from atomatic_wf.api.flows import Result
from atomatic_wf.api.project import Project
from atomatic_wf.calculators import QUICK, calculator_class
from atomatic_wf.errors import InputError
from atomatic_wf.structures.io.databases import is_entry
from atomatic_wf.workflow.inputs import input_fields
from atomatic_wf.workflow.registry import find_task, task_class
from atomatic_wf.workflow.task_parts import ChangesStructure, relaxed_by

_Source = dict[str, Any] | Result  # the parameters of a structure step, or a stored job


class _Chain(NamedTuple):
    """The steps for one source of structures, and where tasks start among them."""

    steps: list[dict[str, Any]]
    given: str
    relaxed: str

    def start_of(self, task: str) -> str:
        return self.relaxed if task_class(task).needs_relaxed else self.given


@dataclass
class CompactPlan:
    """Which tasks to run on which materials, and under which conditions. Everything is crossed."""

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
        """Write the document: structure, relax and then each task, once for every source of structures."""
        document: dict[str, Any] = {"name": self._name, "steps": self._voltage() or self._steps(project)}
        calculators = self.calculators or (["espresso"] if self._has_dft_settings else [])
        if "check" in self.tasks and not calculators:
            calculators = [QUICK]
        if calculators:
            document["calculator"] = _one_or_all([self._settings(name) for name in calculators])
        return document

    def _voltage(self) -> list[dict[str, Any]]:
        """Return the steps for an electrode's voltage, if that is what was asked."""
        if self.parameters.get("reaction") != {"per": "ion"}:
            return []
        sources = self._built(one_by_one=True)
        if len(self.tasks) > 1 or len(sources) != 1 or self.ids or self.pressures or self.as_given:
            raise InputError("Ask for the voltage of one electrode, by itself.")
        return steps_of_voltage(sources[0])

    def _steps(self, project: Project) -> list[dict[str, Any]]:
        with_inputs = [task for task in self.tasks if input_fields(task_class(task)) and task != "check"]
        sources: list[_Source] = [*self._built(one_by_one=bool(with_inputs))]
        for id in self.ids:
            sources += final_structures(project, id)
        chains = [self._chain(*pair) for pair in zip(sources, _suffixes(sources), strict=True)]
        chains += [self._chain_of_system(elements) for elements in self.systems]

        steps = []
        for chain in chains:
            steps += chain.steps
        steps += [self._step_with_inputs(task, chains) for task in with_inputs]
        if "check" in self.tasks:
            checked = [step for step in steps if step["task"] == steps[-1]["task"]] if steps else []
            results = [step["id"] for step in checked] or self.ids
            steps.append({"id": "check", "task": "check", "results": results})
        return steps

    @property
    def _name(self) -> str:
        subjects = [*self.materials, *self.files, *self.ids, *map("-".join, self.systems)]
        if len(subjects) > 3:
            subjects[3:] = ["…"]
        return f"{', '.join(self.tasks)} of {', '.join(subjects)}"[:100]

    @property
    def _has_dft_settings(self) -> bool:
        return bool(self.protocol or self.dispersion or self.without_U)

    def _settings(self, calculator: str) -> str | dict[str, str]:
        given = {}
        if calculator == "pbesol":  # a functional, which only GPAW has
            calculator, given = "gpaw", {"xc": "pbesol"}
        if self.protocol and calculator in ("espresso", "gpaw"):
            given["protocol"] = self.protocol
        # A calculator with no dispersion has none to turn off.
        is_moot = self.dispersion == "none" and "dispersion" not in calculator_class(calculator).model_fields
        if self.dispersion and not is_moot:
            given["dispersion"] = self.dispersion
        if self.without_U and calculator in ("espresso", "gpaw"):
            given["hubbard_U_eV"] = "none"
        if self.potential and calculator == "lammps":
            given["potential"] = self._file_of(self.potential)
        return {"name": calculator, **given} if given else calculator

    def _file_of(self, potential: str) -> str:
        """Return a potential's file. One that is known by its author's name depends on the material."""
        if "{}" not in potential:
            return potential
        formulas = {material.rpartition(" ")[2] for material in self.materials}
        if len(formulas) != 1 or self.files or self.ids or self.systems:
            raise InputError(f"Name the potential's file, such as {potential.format('Cu')}, or one formula.")
        return potential.format(*formulas)

    def _built(self, one_by_one: bool) -> list[dict[str, Any]]:
        """Return the parameters of the structure steps. Unless `one_by_one`, like sources share a step."""
        groups: dict[tuple[str, str, str], list[str]] = {}  # by parameter, lattice and what is kept apart
        for material in self.materials:
            lattice, _, formula = material.rpartition(" ")
            groups.setdefault(("formula", lattice, formula if one_by_one else ""), []).append(formula)
        for file in self.files:
            key = "entry" if is_entry(file) else "file"
            groups.setdefault((key, "", file if one_by_one else ""), []).append(file)
        built = []
        for (key, lattice, _), values in groups.items():
            built.append({key: _one_or_all(values)} | ({"prototype": lattice} if lattice else {}))
        return built

    def _chain(self, source: _Source, suffix: str) -> _Chain:
        """Return the steps for one source of structures, up to the tasks that take only that."""
        steps: list[dict[str, Any]] = []
        pressures = self.pressures
        if isinstance(source, dict):
            given = f"structure{suffix}"
            start = source | _ranged("a_A", self.lattice_constants) | self.parameters.get("structure", {})
            steps.append({"id": given, "task": "structure", **start})
        else:
            given = source.id
            if not pressures and source.parameters.get("pressure_GPa"):
                pressures = [source.parameters["pressure_GPa"]]

        chain = _Chain(steps, given, given)
        if self._relaxes(source):
            parameters = _ranged("pressure_GPa", pressures)
            for name in self.tasks:
                parameters |= relaxed_by(task_class(name))
            relaxed = f"relax{suffix}"
            steps.append({"id": relaxed, "task": "relax", "structure": given, **parameters})
            chain = _Chain(
                steps, relaxed if self.pressures or {"relax", "xrd"} <= set(self.tasks) else given, relaxed
            )
        for name in self.tasks:
            if name not in ("structure", "relax") and not input_fields(task_class(name)):
                step = {"id": f"{name}{suffix}", "task": name, "structure": chain.start_of(name)}
                steps.append(step | self._parameters_of(name))
        return chain

    def _relaxes(self, source: _Source) -> bool:
        if self.pressures or self.tasks == ["relax"]:
            return True
        if self.as_given or self.parameters.get("phases", {}).get("relax_each") is False:
            return False
        if isinstance(source, Result) and source.task == "relax":
            keeps_method = self.calculators in ([], [source.calculator]) and not self._has_dft_settings
            if keeps_method:
                return False
        return any(name == "relax" or task_class(name).needs_relaxed for name in self.tasks)

    def _parameters_of(self, name: str) -> dict[str, Any]:
        fields = task_class(name).model_fields
        parameters: dict[str, Any] = {}
        if self.faces and "miller" in fields:
            parameters["miller"] = self.faces
        if "temperature_K" in fields:
            parameters |= _ranged("temperature_K", self.temperatures)
        if "temperatures_K" in fields and self.temperatures not in ([], [300.0]):  # 300 K is extrapolated to
            parameters["temperatures_K"] = self.temperatures
        return parameters | self.parameters.get(name, {})

    def _chain_of_system(self, elements: list[str]) -> _Chain:
        """Return the steps that make and relax the candidates of a system such as Cu-Au."""
        system_steps = words_for(self.tasks[0]).system_steps
        if system_steps is None:
            raise InputError(f"Give the formula of the compound of {' and '.join(elements)}.")
        steps = system_steps(elements)
        continued = [step.get("structure") for step in steps]
        ends = [step["id"] for step in steps if step["id"] not in continued]
        relax = {
            "id": "relaxed",
            "task": "relax",
            "structure": ends,
            **_ranged("pressure_GPa", self.pressures),
        }
        return _Chain([*steps, relax], "relaxed", "relaxed")

    def _step_with_inputs(self, name: str, chains: list[_Chain]) -> dict[str, Any]:
        """Fill the task's structure, and then its named inputs, with the materials in their order."""
        task, starts = task_class(name), [chain.start_of(name) for chain in chains]
        slots = {"structure": False} if task.takes_structure else {}  # each with whether it takes a list
        for key, is_list in input_fields(task).items():
            if task.model_fields[key].is_required():
                slots[key] = is_list
        if not self._can_fill(list(slots.values()), len(starts)):
            raise InputError(
                f"{name} takes its materials in the order {', '.join(slots)}: name them so, all "
                "as formulas, files or jobs."
            )
        step: dict[str, Any] = {"id": name, "task": name}
        for place, (key, is_list) in enumerate(slots.items()):
            step[key] = starts[place:] if is_list else starts[place]
        return step | self.parameters.get(name, {})

    def _can_fill(self, slots_are_lists: list[bool], n_materials: int) -> bool:
        # The order among formulas, files and jobs is lost, which only a single list does not mind.
        n_kinds = sum(map(bool, (self.materials, self.files, self.ids)))
        if n_kinds != 1 and slots_are_lists != [True]:
            return False
        n_spare = n_materials - len(slots_are_lists)
        return n_spare == 0 or (n_spare > 0 and slots_are_lists[-1])


def final_structures(project: Project, id: str) -> list[Result]:
    """Return the relaxed structures of a flow, or the one that a property's job worked on."""
    found = project.get(id)
    if isinstance(found, Result) and issubclass(find_task(found.task) or object, ChangesStructure):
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


def _ranged(key: str, values: list[Any]) -> dict[str, Any]:
    """Return the parameter with its value or its range, or nothing if there is no value."""
    return {key: _one_or_all(values)} if values else {}


def _suffixes(sources: list[_Source]) -> list[str]:
    """Return what tells the sources' steps apart: a lattice that only one has, or else a number."""
    if len(sources) == 1:
        return [""]
    lattices = [source.get("prototype") if isinstance(source, dict) else None for source in sources]
    suffixes = []
    for number, lattice in enumerate(lattices, start=1):
        suffixes.append(f"_{lattice if lattice and lattices.count(lattice) == 1 else number}")
    return suffixes
