"""The choice of what to export, by the name of the file."""

from pathlib import Path

from atomatic_wf.errors import InputError
from atomatic_wf.present.exports import export_cells, export_curves, export_density, export_structures
from atomatic_wf.present.summary import export_summary
from atomatic_wf.present.table_files import FOR_READERS, SUFFIXES, write_table
from atomatic_wf.results.stored import FlowOrResult, results_of
from atomatic_wf.results.tables import table_rows
from atomatic_wf.store import Store


def check_outside_records(store: Store, path: Path) -> None:
    """Refuse a path inside the folders that hold the project's records."""
    if any(path.resolve().is_relative_to(folder) for folder in (store.jobs_folder, store.flows_folder)):
        raise InputError(f"{path} lies among the project's records. Choose another folder.")


def export(
    store: Store, found: list[FlowOrResult], path: Path, curve: str | bool, cell: str | bool, summary: bool
) -> list[str]:
    """Write flows and results to a file, and return warnings. `Project.export` describes the arguments."""
    if not found:
        raise InputError("Name at least one flow or job to export.")
    check_outside_records(store, path)
    if sum(map(bool, (curve, cell, summary))) > 1:
        raise InputError("Export a curve, a cell or a summary, not both.")
    if curve:
        return export_curves(results_of(found), path, curve)
    if cell:
        return export_cells(results_of(found), path, cell)
    if summary:
        export_summary(results_of(found), path)
        return []
    return _export_by_name(store, found, path)


def _export_by_name(store: Store, found: list[FlowOrResult], path: Path) -> list[str]:
    suffix = path.suffix.lower()
    if suffix in (".h5", ".hdf5"):
        from atomatic_wf.states.archive import export_archive

        export_archive(store, [item.id for item in found], path)
    elif suffix in (".yaml", ".yml"):
        _export_document(store, found, path)
    elif suffix == ".cube":
        export_density(results_of(found), path)
    elif suffix in SUFFIXES:
        write_table(table_rows(results_of(found), headline_only=suffix in FOR_READERS), path)
    else:
        return export_structures(found, path)
    return []


def _export_document(store: Store, found: list[FlowOrResult], path: Path) -> None:
    from atomatic_wf.api.rerun import write_document

    if len(found) > 1:
        raise InputError("A document is exported from one flow or job at a time.")
    write_document(store, found[0].id, path)
