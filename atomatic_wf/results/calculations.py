"""The calculations behind a result: their raw files, and the cells that they relaxed."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from atomatic_wf.errors import InputError
from atomatic_wf.plain import plain, with_arrays
from atomatic_wf.results.stored import StoredResult
from atomatic_wf.states.lineage import lineage
from atomatic_wf.store import JobRecord, Store
from atomatic_wf.writing import replace_file

if TYPE_CHECKING:
    from atomatic_wf.structures.core.value import Structure


def write_files(store: Store, identifier: str, folder: Path) -> list[Path]:
    """A folder for each calculation, numbered in the order in which they began."""
    jobs = {job["job_id"]: job for job in lineage(store, identifier)["jobs"]}
    records = [record for name in jobs if (record := store.job(name)) and not record.reused_from]
    written: list[Path] = []
    number = 0
    for record in sorted(records, key=lambda record: record.started):
        if files := dict(_files_of(store, record)):
            number += 1
            planner = jobs.get(jobs[record.id]["created_by"], {}).get("name")
            name = "-".join(map(_harmless, filter(None, [f"{number:03d}", planner, record.name, record.id])))
            for path, content in files.items():
                replace_file(folder / name / path, content)
                written.append(folder / name / path)
    if not written:
        raise InputError(
            f"No finished calculation lies behind {identifier}. `atomatic log` shows failed ones."
        )
    return written


def _files_of(store: Store, record: JobRecord) -> Iterator[tuple[Path, str | bytes]]:
    kept = store.job_folder(record.flow_id, record.id)
    if record.files or kept.is_dir() or "calculator" in record.metadata.get("atomatic", {}):
        for name, value in ("input.json", record.inputs), ("output.json", with_arrays(record.output)):
            yield Path(name), json.dumps(plain(value), indent=1, default=str)
    yield from ((Path(_harmless(name)), text) for name, text in record.files.items())
    has_rounds = len(list(kept.glob("*"))) > 1
    for path in filter(Path.is_file, kept.rglob("*")):
        yield Path(*path.relative_to(kept).parts[not has_rounds :]), path.read_bytes()


def _harmless(name: str) -> str:
    """Names come from documents, models and archives."""
    return re.sub(r"[^\w.=+-]+", "_", name, flags=re.ASCII).strip("._")[:60] or "_"


def cell_labels(result: StoredResult) -> dict[str, str]:
    """Return the names of the result's slabs or defect cells, each with the label of its calculations."""
    from atomatic_wf.workflow.task_parts import cell_labels_of

    return cell_labels_of(result.task_class, result.output)


def relaxed_cells(result: StoredResult) -> "dict[str, Structure]":
    """By the task's names for them. Of several calculations for one name, the lowest in energy."""
    from atomatic_wf.structures.core.value import Structure

    labels = cell_labels(result)
    if not labels:
        return {}
    records = list(_calculations(result))
    cells = {}
    for name, label in labels.items():
        found = [r.output for r in records if r.name == label or r.name.startswith(f"{label} ")]
        if not found:
            raise InputError(
                f"Job {result.id} has lost its calculation '{label}'. `atomatic verify` tells more."
            )
        cells[name] = Structure.from_dict(min(found, key=lambda output: output["energy_eV"])["structure"])
    return cells


def frames_of(result: StoredResult) -> "list[Structure]":
    """Its trajectory or path, if it has one."""
    from atomatic_wf.workflow.task_parts import HasFrames

    task = result.task_class
    if not (task and issubclass(task, HasFrames) and result.state == "finished"):
        return []
    return list(task.frames(result.output, ((r.name, with_arrays(r.output)) for r in _calculations(result))))


def _calculations(result: StoredResult) -> Iterator[JobRecord]:
    origin = result.record and result.record.reused_from
    members = (result.flow.any_result(origin) if origin else result).status.members
    return filter(None, map(result.flow.store.job, members))
