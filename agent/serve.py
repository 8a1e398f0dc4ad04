"""Serve the agent that langgraph.json selects with the LangGraph dev server, on loopback.

The server's own list of threads is a cache, written every ten seconds. The checkpoints in
server_checkpoints.db are the record, and every thread is restored from them at each start.
"""

import argparse
import fcntl
import json
import logging
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

DATABASE = "server_checkpoints.db"
JOBS_PER_WORKER = 4  # so that a tool that waits for a flow blocks no other thread
_FOLDER = "ATOMATIC_SERVER_FOLDER"  # the working folder; the server itself runs in its state folder

logger = logging.getLogger("atomatic.server")


def __getattr__(name: str) -> Any:
    """What langgraph.json names is built when the server asks for it, and not for --help."""
    builders = {"graph": _graph, "app": _app}
    if name not in builders:
        raise AttributeError(name)
    return builders[name]()


@cache
def _graph() -> Any:
    from contextlib import chdir

    from atomatic_wf.agent import create_atomatic_agent_nockpt

    with chdir(os.environ.get(_FOLDER, ".")):
        return create_atomatic_agent_nockpt()


@cache
def _app() -> Any:
    from starlette.applications import Starlette

    return Starlette(lifespan=_recover)


@asynccontextmanager
async def checkpointer() -> AsyncIterator[Any]:
    from atomatic_wf.agent.threads import Checkpoints, connect_to

    class KeptCheckpoints(Checkpoints):
        async def adelete_thread(self, thread_id: str) -> None:
            """Nothing is deleted. A note keeps the thread from being restored."""
            with self.cursor() as cursor:
                cursor.execute("INSERT OR IGNORE INTO hidden_threads VALUES (?)", (str(thread_id),))

    checkpoints = KeptCheckpoints(connect_to(Path(DATABASE)))
    with checkpoints.cursor() as cursor:
        cursor.execute("CREATE TABLE IF NOT EXISTS hidden_threads (thread_id TEXT PRIMARY KEY)")
    try:
        yield checkpoints
    finally:
        checkpoints.conn.close()


@asynccontextmanager
async def _recover(app: Any) -> AsyncIterator[None]:
    await _restore_threads()
    yield


def release_runs() -> int:
    """Before the server starts: it would run the dead server's runs again, unasked."""
    from langgraph_runtime_inmem.database import GLOBAL_STORE, OPS_FILENAME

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


async def _restore_threads() -> None:
    from langgraph_sdk import get_client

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


def _absolute(reference: str, folder: Path) -> str:
    path, _, name = reference.rpartition(":")
    return f"{(folder / path).resolve()}:{name}" if path.endswith(".py") else reference


def main() -> None:
    here = Path(__file__).resolve().parent
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=2024)
    parser.add_argument("--config", type=Path, default=here / "langgraph.json")
    parser.add_argument("--state", type=Path, default=here, help=f"the folder for {DATABASE} and the cache")
    parser.add_argument("--project", help="default: $ATOMATIC_PROJECT, else ./atomatic-project")
    args = parser.parse_args()
    if not find_spec("langgraph_runtime_inmem"):
        sys.exit("The dev server is an extra: pip install 'atomatic-wf[server]'")

    config, folder = json.loads(args.config.read_text()), args.config.resolve().parent
    project = args.project or os.environ.get("ATOMATIC_PROJECT") or "atomatic-project"
    os.environ |= {_FOLDER: str(Path.cwd()), "ATOMATIC_PROJECT": str(Path(project).expanduser().absolute())}
    for name in ("ATOMATIC_CONFIG", "ATOMATIC_CACHE"):
        if os.environ.get(name):
            os.environ[name] = str(Path(os.environ[name]).absolute())
    os.environ |= {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "1"}
    args.state.mkdir(parents=True, exist_ok=True)
    os.chdir(args.state)
    lock = Path(f"{DATABASE}.lock").open("w")  # noqa: SIM115  (held until the process ends)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit(f"Another server is using {Path.cwd()}. Stop it, or give this one its own --state.")
    print(f"released {release_runs()} run(s) of the last server", flush=True)

    from langgraph_api.cli import run_server

    http: Any = config["http"] | {"app": _absolute(config["http"]["app"], folder)}
    run_server(
        "127.0.0.1",
        args.port,
        graphs={name: _absolute(reference, folder) for name, reference in config["graphs"].items()},
        checkpointer=config["checkpointer"] | {"path": _absolute(config["checkpointer"]["path"], folder)},
        http=http,
        n_jobs_per_worker=JOBS_PER_WORKER,
        allow_blocking=True,
    )


if __name__ == "__main__":
    main()
