"""A project's records, read by their IDs."""

from pathlib import Path

from atomatic_wf.store.layout import ProjectFolder
from atomatic_wf.store.records import FlowRecord, JobRecord
from atomatic_wf.store.sealed import DamagedRecordError


class Store(ProjectFolder):
    """A project's folder, with the means to read the records in it."""

    def is_here_to_stay(self, record: JobRecord) -> bool:
        """Tell whether a link to it may be stored. The answer holds within `links.no_new_removal`."""
        return not self.is_half_removed(record.flow_id) and record.path.exists()  # the mark goes last

    def flow(self, flow_id: str) -> FlowRecord:
        """Return a flow's record, or raise InputError if the project has no such flow."""
        try:
            record = FlowRecord(self, self.flow_path(flow_id))
        except FileNotFoundError:
            raise self.unknown(flow_id) from None
        if record.id != flow_id:
            raise DamagedRecordError(f"{record.path} is damaged: it is the record of flow {record.id}.")
        return record

    def job(self, job_id: str) -> JobRecord | None:
        """Return the job's record with the highest index, or None if it has not run."""
        record = self.read_job(self.job_path(job_id))
        if record:
            return record
        paths = self.job_paths(job_id)
        return self.read_job(paths[-1]) if paths else None

    def read_job(self, path: Path) -> JobRecord | None:
        """Return the record in this file, or None if there is no file. A damaged one raises."""
        try:
            return JobRecord(self, path)
        except FileNotFoundError:
            return None
        except DamagedRecordError as error:
            raise DamagedRecordError(f"{error} `atomatic resume` on its flow computes it again.") from error
