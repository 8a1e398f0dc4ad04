"""All that is needed to plan one step while the flow runs, as text that its job is given.

It holds what the submission settled: the default calculators, the usual settings, and the files and stored
jobs as they were read. So the outcome depends on nothing but the results. Flows keep this text, so it may
only gain keys.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from atomatic_wf.calculators import load_calculator
from atomatic_wf.calculators.base import Calculator
from atomatic_wf.calculators.parts import restore_files
from atomatic_wf.engine.context import current_attempt
from atomatic_wf.plain import plain
from atomatic_wf.store.values import from_json, to_json
from atomatic_wf.structures.core.value import Structure
from atomatic_wf.workflow.documents.schema import CalculatorChoices, Document, Step, parse_document
from atomatic_wf.workflow.documents.sources import ReadingAgain, Source, SourcesRead
from atomatic_wf.workflow.material import NO_ATOMS, Material
from atomatic_wf.workflow.planning.defaults.calculator import DefaultCalculators
from atomatic_wf.workflow.planning.defaults.settings import UsualSettings
from atomatic_wf.workflow.planning.lookup import Lookup
from atomatic_wf.workflow.planning.planned import Chosen, PlannedStep
from atomatic_wf.workflow.planning.planner import StepPlanner

_PLAIN_FIELDS = (
    *("step", "task", "variant", "formula", "settings", "resolved", "pressure_GPa", "notes", "warnings"),
    *("error", "parent_lattice", "origin", "usual_order", "calculator_note", "calculator_warning"),
    *("calculator_is_default", "ancestry", "choices", "most_chosen", "is_undecided", "named_jobs"),
)
UuidOf = Callable[[PlannedStep], str]


@dataclass
class Recipe:
    """A late step, with the planner that has tried it."""

    document: dict[str, Any]
    step: Step
    planner: StepPlanner
    named: dict[str, list[PlannedStep]]  # by id, the results that it waits for
    reading: SourcesRead

    def to_text(self, uuid_of: UuidOf) -> str:
        """Write it down. Of a step that is late itself, only the job that will plan it is known."""
        document = self.planner.document
        named: dict[str, Any] = {}
        for name, results in self.named.items():
            if results[0].most_results is None:
                named[name] = {"results": [branch_to_dict(one, document, uuid_of) for one in results]}
            else:
                named[name] = {"planned_by": uuid_of(results[0])}
        return to_json(
            {
                "document": self.document,
                "step": self.step.id,
                "named": named,
                "document_calculators": _choices_to_list(document.calculators),
                "step_calculators": _choices_to_list(self.step.calculators),
                "defaults": self.planner.defaults.to_dict(calculator_to_dict),
                "materials": self.planner.usual.materials_to_list(),
                "sets_order": self.planner.lookup.sets_order,
                "is_of_one_material": len(self.planner.lookup.materials) == 1,
                "dropped_from_atoms": self.planner.dropped_from_atoms,
                "reading": self.reading.to_dict(),
            }
        )


def read_recipe(text: str) -> tuple[dict[str, Any], StepPlanner, Step]:
    """Return what was written down, a planner as it was at the submission, and the step to plan."""
    recipe = from_json(text)
    document = parse_document(recipe["document"])
    step = document.steps[recipe["step"]]
    document.calculators[:] = _choices_from_list(recipe["document_calculators"])
    step.calculators[:] = _choices_from_list(recipe["step_calculators"])

    lookup = Lookup(document, ReadingAgain(SourcesRead.from_dict(recipe["reading"])), recipe["sets_order"])
    defaults = DefaultCalculators.from_dict(recipe["defaults"], calculator_from_dict)
    planner = StepPlanner(lookup, defaults, UsualSettings(document, lookup.planned, recipe["materials"]))
    planner.dropped_from_atoms = recipe["dropped_from_atoms"]
    return recipe, planner, step


def branch_to_dict(
    branch: PlannedStep, document: Document, uuid_of: UuidOf, is_candidate: bool = False
) -> dict[str, Any]:
    """Write down what later steps inherit from a result. A chosen candidate's atoms come with its value."""
    written = {name: getattr(branch, name) for name in _PLAIN_FIELDS}
    written["parameters"] = branch.to_dict()["parameters"]
    written["last_calculator"] = branch.last_calculator and calculator_to_dict(branch.last_calculator)
    for place, (calculator, _) in enumerate(document.calculators):
        if calculator is branch.document_calculator:
            written["document_calculator"] = place
    if branch.is_stored:
        written["job_id"] = branch.parent_job
    else:
        written["uuid"] = branch.uuid or uuid_of(branch)
    if branch.chosen:
        candidate = branch_to_dict(branch.chosen.candidate, document, uuid_of, is_candidate=True)
        written["chosen"] = [branch.chosen.place, candidate]
    if not is_candidate:
        written["candidates"] = [branch_to_dict(one, document, uuid_of, True) for one in branch.candidates]
        if branch.atoms:
            written["atoms"] = {} if branch.atoms is NO_ATOMS else plain(branch.atoms.to_dict())
    return written


def branch_from_dict(written: dict[str, Any], document: Document) -> PlannedStep:
    """Return the stand-in for a result that was written down."""
    branch = PlannedStep(**{name: written[name] for name in (*_PLAIN_FIELDS, "parameters")})
    branch.notes, branch.warnings = tuple(branch.notes), tuple(branch.warnings)
    branch.uuid = written.get("uuid")
    if "job_id" in written:
        branch.source = Source(Material(NO_ATOMS), job_id=written["job_id"])
    if written["last_calculator"]:
        branch.last_calculator = calculator_from_dict(written["last_calculator"])
    if "document_calculator" in written:
        branch.document_calculator = document.calculators[written["document_calculator"]][0]
    if "chosen" in written:
        branch.chosen = Chosen(written["chosen"][0], branch_from_dict(written["chosen"][1], document))
    if "atoms" in written:
        branch.atoms = Structure.from_dict(written["atoms"]) if written["atoms"] else NO_ATOMS
    branch.candidates = [branch_from_dict(one, document) for one in written.get("candidates", [])]
    return branch


def calculator_to_dict(calculator: Calculator) -> dict[str, Any]:
    """Write down its settings, and which of them the user gave, since the others may get defaults."""
    return {"settings": calculator.model_dump(mode="json"), "given": sorted(calculator.model_fields_set)}


def calculator_from_dict(written: dict[str, Any]) -> Calculator:
    """Return the calculator, with its files back in the cache if they have gone."""
    calculator = load_calculator(written["settings"])
    restore_files(calculator, current_attempt().stored_file)
    return calculator.model_construct(set(written["given"]), **dict(calculator))


def _choices_to_list(choices: CalculatorChoices) -> list[Any]:
    return [[calculator_to_dict(calculator), variant] for calculator, variant in choices]


def _choices_from_list(written: list[Any]) -> CalculatorChoices:
    return [(calculator_from_dict(calculator), variant) for calculator, variant in written]
