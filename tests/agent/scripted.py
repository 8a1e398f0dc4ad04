"""An OpenAI-compatible server on loopback that plays a script. It tests the protocol, and is no model."""

import json
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Body = dict[str, Any]


@dataclass
class Failure:
    status: int
    message: str


@dataclass
class Raw:
    """A whole response, for an API other than chat completions."""

    body: Body


HANG = "never answers"
Reply = str | Body | Failure | Raw | Callable[[Body], Any]


def call(name: str, **arguments: Any) -> Body:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"content": None, "tool_calls": [{"id": "call_0", "type": "function", "function": function}]}


def together(*calls: Body) -> Body:
    numbered = [entry["tool_calls"][0] | {"id": f"call_{index}"} for index, entry in enumerate(calls)]
    return {"content": None, "tool_calls": numbered}


def document(*tasks: str, calculator: Any = None, pressure: Any = None, **structure: Any) -> Body:
    relax = {"id": "relax", "task": "relax", "structure": "start"}
    steps = [
        {"id": "start", "task": "structure", **structure},
        relax if pressure is None else relax | {"pressure_GPa": pressure},
        *({"id": task, "task": task, "structure": "relax"} for task in tasks),
    ]
    return {"steps": steps} | ({"calculator": calculator} if calculator else {})


def last_report(body: Body) -> Body:
    return json.loads(next(m["content"] for m in reversed(body["messages"]) if m["role"] == "tool"))


def quoting(text: str) -> Callable[[Body], str]:
    """An answer in which @Cu.eos stands for the ID of that result, and @eos for the last of that task."""

    def answer(body: Body) -> str:
        reports = [json.loads(m["content"]) for m in body["messages"] if m["role"] == "tool"]
        rows = [row for report in reports for row in report.get("results", [])]
        ids = {row["task"]: row["job_id"] for row in rows}
        ids |= {f"{row['formula']}.{row['task']}": row["job_id"] for row in rows}
        return re.sub(r"@((?:[A-Z]\w*\.)?\w+)", lambda name: ids[name[1]], text)

    return answer


def quote_last_result(body: Body) -> str:
    row = last_report(body)["results"][-1]
    return "The volume is {{" + row["job_id"] + ".volume_per_atom_A3}}."


class ScriptedServer(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script: list[Reply] = []
        self.traffic: list[bytes] = []
        self.paths: list[str] = []
        self.is_hanging = threading.Event()
        self.is_closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def play(self, *script: Reply) -> None:
        self.script, self.traffic, self.paths = list(script), [], []

    @property
    def requests(self) -> list[Body]:
        return [json.loads(body) for body in self.traffic]

    def __exit__(self, *details: object) -> None:
        self.is_closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedServer

    def do_POST(self) -> None:
        self.server.traffic.append(body := self.rfile.read(int(self.headers["Content-Length"])))
        self.server.paths.append(self.path)
        reply = self.server.script.pop(0) if self.server.script else Failure(400, "The script has ended.")
        reply = reply(json.loads(body)) if callable(reply) else reply
        if reply is HANG:
            self.server.is_hanging.set()
            self.server.is_closing.wait()
        elif isinstance(reply, Failure):
            self._send(reply.status, {"error": {"message": reply.message}})
        elif isinstance(reply, Raw):
            self._send(200, reply.body)
        else:
            message = {"role": "assistant"} | ({"content": reply} if isinstance(reply, str) else reply)
            usage = {"prompt_tokens": 10, "completion_tokens": 1, "total_tokens": 11}
            choice = {"index": 0, "message": message, "finish_reason": message.pop("finish_reason", "stop")}
            self._send(
                200, {"object": "chat.completion", "model": "scripted", "choices": [choice], "usage": usage}
            )

    def _send(self, status: int, payload: Body) -> None:
        content = json.dumps(payload).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *details: Any) -> None:
        pass
