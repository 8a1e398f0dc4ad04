"""Bytes sent to a tool-calling model for one question. Run as `python -m benchmarks.agent_traffic`.

A scripted server plays the shortest sound path: submit, and answer. This measures what the harness
sends, and says nothing about how a real model behaves.
"""

import os
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from ase.build import bulk

from atomatic_wf.agent import create_atomatic_agent_nockpt
from atomatic_wf.api.project import Project
from tests.agent.scripted import ScriptedServer, call, document, quote_last_result


def write_large_file(path: Path) -> np.ndarray:
    atoms = bulk("Au", cubic=True).repeat(5)
    atoms.write(path)
    return atoms.positions


def measure(server: ScriptedServer, project: Project, request: str, **structure: str) -> list[bytes]:
    server.play(
        call("submit", document=document("eos", **structure), plot=True),
        quote_last_result,
    )
    create_atomatic_agent_nockpt(project, model="scripted", mode="tools").invoke({"messages": request})
    return server.traffic


def main() -> None:
    with ScriptedServer() as server, tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ |= {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "not-needed"}
        write_large_file(Path("gold500.xyz"))
        for name, structure in (("gold", {"formula": "Au"}), ("gold500.xyz", {"file": "gold500.xyz"})):
            traffic = measure(
                server, Project("project"), f"Plot the equation of state of {name}", **structure
            )
            sizes = [len(body) for body in traffic]
            print(f"{name}: {len(sizes)} calls, {' + '.join(map(str, sizes))} = {sum(sizes)} bytes")


if __name__ == "__main__":
    main()
