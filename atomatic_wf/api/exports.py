"""Write flows and results to a file of the kind that its name says."""

from pathlib import Path

from atomatic_wf.api.flows import Flow
from atomatic_wf.api.results import Result
from atomatic_wf.errors import InputError
from atomatic_wf.plain import plain
from atomatic_wf.present.labels import series_labels
from atomatic_wf.present.table_files import FOR_READERS, SUFFIXES, write_table
from atomatic_wf.results.tables import table_rows
from atomatic_wf.store import Store


def results_of(found: list[Flow | Result]) -> list[Result]:
    return [result for item in found for result in (item.results if isinstance(item, Flow) else [item])]


def check_outside_records(store: Store, path: Path) -> None:
    if any(path.resolve().is_relative_to(folder) for folder in (store.jobs_folder, store.flows_folder)):
        raise InputError(f"{path} lies among the project's records. Choose another folder.")


def export(
    store: Store, found: list[Flow | Result], path: Path, curve: str | bool, cell: str | bool
) -> list[str]:
    if not found:
        raise InputError("Name at least one flow or job to export.")
    check_outside_records(store, path)
    suffix = path.suffix.lower()
    if curve and cell:
        raise InputError("Export a curve or a cell, not both.")
    if curve:
        return _write_curves(results_of(found), path, curve)
    if not cell and suffix in (".h5", ".hdf5"):
        from atomatic_wf.states.archive import export_archive

        export_archive(store, [item.id for item in found], path)
        return []
    if not cell and suffix in (".yaml", ".yml"):
        from atomatic_wf.api.rerun import write_document

        if len(found) > 1:
            raise InputError("A document is exported from one flow or job at a time.")
        write_document(store, found[0].id, path)
        return []
    if not cell and suffix in SUFFIXES:
        write_table(table_rows(results_of(found), headline_only=suffix in FOR_READERS), path)
        return []
    return _write_structures(found, path, cell)


def _write_curves(results: list[Result], path: Path, wanted: str | bool) -> list[str]:
    """Those of several results follow each other, each with its job and material."""
    from atomatic_wf.workflow.task_parts import curves_of

    curves = {r: curves_of(r._task_class, r.output) for r in results}
    name = _chosen("curve", wanted, [name for own in curves.values() for name in own], results)
    having = [result for result, own in curves.items() if name in own]
    rows = []
    for result, label in zip(having, series_labels(having), strict=True):
        whose = {"job_id": result.id, "series": label} if len(having) > 1 else {}
        columns = plain(curves[result][name])
        rows += [
            whose | dict(zip(columns, point, strict=True)) for point in zip(*columns.values(), strict=True)
        ]
    keys = dict.fromkeys(key for row in rows for key in row)
    write_table([{key: row.get(key) for key in keys} for row in rows], path)
    return list(dict.fromkeys(warning for result in having for warning in result.warnings))


def _write_structures(found: list[Flow | Result], path: Path, cell: str | bool) -> list[str]:
    from atomatic_wf.results.calculations import frames_of, relaxed_cells
    from atomatic_wf.structures.io.write import holds_frames, is_structure_path, write_structures
    from atomatic_wf.workflow.task_parts import cell_labels_of

    if not is_structure_path(path):
        raise InputError(
            f"{path.name}: the name must say what to write: a structure (.cif, POSCAR, .vasp, .xyz, .traj)"
            + ("." if cell else f", a table ({', '.join(SUFFIXES)}), a document (.yaml) or an archive (.h5).")
        )
    labelled = {r: cell_labels_of(r._task_class, r.output) for r in results_of(found)}
    names = list(dict.fromkeys(name for labels in labelled.values() for name in labels))
    if cell:
        name = _chosen("cell", cell if cell is True else cell.strip("()"), names, results_of(found))
        cells = [relaxed_cells(result)[name] for result, labels in labelled.items() if name in labels]
        first = f"This is the cell {name}. --cell also takes: {', '.join(names[1:])}."
        return write_structures(cells, path) + [first] * (cell is True and len(names) > 1)
    results = [r for item in found for r in (_final_structures(item) if isinstance(item, Flow) else [item])]
    bulk = f"This is the bulk crystal. --cell writes a relaxed slab or defect cell: {', '.join(names)}."
    structures = [
        structure
        for result in results
        for structure in (holds_frames(path) and frames_of(result)) or [result._structure()]
    ]
    return write_structures(structures, path) + [bulk] * bool(names)


def _chosen(kind: str, wanted: str | bool, names: list[str], results: list[Result]) -> str:
    if not names:
        if len(results) == 1:
            results[0]._require_finished()
        raise InputError(
            f"No finished result here has a {kind} to export. docs/cli.md lists the tasks that do."
        )
    found = [name for name in names if wanted is True or name.lower() == str(wanted).lower()]
    if not found:
        raise InputError(
            f"There is no {kind} '{str(wanted)[:60]}'. Choose from: {', '.join(dict.fromkeys(names))}."
        )
    return found[0]


def _final_structures(flow: Flow) -> list[Result]:
    """The last steps' structures, each once."""
    last = [result for result in flow.results if not flow._children.get(result.id)]
    finished = [result for result in last if "structure" in result._value] or last[:1]
    return list({str(result._structure().to_dict()): result for result in finished}.values())
