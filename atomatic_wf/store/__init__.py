"""Write-once HDF5 records of flows and jobs: bytes and records only."""

from atomatic_wf.store.ids import job_id, new_flow_id
from atomatic_wf.store.records import FlowRecord, JobRecord
from atomatic_wf.store.store import Store

__all__ = ["FlowRecord", "JobRecord", "Store", "job_id", "new_flow_id"]
