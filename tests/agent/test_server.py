"""The real LangGraph dev server, through a kill, a restart and a wiped cache."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph_sdk import get_sync_client

from tests.agent.scripted import HANG, call, document, quote_last_result

SCRIPT = Path(__file__).parents[2] / "agent" / "langgraph_server.sh"


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline, Path("server.log").read_text()[-3000:]
        time.sleep(0.2)


@contextmanager
def server():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url, command = f"http://127.0.0.1:{port}", [SCRIPT, "--port", str(port), "--state", "state"]

    def is_up():
        assert process.poll() is None, Path("server.log").read_text()[-3000:]
        try:
            return httpx.get(f"{url}/ok").is_success
        except httpx.TransportError:
            return False

    with Path("server.log").open("w") as log:
        process = subprocess.Popen(
            command, stdout=log, stderr=log, env=os.environ | {"PYTHON": sys.executable}
        )
        try:
            wait_until(is_up)
            yield get_sync_client(url=url, timeout=600)
        finally:
            process.kill()
            process.wait()


def said(text):
    return {"messages": [{"role": "user", "content": text}]}


def contents(client, thread):
    return [message["content"] for message in client.threads.get_state(thread)["values"]["messages"]]


@pytest.mark.server
def test_every_thread_comes_back(model, project):
    cache = Path("state/.langgraph_api/.langgraph_ops.pckl")
    with server() as client:
        stuck, done, deleted = (client.threads.create()["thread_id"] for _ in range(3))
        model.play(
            HANG, call("submit", document=document(formula="Au")), quote_last_result, "Hello.", "Hello."
        )
        client.runs.create(stuck, "atomatic", input=said("EOS of copper"))
        wait_until(model.is_hanging.is_set)
        answer = client.runs.wait(done, "atomatic", input=said("Relax gold"))["messages"][-1]["content"]
        assert "16.683 Å³" in answer and project.flows()[0].origin["thread_id"] == done
        client.runs.wait(deleted, "atomatic", input=said("Hello"))
        now = time.time()
        client.threads.delete(deleted)
        wait_until(lambda: cache.exists() and cache.stat().st_mtime > now)
        newest = client.threads.create()["thread_id"]  # too new for the cache
        client.runs.wait(newest, "atomatic", input=said("Hello"))

    with server() as client:
        assert "released 1 run(s) of the last server" in Path("server.log").read_text()
        assert {client.threads.get(thread)["status"] for thread in (stuck, done, newest)} == {"idle"}
        assert contents(client, newest) == ["Hello", "Hello.\n\nNothing was run for this answer."]
        model.play("Go on.")
        client.runs.wait(stuck, "atomatic", input=said("Still there?"))
        assert contents(client, stuck) == [
            "EOS of copper",
            "Still there?",
            "Go on.\n\nNothing was run for this answer.",
        ]

    shutil.rmtree(cache.parent)
    with server() as client:
        assert {thread["thread_id"] for thread in client.threads.search()} == {stuck, done, newest}
        assert contents(client, done)[-1] == answer
    with SqliteSaver.from_conn_string("state/server_checkpoints.db") as saver:
        assert all(saver.get({"configurable": {"thread_id": thread}}) for thread in (stuck, done, deleted))
