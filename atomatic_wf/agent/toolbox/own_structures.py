"""A structure that a model writes from its memory is labelled as its own, and relaxed before any use."""

from typing import TYPE_CHECKING, Any

from atomatic_wf.errors import InputError

if TYPE_CHECKING:
    from atomatic_wf.workflow.documents.schema import Document
    from atomatic_wf.workflow.documents.sources import Source
    from atomatic_wf.workflow.planning.plan import Plan
    from atomatic_wf.workflow.planning.planned import PlannedStep

_OF_THE_CELL_AS_IT_STANDS = ("bands", "charges", "dielectric", "phonons")


def labelled_and_relaxed(document: dict[str, Any]) -> dict[str, Any]:
    """Return the document with the model's own structures marked, and a `relax` after each of its crystals.

    That step takes the crystal's id, so whatever names the crystal gets the relaxed one.
    """
    from atomatic_wf.workflow.documents.schema import parse_document
    from atomatic_wf.workflow.structure_source import StructureSource

    parsed = parse_document(document)
    steps = []
    for step, given in zip(parsed.steps.values(), _value(document, "steps"), strict=True):
        sources = [task for task, _ in step.tasks if isinstance(task, StructureSource)]
        has_sites = any(source.sites is not None for source in sources)
        if has_sites or any(source.smiles is not None for source in sources):
            given = _without(given, "written_by") | {"written_by": "model"}
        if not has_sites or _is_only_relaxed(parsed, step.id):
            steps.append(given)
            continue
        unrelaxed = f"{step.id}_as_written"
        relax = {"id": step.id, "task": "relax", "structure": unrelaxed}
        steps += [_without(given, "id") | {"id": unrelaxed}, relax | _calculator_for(parsed, step.id)]
    return _without(document, "steps") | {"steps": steps}


def refuse_unrelaxed(plan: "Plan") -> None:
    """Refuse a plan that uses a model's crystal as written, which it could do by that job's ID."""
    from atomatic_wf.workflow.structure_source import MODELS_OWN_SITES

    for step in plan.steps:
        if step.task == "structure" and "sites" in step.parameters and "written_by" not in step.parameters:
            raise InputError("Leave written_by out.")
        for source in _sources_used(step):
            is_as_written = source.task in ("", "structure") and MODELS_OWN_SITES in source.material.warnings
            if is_as_written and step.task != "relax":
                raise InputError(
                    f"'{step.step}' would use sites of your own unrelaxed. Start it from their `relax` step."
                )


def refuse_guessed_lattice(plan: "Plan") -> None:
    """Refuse a property of a cell as it stands, where that cell is a guess to start a relaxation from."""
    from atomatic_wf.structures.build.crystals import ESTIMATED

    for step in plan.steps:
        start = step.parent
        is_guess = start and start.task == "structure" and any(ESTIMATED in note for note in start.notes)
        if is_guess and step.task in _OF_THE_CELL_AS_IT_STANDS:
            raise InputError(
                f"'{step.step}' would use a lattice that is only {ESTIMATED}. Start it from a `relax` step, "
                "or give a_A."
            )


def _sources_used(step: "PlannedStep") -> "list[Source]":
    """Return the stored jobs, and the results of `structure` steps, that a step works on directly."""
    sources = [] if step.task == "structure" else [step.source]
    for earlier in step.steps_before:
        if earlier.is_stored or earlier.task == "structure":
            sources.append(earlier.source)
    return [source for source in sources if source is not None]


def _is_only_relaxed(document: "Document", name: str) -> bool:
    users = [step for step in document.steps.values() if name in document.steps_named_by(step)]
    return bool(users) and all(step.task_name == "relax" for step in users)


def _calculator_for(document: "Document", name: str) -> dict[str, Any]:
    """Return the calculator that the first later step names, so that the relaxation brings in no other."""
    descendants = {name}
    for step in document.in_running_order():
        if descendants.intersection(document.steps_named_by(step)):
            if step.calculators and not document.calculators:
                return {"calculator": step.given["calculator"]}
            descendants.add(step.id)
    return {}


def _value(mapping: dict[str, Any], key: str) -> Any:
    return next(value for name, value in mapping.items() if name.strip().lower() == key)


def _without(mapping: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in mapping.items() if name.strip().lower() != key}
