"""The dev server's lasting record: every checkpoint, and the threads that are restored from them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from langgraph_runtime_inmem.database import GLOBAL_STORE, OPS_FILENAME
from langgraph_sdk import get_client
from starlette.applications import Starlette

from atomatic_wf.agent.chat.threads import Checkpoints, connect_to

DATABASE = "server_checkpoints.db"


class KeptCheckpoints(Checkpoints):
    """Checkpoints that outlive the deletion of their thread."""

    async def adelete_thread(self, thread_id: str) -> None:
        """Nothing is deleted. A note keeps the thread from being restored."""
        with self.cursor() as cursor:
            cursor.execute("INSERT OR IGNORE INTO hidden_threads VALUES (?)", (str(thread_id),))


@asynccontextmanager
async def checkpointer() -> AsyncIterator[Any]:
    """Open the database in the working folder. langgraph.json names this function."""
    checkpoints = KeptCheckpoints(connect_to(Path(DATABASE)))
    with checkpoints.cursor() as cursor:
        cursor.execute("CREATE TABLE IF NOT EXISTS hidden_threads (thread_id TEXT PRIMARY KEY)")
    try:
        yield checkpoints
    finally:
        checkpoints.conn.close()


@asynccontextmanager
async def restore_threads(app: Starlette) -> AsyncIterator[None]:
    """Make the server know every thread that has a checkpoint and is not hidden, as it starts."""
    client = get_client()  # with no URL it calls this very application
    async with checkpointer() as checkpoints:
        hidden = {thread_id for (thread_id,) in checkpoints.conn.execute("SELECT * FROM hidden_threads")}
        for thread_id in set(checkpoints.thread_ids()) - hidden:
            latest = checkpoints.get_tuple({"configurable": {"thread_id": thread_id}})
            metadata = {
                key: latest.metadata[key] for key in ("graph_id", "assistant_id") if key in latest.metadata
            }
            await client.threads.create(thread_id=thread_id, metadata=metadata, if_exists="do_nothing")
            await client.threads.update(thread_id, metadata=metadata)
    yield


def release_runs() -> int:
    """Mark the last server's unfinished runs as interrupted, lest they run again, and count them."""
    if not Path(OPS_FILENAME).exists():
        return 0
    try:
        GLOBAL_STORE.load()
    except Exception:  # only a cache: the server discards one that it cannot read
        return 0
    unfinished = [run for run in GLOBAL_STORE["runs"] if run["status"] in ("pending", "running")]
    for run in unfinished:
        run["status"] = "interrupted"
    for thread in GLOBAL_STORE["threads"]:
        if thread["status"] == "busy":
            thread["status"] = "idle"
    GLOBAL_STORE.sync()
    return len(unfinished)


# The server imports this module once, before it reads its cache and starts its workers.
print(f"released {release_runs()} run(s) of the last server", flush=True)
app = Starlette(lifespan=restore_threads)
