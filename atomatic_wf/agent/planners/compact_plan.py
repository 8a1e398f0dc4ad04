"""A plan of a few fields, which the parser or a small model writes, and the document that it stands for."""

from dataclasses import dataclass, field
from typing import Any

from atomatic_wf.api.project import Project
from atomatic_wf.api.results import Result
from atomatic_wf.errors import InputError

_HOLD_A_STRUCTURE = ("structure", "relax", "supercell", "substitute", "remove", "primitive", "conventional")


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

    def to_document(self, project: Project) -> dict[str, Any]:
        """Structure, relax and then each task, once for every source of structures."""
        sources: list[dict[str, Any] | Result] = [*self._built()]
        sources += [job for id in self.ids for job in final_structures(project, id)]
        steps: list[dict[str, Any]] = []
        for number, source in enumerate(sources, 1):
            lattice = source.get("prototype") if isinstance(source, dict) else None
            steps += self._chain(source, "" if len(sources) == 1 else f"_{lattice or number}")
        subjects = [*self.materials, *self.files, *self.ids]
        name = f"{', '.join(self.tasks)} of {', '.join(subjects[:3])}{', …' if subjects[3:] else ''}"
        document: dict[str, Any] = {"name": name[:100], "steps": steps}
        if calculators := self.calculators or (["espresso"] if self.protocol else []):
            with_protocol = {"name": "espresso", "protocol": self.protocol}
            document["calculator"] = _one_or_all(
                [with_protocol if self.protocol and name == "espresso" else name for name in calculators]
            )
        return document

    def _built(self) -> list[dict[str, Any]]:
        by_lattice: dict[str, list[str]] = {}
        for material in self.materials:
            lattice, _, formula = material.rpartition(" ")
            by_lattice.setdefault(lattice, []).append(formula)
        built = [
            {"formula": _one_or_all(formulas)} | ({"prototype": lattice} if lattice else {})
            for lattice, formulas in by_lattice.items()
        ]
        return built + ([{"file": _one_or_all(self.files)}] if self.files else [])

    def _chain(self, source: dict[str, Any] | Result, suffix: str) -> list[dict[str, Any]]:
        steps: list[dict[str, Any]] = []
        pressures = self.pressures
        if isinstance(source, dict):
            parent, is_relaxed = f"structure{suffix}", False
            steps.append({"id": parent, "task": "structure", **source})
        else:
            parent = source.id
            pressures = pressures or [p for p in [source.parameters.get("pressure_GPa")] if p]
            is_relaxed = source.task == "relax" and self.calculators in ([], [source.calculator])
        is_changed = self.pressures or self.protocol or self.tasks == ["relax"]
        if self.tasks != ["structure"] and (is_changed or not is_relaxed):
            pressure = {"pressure_GPa": _one_or_all(pressures)} if pressures else {}
            steps.append({"id": f"relax{suffix}", "task": "relax", "structure": parent, **pressure})
            parent = f"relax{suffix}"
        for task in self.tasks:
            if task not in ("structure", "relax"):
                faces = {"miller": self.faces} if task == "surface" and self.faces else {}
                steps.append({"id": f"{task}{suffix}", "task": task, "structure": parent, **faces})
        return steps


def final_structures(project: Project, id: str) -> list[Result]:
    """The relaxed structures of a flow, or the one that a property's job worked on."""
    found = project.get(id)
    if isinstance(found, Result) and found.task in _HOLD_A_STRUCTURE:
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
