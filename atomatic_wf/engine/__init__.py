"""Runs any jobflow Flow durably. It knows no physics.

Importing this is cheap: jobflow is loaded only to submit or run a flow.
"""

from atomatic_wf.engine.control import cancel, resume, submit
from atomatic_wf.engine.cores import core_budget
from atomatic_wf.engine.logs import read_log
from atomatic_wf.engine.states import FlowStatus, FlowSummary, JobStatus, list_flows, status, wait

__all__ = [
    "FlowStatus",
    "FlowSummary",
    "JobStatus",
    "cancel",
    "core_budget",
    "list_flows",
    "read_log",
    "resume",
    "status",
    "submit",
    "wait",
]
