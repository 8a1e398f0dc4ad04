"""One flow's records, as the `jobflow.JobStore` that a running job sees."""

from collections.abc import Iterator
from typing import Any

from jobflow import JobStore
from maggma.stores import MemoryStore
from typing_extensions import override

from atomatic_wf.errors import StoreError
from atomatic_wf.states.replay import replay
from atomatic_wf.store import Store, job_id
from atomatic_wf.store.values import from_json, to_json

_MOST_REMEMBERED = 256
_LARGEST_REMEMBERED_BYTES = 200_000
_recent: dict[str, str] = {}  # by job ID; as text, so that no job can change what the next one reads


class FlowJobStore(JobStore):
    """Reads records, and keeps what `Job.run` writes for the attempt to commit together with the Response.

    `@job(data=…)` needs no second store, because large values are datasets in the job's own file.
    """

    def __init__(self, store: Store, flow_id: str) -> None:
        # JobStore's own constructor needs a database, which only unusual queries are worth.
        self.store, self.flow_id = store, flow_id
        vars(self).update(
            additional_stores={}, save={}, load=False, key="uuid", last_updated_field="last_updated"
        )
        self.output: Any = None
        self._latest: dict[str, dict[str, Any] | None] = {}

    @property
    def docs_store(self) -> MemoryStore:  # type: ignore[override]
        """Return all the flow's records, for a job with `expose_store` that wants more than an output."""
        documents: list[dict[str, Any]] = []
        replay(
            self.store,
            self.store.flow(self.flow_id),
            visit=lambda r: documents.append(_document(r.header, r.output)),
        )
        memory = MemoryStore(key="uuid")
        memory.connect()
        memory.update(documents, key=["uuid", "index"])
        return memory

    @override
    def query(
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
            return self.docs_store.query(criteria, properties, sort, skip=skip, limit=limit)
        if uuid not in self._latest:
            self._latest[uuid] = self._read(job_id(self.flow_id, uuid))
        document = self._latest[uuid]
        return iter([document] if document else [])

    @override
    def update(self, docs: Any, key: Any = None, save: Any = None) -> None:
        if not hasattr(docs, "output"):
            raise StoreError(
                "Records are written once, so a job cannot write to the store. Return the value."
            )
        self.output = docs.output

    @override
    def connect(self, force_reset: bool = False) -> None:
        pass

    @override
    def close(self) -> None:
        pass

    def _read(self, identifier: str) -> dict[str, Any] | None:
        if identifier in _recent:
            return from_json(_recent[identifier])
        record = self.store.job(identifier)
        if not record or record.flow_id != self.flow_id:
            return None
        if record.path.stem == identifier:
            remember(record.header, record.output, record.path.stat().st_size)
        return _document(record.header, record.output)


def remember(header: dict[str, Any], output: Any, file_bytes: int) -> None:
    """Keep a job's last record at hand for its children. It cannot change, and a worker serves one flow."""
    if file_bytes <= _LARGEST_REMEMBERED_BYTES:
        _recent[header["id"]] = to_json(_document(header, output))
        if len(_recent) > _MOST_REMEMBERED:
            del _recent[next(iter(_recent))]


def _document(header: dict[str, Any], output: Any) -> dict[str, Any]:
    keys = ("uuid", "index", "name", "metadata", "hosts", "completed_at")
    return {key: header[key] for key in keys} | {"output": output}
