"""An SQLite file in `index/`. It is only ever a copy, so any fault means "use the records"."""

import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import TypeVar

from atomatic_wf.store.sharing import make_shared_folder, open_shared
from atomatic_wf.store.store import Store

Value = TypeVar("Value")


class Database:
    """Each call has a connection of its own, so that none is shared with a thread or inherited by a fork."""

    def __init__(self, store: Store, name: str, version: int | str, schema: Sequence[str]) -> None:
        # The version is in the name, so that releases which share a project each keep their own file.
        self.path = store.index_folder / f"{name}-{version}.sqlite"
        self.schema = schema

    def discard(self) -> None:
        """Delete the file, so that it is built again from the records."""
        with suppress(OSError):
            self.path.unlink(missing_ok=True)
            self.path.with_name(self.path.name + "-journal").unlink(missing_ok=True)

    def read(self, read: Callable[[sqlite3.Connection], Value]) -> Value | None:
        """Call `read` within one transaction, and return its value, or None if the file cannot be used."""
        return self._transact("rw", "BEGIN", read)

    def write(self, write: Callable[[sqlite3.Connection], bool]) -> bool:
        """Call `write` within one transaction, making the tables if need be, and tell whether it worked."""

        def with_tables(database: sqlite3.Connection) -> bool:
            if database.execute("PRAGMA user_version").fetchone() == (0,):
                for statement in (*self.schema, "PRAGMA user_version = 1"):
                    database.execute(statement)
            return write(database)

        with suppress(OSError):
            if not self.path.exists() and self.path.parent.parent.is_dir():
                make_shared_folder(self.path.parent)
                os.close(open_shared(self.path, os.O_WRONLY))  # SQLite's own mode shuts out the group
        return bool(self._transact("rwc", "BEGIN IMMEDIATE", with_tables))

    def _transact(self, mode: str, begin: str, work: Callable[[sqlite3.Connection], Value]) -> Value | None:
        """Return the work's value, or None if the file is missing, damaged, read-only or on a full disk."""
        # The default rollback journal stays, because WAL does not work on shared file systems.
        address = f"{self.path.as_uri()}?mode={mode}"
        try:
            with closing(sqlite3.connect(address, 30, isolation_level=None, uri=True)) as database:
                database.execute(begin)
                value = work(database)
                database.execute("COMMIT")
                return value
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self.discard()
            return None
