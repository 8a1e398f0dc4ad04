"""A project's folder: where each file lies, and how an ID leads to it. docs/store.md describes the layout."""

import os
from pathlib import Path

from atomatic_wf.errors import InputError, StoreError
from atomatic_wf.store.ids import FLOW_ID, JOB_ID
from atomatic_wf.store.sealed import make_folder

# pyiron takes every name that contains ".h5" for a job, so flow records end otherwise.
FLOW_RECORD = "flow.hdf5"
RESERVE = "reserve"  # a file in the work folder for as long as a coordinator has not wound down


class ProjectFolder:
    """The paths within a project. Nothing here opens a record."""

    def __init__(self, root: Path) -> None:
        self.root = Path(root).resolve()
        self.flows_folder = self.root / "flows"
        self.jobs_folder = self.root / "jobs"
        self.index_folder = self.root / "index"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.root)!r})"

    def flow_folder(self, flow_id: str) -> Path:
        """Return a flow's own folder, and refuse a text that is not a flow's ID."""
        if not FLOW_ID.fullmatch(flow_id):
            raise InputError(f"{flow_id!r} is not the ID of a flow.")
        return self.flows_folder / flow_id

    def flow_path(self, flow_id: str) -> Path:
        """Return the path of a flow's record. The flow exists from the moment that this file does."""
        return self.flow_folder(flow_id) / FLOW_RECORD

    def lock_path(self, flow_id: str) -> Path:
        """Return the lock that is held for as long as the flow has a coordinator."""
        return self.flow_folder(flow_id) / "lock"

    def removal_mark(self, flow_id: str) -> Path:
        """Return the empty file that a removal makes before it deletes anything, and locks meanwhile."""
        return self.flow_folder(flow_id) / "removing"

    def work_folder(self, flow_id: str) -> Path:
        """Return the folder for scratch and half-written files. Nothing in it is a result."""
        return self.flow_folder(flow_id) / "work"

    def log_path(self, flow_id: str, job_id: str) -> Path:
        """Return the file that holds what a job logged, over all its attempts."""
        return self.flow_folder(flow_id) / "logs" / f"{job_id}.log"

    def job_folder(self, flow_id: str, job_id: str) -> Path:
        """Return where a job runs, in a folder for each index, if its flow asked for that."""
        return self.flow_folder(flow_id) / "folders" / job_id

    def job_path(self, job_id: str, replaced_index: int | None = None) -> Path:
        """Return the path of a job's last record, or of an earlier one that a replacement followed."""
        if not JOB_ID.fullmatch(job_id):
            raise InputError(f"{job_id!r} is not the ID of a job.")
        return self.jobs_folder / (
            f"{job_id}.h5" if replaced_index is None else f"{job_id}_{replaced_index}.h5"
        )

    def prepare(self, flow_id: str) -> None:
        """Create the folders that a new flow writes to."""
        try:
            make_folder(self.jobs_folder)
            make_folder(self.flow_folder(flow_id))
            make_folder(self.work_folder(flow_id))
        except OSError as error:
            raise StoreError(f"The project {self.root} cannot be written to: {error.strerror}.") from error

    def flow_folders(self) -> list[str]:
        """Return the IDs that have a folder. A submission that was killed early leaves one with no record."""
        try:
            return [name for name in os.listdir(self.flows_folder) if FLOW_ID.fullmatch(name)]  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            return []

    def flow_ids(self) -> list[str]:
        """Return the sorted IDs of the flows that have a record."""
        return sorted(flow_id for flow_id in self.flow_folders() if self.flow_path(flow_id).exists())

    def is_imported(self, flow_id: str) -> bool:
        """Tell whether the flow came from an archive, and so may neither run nor be reused."""
        return (self.flow_folder(flow_id) / "imported").exists()

    def is_half_removed(self, flow_id: str) -> bool:
        """Tell whether the flow's removal has begun and not ended."""
        return self.removal_mark(flow_id).exists()

    def job_paths(self, job_id: str) -> list[Path]:
        """Return all the job's records, by rising index."""
        paths: list[Path] = []
        while (path := self.job_path(job_id, len(paths) + 1)).exists():
            paths.append(path)
        last = self.job_path(job_id)
        return [*paths, last] if last.exists() else paths

    def unknown(self, text: str) -> InputError:
        """Return the error for a text that names no flow or job of this project."""
        return InputError(
            f"There is no flow or job {text[:80]!r} in {self.root}. `atomatic list` shows the flows."
        )
