"""Serve the agent that langgraph.json selects with the LangGraph dev server, on loopback.

The server's own list of threads is a cache, written every ten seconds. The checkpoints in
server_checkpoints.db are the record, and every thread is restored from them at each start.
"""

import argparse
import fcntl
import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path

JOBS_PER_WORKER = 4  # so that a tool that waits for a flow blocks no other thread


def _absolute(reference: str, folder: Path) -> str:
    path, _, name = reference.rpartition(":")
    return f"{(folder / path).resolve()}:{name}" if path.endswith(".py") else reference


def main() -> None:
    """Take the lock on the state folder, and run the dev server until it is stopped."""
    here = Path(__file__).resolve().parent
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=2024)
    parser.add_argument("--config", type=Path, default=here / "langgraph.json")
    parser.add_argument(
        "--state", type=Path, default=here, help="the folder for the checkpoints and the cache"
    )
    parser.add_argument("--project", help="default: $ATOMATIC_PROJECT, else ./atomatic-project")
    args = parser.parse_args()
    if not find_spec("langgraph_runtime_inmem"):
        sys.exit("The dev server is an extra: pip install 'atomatic-wf[server]'")

    config, folder = json.loads(args.config.read_text()), args.config.resolve().parent
    project = args.project or os.environ.get("ATOMATIC_PROJECT") or "atomatic-project"
    os.environ |= {
        "ATOMATIC_SERVER_FOLDER": str(Path.cwd()),
        "ATOMATIC_PROJECT": str(Path(project).expanduser().absolute()),
    }
    for name in ("ATOMATIC_CONFIG", "ATOMATIC_CACHE"):
        if os.environ.get(name):
            os.environ[name] = str(Path(os.environ[name]).absolute())
    os.environ |= {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "1"}
    args.state.mkdir(parents=True, exist_ok=True)
    os.chdir(args.state)
    lock = Path("server_checkpoints.db.lock").open("w")  # noqa: SIM115  (held until the process ends)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        sys.exit(f"Another server is using {Path.cwd()}. Stop it, or give this one its own --state.")

    from langgraph_api.cli import run_server

    run_server(
        "127.0.0.1",
        args.port,
        graphs={name: _absolute(reference, folder) for name, reference in config["graphs"].items()},
        checkpointer=config["checkpointer"],
        http=config["http"],
        n_jobs_per_worker=JOBS_PER_WORKER,
        allow_blocking=True,
    )


if __name__ == "__main__":
    main()
