"""The look-up of a project's flows and results by their IDs."""

from contextlib import suppress
from typing import Any

from atomatic_wf import engine
from atomatic_wf.errors import InputError, StoreError
from atomatic_wf.results.recalls import LATEST_MEND
from atomatic_wf.results.stored import FlowOrResult, StoredFlow, StoredResult
from atomatic_wf.states.lookup import flow_of, resolve
from atomatic_wf.store import Store


class StoredProject:
    """The flows and results in a store. An identifier is an ID, or a unique prefix of one."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def get(self, identifier: str) -> FlowOrResult:
        """Return the flow or the result that the identifier names."""
        full_id = resolve(self.store, identifier)
        flow = self._flow_holding(full_id)
        return flow if flow.id == full_id else flow.result(full_id)

    def flow(self, identifier: str) -> StoredFlow:
        """Return the flow that the identifier names, or the one that holds the job that it names."""
        return self._flow_holding(resolve(self.store, identifier))

    def result(self, identifier: str) -> StoredResult:
        """Return the result that the identifier names, and refuse a flow."""
        found = self.get(identifier)
        if isinstance(found, StoredFlow):
            jobs = ", ".join(f"{result.id} ({result.step})" for result in found.results[:6])
            raise InputError(f"{found.id} is a flow. Use the ID of one of its jobs: {jobs}.")
        return found

    def summaries(self, limit: int | None = None) -> list[engine.FlowSummary]:
        """Return what the index says of each flow, newest first, without opening any record."""
        return engine.list_flows(self.store, limit)

    def recalled(self) -> list[dict[str, Any]]:
        """Return the ID and the reasons of each result that an earlier release may have got wrong."""
        recalled = []
        for flow_id in self.store.flow_ids():
            flow = StoredFlow(self.store, flow_id)
            with suppress(StoreError, InputError):  # `verify` reports it, or it is removed by now
                if flow.release < LATEST_MEND:
                    recalled += [{"job_id": r.id, "warnings": r.recalls} for r in flow.results if r.recalls]
        return recalled

    def _flow_holding(self, full_id: str) -> StoredFlow:
        flow_id = full_id if full_id.startswith("f") else flow_of(self.store, full_id)
        return StoredFlow(self.store, flow_id)
