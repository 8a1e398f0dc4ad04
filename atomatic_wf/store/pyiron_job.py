"""The classes through which pyiron loads records. Every job record names `AtomaticJob` at this path."""

from pathlib import Path
from typing import Any

from pyiron_base import GenericJob, Project
from pyiron_base.database.filetable import FileTable
from pyiron_base.jobs.job.extension.jobstatus import JobStatus

from atomatic_wf.errors import StoreError
from atomatic_wf.store import JobRecord, Store


class RecordProject(Project):
    """A pyiron project over the folder of job records."""

    @property
    def db(self) -> FileTable:
        """Return the files themselves, even for someone whose other pyiron projects use a database."""
        return FileTable(index_from=self.path)


class AtomaticJob(GenericJob):
    """A finished job, for reading. `input` and `output` are plain values."""

    record: JobRecord

    @classmethod
    def from_hdf_args(cls, hdf: Any) -> dict[str, Any]:
        """Tell pyiron how to construct the job that a record's file holds."""
        name = Path(hdf.file_name).stem
        return {"job_name": name, "project": type(hdf)(project=RecordProject(hdf.file_path), file_name=name)}

    def from_hdf(self, hdf: Any = None, group_name: str | None = None) -> None:
        """Load the record through our own reader, which checks its seal."""
        path = Path(self.project_hdf5.file_name)
        self.record = JobRecord(Store(path.parent.parent), path)

    def reset_job_id(self, job_id: int | None = None) -> None:
        """Take pyiron's number for the job, and write nothing."""
        self._job_id = job_id
        self._status = JobStatus(initial_status="finished")  # pyiron's own would write it to the file

    @property
    def input(self) -> dict[str, Any]:
        """Return the job's resolved arguments, by name."""
        return self.record.inputs

    @property
    def output(self) -> Any:
        """Return the value that the job returned."""
        return self.record.output

    def to_hdf(self, *args: Any, **kwargs: Any) -> None:
        """Refuse, as everything does that would change the record."""
        raise StoreError("A finished record never changes. Use atomatic to compute something new.")

    run = remove = remove_child = save = to_hdf
