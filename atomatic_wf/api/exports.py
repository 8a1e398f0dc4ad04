"""Write flows and results to a file of the kind that its name says."""

from pathlib import Path

from atomatic_wf.api.flows import Flow
from atomatic_wf.api.results import Result
from atomatic_wf.errors import InputError
from atomatic_wf.store import Store


def results_of(found: list[Flow | Result]) -> list[Result]:
    return [result for item in found for result in (item.results if isinstance(item, Flow) else [item])]


def export(store: Store, found: list[Flow | Result], path: Path) -> list[str]:
    if not found:
        raise InputError("Name at least one flow or job to export.")
    if any(path.resolve().is_relative_to(folder) for folder in (store.jobs_folder, store.flows_folder)):
        raise InputError(f"{path} lies among the project's records. Choose another folder.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return _write(store, found, path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def _write(store: Store, found: list[Flow | Result], path: Path) -> list[str]:
    suffix = path.suffix.lower()
    if suffix in (".h5", ".hdf5"):
        from atomatic_wf.states.archive import export_archive

        export_archive(store, [item.id for item in found], path)
        return []
    if suffix in (".yaml", ".yml"):
        from atomatic_wf.api.rerun import write_document

        if len(found) > 1:
            raise InputError("A document is exported from one flow or job at a time.")
        write_document(store, found[0].id, path)
        return []
    if suffix in (".csv", ".tsv", ".json"):
        from atomatic_wf.api.tables import table_rows, write_table

        write_table(table_rows(results_of(found)), path)
        return []

    from atomatic_wf.structures.write import is_structure_path, write_structure, write_structures

    if not is_structure_path(path):
        raise InputError(
            f"{path.name}: the name must say what to write: a structure (.cif, POSCAR, .vasp, .xyz, .traj), "
            "a table (.csv, .tsv, .json), a document (.yaml) or an archive (.h5)."
        )
    results = [
        result for item in found for result in (_final_structures(item) if isinstance(item, Flow) else [item])
    ]
    structures = [result._structure() for result in results]
    lost = (
        write_structure(structures[0], path) if len(structures) == 1 else write_structures(structures, path)
    )
    return list(lost or [])


def _final_structures(flow: Flow) -> list[Result]:
    """The last steps' structures, each once."""
    last = [result for result in flow.results if not flow._children.get(result.id)]
    finished = [result for result in last if result.state == "finished"] or last[:1]
    return list({str(result._structure().to_dict()): result for result in finished}.values())
