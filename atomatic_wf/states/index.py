"""The SQLite index of states. It is only ever a copy: what it lacks or garbles is replayed from the files."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from atomatic_wf.states.database import Database
from atomatic_wf.store.store import Store

VERSION = 3
_SCHEMA = (
    "CREATE TABLE flows (id TEXT PRIMARY KEY, name, created, state, error, stamp, materials, calculators)",
    "CREATE TABLE jobs (id TEXT PRIMARY KEY, flow_id TEXT, position, owner TEXT, is_member, name, state,"
    " error, total, done, reused, core_seconds, parents) WITHOUT ROWID",
    "CREATE INDEX jobs_by_flow ON jobs (flow_id, position)",
    "CREATE INDEX jobs_by_owner ON jobs (owner) WHERE owner IS NOT NULL",
)
_WITH_MEMBERS = """
    WITH RECURSIVE wanted(id) AS (
        SELECT value FROM json_each(?)
        UNION SELECT jobs.id FROM wanted CROSS JOIN jobs ON jobs.owner = wanted.id WHERE jobs.is_member)
    SELECT jobs.* FROM wanted CROSS JOIN jobs ON jobs.id = wanted.id WHERE jobs.flow_id = ? ORDER BY position
"""


class IndexedFlow(NamedTuple):
    """A flow's row in the index."""

    id: str
    name: str
    created: str
    state: str
    error: str | None
    stamp: str  # what the flow's files looked like when this was true
    materials: str = ""  # as its planned steps name them, one to a line
    calculators: str = ""


class JobRow(NamedTuple):
    """A job's row in the index. `total`, `done` and `reused` count its calculations."""

    id: str
    flow_id: str
    position: int
    owner: str | None
    is_member: bool
    name: str
    state: str
    error: str | None
    total: int
    done: int
    reused: int
    core_seconds: float
    parents: str  # IDs, with spaces between them


class Index(Database):
    """The states of a project's flows and jobs, as they were when they were last written."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, "states", VERSION, _SCHEMA)

    def flows(self) -> dict[str, IndexedFlow]:
        """Return the rows of all indexed flows by their IDs, whether or not they are still true."""
        rows = self.read(lambda database: database.execute("SELECT * FROM flows").fetchall())
        return {row[0]: IndexedFlow(*row) for row in rows or []}

    def flow(
        self, flow_id: str, only: Collection[str] | None = ()
    ) -> tuple[IndexedFlow, list[JobRow]] | None:
        """Return a flow with the jobs in `only` and their members, or with all its jobs."""

        def read(database: sqlite3.Connection) -> tuple[IndexedFlow, list[JobRow]] | None:
            flow = database.execute("SELECT * FROM flows WHERE id = ?", [flow_id]).fetchone()
            if only is None:
                jobs = database.execute("SELECT * FROM jobs WHERE flow_id = ? ORDER BY position", [flow_id])
            else:
                jobs = database.execute(_WITH_MEMBERS, [json.dumps(list(only)), flow_id])
            return (IndexedFlow(*flow), [JobRow(*job) for job in jobs]) if flow else None

        return self.read(read)

    def jobs_starting_with(self, prefix: str) -> dict[str, str]:
        """Return up to ten IDs of jobs that start with this text, each with its flow."""
        query = "SELECT id, flow_id FROM jobs WHERE id >= ? AND id < ? LIMIT 10"
        return self.read(lambda database: dict(database.execute(query, [prefix, prefix + "~"]))) or {}

    def replace(
        self, flow: IndexedFlow, jobs: Iterable[JobRow], still_true: Callable[[], bool] | None = None
    ) -> bool:
        """Put in all of a flow's rows, unless they were overtaken while this waited for its turn to write."""

        def write(database: sqlite3.Connection) -> bool:
            if still_true and not still_true():
                return False
            database.execute("DELETE FROM jobs WHERE flow_id = ?", [flow.id])
            return _put(database, flow, jobs)

        return self.write(write)

    def update(self, flow: IndexedFlow, jobs: Iterable[JobRow], since: str) -> bool:
        """Put in the rows that changed, if the index still holds the flow as it was at the stamp `since`."""

        def write(database: sqlite3.Connection) -> bool:
            stamp = database.execute("SELECT stamp FROM flows WHERE id = ?", [flow.id]).fetchone()
            return stamp == (since,) and _put(database, flow, jobs)

        return self.write(write)

    def tidy(self, keep: Callable[[], Collection[str]]) -> None:
        """Drop the rows of flows that are gone, or the whole index if it is unsound."""

        def write(database: sqlite3.Connection) -> bool:
            kept = [json.dumps(list(keep()))]
            database.execute("DELETE FROM flows WHERE id NOT IN (SELECT value FROM json_each(?))", kept)
            database.execute("DELETE FROM jobs WHERE flow_id NOT IN (SELECT value FROM json_each(?))", kept)
            return database.execute("PRAGMA integrity_check").fetchone() == ("ok",)

        if self.path.exists() and not self.write(write):
            self.discard()


def _put(database: sqlite3.Connection, flow: IndexedFlow, jobs: Iterable[JobRow]) -> bool:
    database.execute("REPLACE INTO flows VALUES (?, ?, ?, ?, ?, ?, ?, ?)", flow)
    database.executemany("REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", jobs)
    return True
