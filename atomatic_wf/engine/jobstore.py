"""One flow's records, as the `jobflow.JobStore` that a running job sees."""

from collections.abc import Iterator
from typing import Any

from jobflow import JobStore
from maggma.stores import MemoryStore

from atomatic_wf.errors import StoreError
from atomatic_wf.store import JobRecord, Store, job_id
from atomatic_wf.store.replay import replay


class FlowJobStore(JobStore):
    """Reads records, and keeps what `Job.run` writes for the attempt to commit together with the Response.

    `@job(data=…)` needs no second store, because large values are datasets in the job's own file.
    """

    def __init__(self, store: Store, flow_id: str) -> None:
        # JobStore's own constructor needs a database, which only unusual queries are worth.
        self.store, self.flow_id = store, flow_id
        self.additional_stores, self.save, self.load = {}, {}, False
        self.key, self.last_updated_field = "uuid", "last_updated"
        self.output: Any = None
        self._latest: dict[str, dict[str, Any] | None] = {}

    @property
    def docs_store(self) -> MemoryStore:  # type: ignore[override]
        """All the flow's records, for a job with `expose_store` that asks more than one uuid's latest output."""
        documents: list[dict[str, Any]] = []
        replay(
            self.store,
            self.store.flow(self.flow_id),
            visit=lambda record: documents.append(_document(record)),
        )
        memory = MemoryStore(key="uuid")
        memory.connect()
        memory.update(documents, key=["uuid", "index"])
        return memory

    def query(  # type: ignore[override]
        self,
        criteria: dict | None = None,
        properties: Any = None,
        sort: dict | None = None,
        skip: int = 0,
        limit: int = 0,
        load: Any = None,
    ) -> Iterator[dict]:
        uuid = criteria.get("uuid") if criteria and len(criteria) == 1 else None
        if not (isinstance(uuid, str) and sort == {"index": -1} and (skip, limit) == (0, 1)):
            return self.docs_store.query(criteria, properties, sort, skip, limit)
        if uuid not in self._latest:
            record = self.store.job(job_id(self.flow_id, uuid))
            self._latest[uuid] = _document(record) if record and record.flow_id == self.flow_id else None
        return iter([document] if (document := self._latest[uuid]) else [])

    def update(self, docs: Any, key: Any = None, save: Any = None) -> None:
        if not hasattr(docs, "output"):
            raise StoreError(
                "Records are written once, so a job cannot write to the store. Return the value."
            )
        self.output = docs.output

    def connect(self, force_reset: bool = False) -> None:
        pass

    def close(self) -> None:
        pass


def _document(record: JobRecord) -> dict[str, Any]:
    stored = {
        key: record.header[key] for key in ("uuid", "index", "name", "metadata", "hosts", "completed_at")
    }
    return stored | {"output": record.output}
