"""The planning of a document in a project, whose stored jobs the document may start from."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from atomatic_wf.calculators import load_calculator, require_same_calculator
from atomatic_wf.calculators.parts import restore_files
from atomatic_wf.paths import user_path
from atomatic_wf.plain import plain
from atomatic_wf.results.old_records import has_default_calculator
from atomatic_wf.results.stored import StoredResult
from atomatic_wf.results.stored_project import StoredProject
from atomatic_wf.states.files import stored_file
from atomatic_wf.workflow.documents.loading import read_document
from atomatic_wf.workflow.documents.sources import Source, Sources
from atomatic_wf.workflow.material import Material
from atomatic_wf.workflow.planning.plan import make_plan
from atomatic_wf.workflow.planning.planned import Plan


def plan_document(
    project: StoredProject,
    document: str | Path | dict[str, Any],
    folder: str | Path | None,
    allow_file: Callable[[Path], bool] | None,
) -> Plan:
    """Plan a document, or the file that holds one. `Project.plan` describes the arguments."""
    name = None
    if isinstance(document, str | Path):
        path = _document_path(document)
        document, name, folder = read_document(path), path.stem, folder or path.parent
    sources = Sources(user_path(folder or "."), lambda job_id: source_of(project.result(job_id)), allow_file)
    return make_plan(document, sources, name)


def source_of(result: StoredResult) -> Source:
    """Return a stored result in the form in which the planner starts a step from it."""
    result.structure()  # refuses a job that has none
    material = Material.from_value(result.value).warned(*result.lasting_warnings)
    if material.context.calculator:
        require_same_calculator(result.output.get("method"), result.id)
        calculator = load_calculator(material.context.calculator)
        restore_files(calculator, lambda checksum: stored_file(result.flow.store, result.flow_id, checksum))
    return Source(
        material,
        tuple(result.notes),
        job_id=result.id,
        task=result.task,
        output={} if result.foreign else plain(result.output, pack_arrays=True),
        calculator_note=result.planned.calculator_note if result.planned else None,
        calculator_is_default=has_default_calculator(result.planned, result.flow.document),
    )


def _document_path(name: str | Path) -> Path:
    """Return the file of that name. `workflows/NAME` also finds the examples that came with the package."""
    path = user_path(name)
    if path.parent == Path("workflows") and not path.exists():
        package = Path(__file__).parents[1]
        for root in (package, package.parent):
            if (root / path).is_file():
                return root / path
    return path
