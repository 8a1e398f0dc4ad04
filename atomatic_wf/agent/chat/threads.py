"""Threads, checkpointed in one SQLite file of the project."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from langgraph.checkpoint.sqlite import SqliteSaver
from typing_extensions import override

from atomatic_wf.errors import InputError, StoreError

FILE_NAME = "threads.db"
_SHORTEST_PREFIX = 6


class Checkpoints(SqliteSaver):
    """A SqliteSaver that also serves async graphs, and that uses no WAL, which shared file systems lack."""

    @override
    def setup(self) -> None:
        if not self.is_setup:
            self.conn.set_authorizer(_keep_journal_mode)
            super().setup()

    @override
    async def aget_tuple(self, *args: Any, **options: Any) -> Any:
        return await asyncio.to_thread(self.get_tuple, *args, **options)

    @override
    async def aput(self, *args: Any, **options: Any) -> Any:
        return await asyncio.to_thread(self.put, *args, **options)

    @override
    async def aput_writes(self, *args: Any, **options: Any) -> None:
        await asyncio.to_thread(self.put_writes, *args, **options)

    @override
    async def aget_delta_channel_history(self, *args: Any, **options: Any) -> Any:
        return await asyncio.to_thread(self.get_delta_channel_history, *args, **options)

    @override
    async def alist(self, *args: Any, **options: Any) -> AsyncIterator[Any]:
        for checkpoint in await asyncio.to_thread(lambda: list(self.list(*args, **options))):
            yield checkpoint

    def thread_ids(self) -> list[str]:
        """Return the threads, the most recently used first. Checkpoint IDs sort by time."""
        with self.cursor(transaction=False) as cursor:
            cursor.execute(
                "SELECT thread_id FROM checkpoints GROUP BY thread_id ORDER BY max(checkpoint_id) DESC"
            )
            return [thread_id for (thread_id,) in cursor]

    def find(self, prefix: str) -> str:
        """Return the ID of the one thread that has this name or starts with it."""
        known = self.thread_ids()
        matches = [id for id in known if id.startswith(prefix) and len(prefix) >= _SHORTEST_PREFIX]
        if prefix not in known and len(matches) != 1:
            problem = "Several threads start with" if matches else "There is no thread"
            raise InputError(f"{problem} '{prefix}'. `atomatic threads` lists them.")
        return prefix if prefix in known else matches[0]


def _keep_journal_mode(action: int, name: str | None, value: str | None, *rest: str | None) -> int:
    is_change = action == sqlite3.SQLITE_PRAGMA and name == "journal_mode" and value
    return sqlite3.SQLITE_IGNORE if is_change else sqlite3.SQLITE_OK


def connect_to(path: Path) -> sqlite3.Connection:
    """Open the database for use from several threads, with patience for other processes' locks."""
    return sqlite3.connect(path, timeout=60, check_same_thread=False)


def open_checkpoints(folder: Path) -> Checkpoints:
    """Open a project's threads, and make the folder and the file if they are missing."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        checkpoints = Checkpoints(connect_to(folder / FILE_NAME))
        checkpoints.setup()
    except (OSError, sqlite3.Error) as error:
        raise StoreError(
            f"The threads in {folder / FILE_NAME} cannot be opened: {error}. "
            "If the file is damaged, move it away: no result is kept in it."
        ) from error
    return checkpoints
