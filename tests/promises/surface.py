"""A user's program that uses every public name, flag and JSON key, and lists what it met.

At a release, `python -m tests.promises.surface > tests/promises/surface-VERSION.txt` records the list.
"""

import contextlib
import inspect
import io
import json
import os
import re
import sys
import tempfile
from pathlib import Path
from unittest import mock

import jobflow

import atomatic_wf
from atomatic_wf import AtomaticError, Flow, InputError, Project, Result
from atomatic_wf.cli.main import main
from atomatic_wf.engine.context import current_attempt
from atomatic_wf.report import write_report

COMMANDS = """ask chat threads mcp run submit wait resume cancel list show log lineage table verify plot
    export import calculate report doctor setup tasks"""
CONFIGURATION = """
cores = 2
[agent]
mode = "tools"
approval_core_hours = 5
wait_s = 1800
timeout_s = 300
retries = 2
max_model_calls = 12
max_history_characters = 60000
api = "auto"
extra_body = {}
[calculators.own]
factory = "ase.calculators.emt:EMT"
arguments = {}
elements = ["Cu"]
files = []
version = "1"
cores = 1
expensive = false
max_force_eV_A = 0.001
max_stress_GPa = 0.01
[executors.cluster]
partition = "batch"
account = "materials"
cores = 2
nodes = 1
time = "02:00:00"
options = ["--mem=1G"]
setup = ["true"]
pw_command = "srun pw.x"
max_queued = 20
poll_seconds = 30
"""
DOCUMENT = {
    "name": "everything",
    "description": "Each task that EMT can do",
    "calculator": {"name": "emt"},
    "steps": [
        {"id": "start", "task": "structure", "each": [{"formula": "Cu", "prototype": "fcc", "a_A": 3.6}]},
        {"task": "conventional", "structure": "start"},
        {"task": "supercell", "structure": "conventional", "repeat": [1, 1, 2]},
        {"task": "remove", "structure": "supercell", "sites": [0]},
        {"task": "primitive", "structure": ["supercell"]},
        {"task": "substitute", "structure": "conventional", "element": "Au", "sites": [0]},
        {"task": "formation_energy", "structure": "substitute", "references": {"Au": "fcc"}},
        {"task": "relax", "structure": "start", "pressure_GPa": {"from": 0, "to": 0, "step": 1}},
        {"task": "eos", "structure": "relax", "calculator": "emt"},
        {"task": "elastic", "structure": "relax"},
        {"task": "phonons", "structure": "relax", "supercell": 2},
        {"task": "vacancy", "structure": "relax", "supercell": 2},
        {"task": "surface", "structure": "relax", "miller": "111", "thickness_A": 6},
    ],
}


def keys(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from keys(item, f"{value['task']}.output" if key == "output" else f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from keys(item, path)


def printed(*words):
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.suppress(SystemExit):
        status = main(list(words))
        assert status == (2 if "nonsense" in words else 0), (words, output.getvalue())
    return output.getvalue()


def command_line():
    met = []

    def run(*words):
        value = json.loads(printed(*words, "--project", "cli", "--json", "--debug"))
        met.extend(keys(value, words[0] + " --dry-run" * ("--dry-run" in words)))
        return value

    for command in COMMANDS.split():
        met += [f"{command} {flag}" for flag in re.findall(r"(?<= )--?[a-z-]+", printed(command, "--help"))]
    Path("all.json").write_text(json.dumps(DOCUMENT))
    run("submit", "all.json", "--dry-run", "--executor", "cluster")
    flow = run("submit", "all.json", "--wait", "--no-cache")
    flow_id, job_id = flow["flow_id"], flow["results"][8]["job_id"]
    run("run", "eos", "Cu", "--calc", "own", "--set", "eos.form=vinet", "--plot", "eos.png")
    run("run", "converge", "Si", "--calc", "dft", "--dry-run")
    run("wait", flow_id, "--timeout", "5")
    run("resume", flow_id, "--wait")
    run("table", flow_id, job_id, "--where", "formula=Cu", "--sort", "step", "--descending", "-o", "t.csv")
    for command in ("cancel", "show", "log", "lineage"):
        run(command, flow_id)
    run("show", job_id[:8])
    run("calculate", f"{job_id}.bulk_modulus_GPa / 2", "--unit", "kbar")
    run("ask", "EOS of gold", "--dry-run")
    run("list", "--limit", "5")
    run("plot", job_id, "--output", "eos.svg")
    for name in ("a.cif", "POSCAR", "a.xyz", "a.traj", "a.tsv", "a.json", "a.yaml", "a.h5"):
        run("export", job_id, "-o", name)
    run("import", "a.h5")
    run("report", flow_id, "-o", "a.html")
    run("ask", "Plot the EOS of gold", "--thread", "gold", "--wait", "--yes", "--mode", "tools")
    run("ask", "nonsense")
    with mock.patch("sys.stdin", io.StringIO("lattice constant of Ag\n")):
        run("chat")
    for words in ("threads", "threads gold", "verify", "doctor", "setup emt", "show nonsense"):
        run(*words.split())
    for kind, schemas in json.loads(printed("tasks", "--json")).items():
        for name, schema in schemas.items():
            for key, field in schema["properties"].items():
                met += [f"{kind} {name}.{key} = {field.get('default')}"]
                met += [f"{kind} {name}.{key}: {choice}" for choice in field.get("enum", [])]
    return met


def use_the_attempt():
    attempt = current_attempt()
    with attempt.scratch() as folder:
        status = attempt.run(["true"], cwd=folder, stdout=folder / "out")
        attempt.attach("out", (folder / "out").read_text())
    return [status, attempt.cores]


def python_api():
    project = Project("api")
    plan = project.plan("workflows/relax_eos.yaml")
    assert plan.n_calculations and plan.core_hours and isinstance(plan.to_jobflow(), jobflow.Flow)
    flow = project.submit(plan, cache=True, executor=None, origin={"request": "gold"}, key="once")
    eos = flow.wait(timeout=100, progress=True).resume().cancel()["eos"]
    again = project.run("relax", eos.atoms, calculator="emt", settings={"relax.pressure_GPa": 1})
    assert isinstance(project.get(eos.id), Result) and isinstance(project.flow(eos.id), Flow)
    assert [found.id for found in project.flows(limit=2)] == [again.id, flow.id]
    assert project.job(eos.id).plot("api.png").exists() and eos.figure().axes and project.log(eos.id)
    assert project.export([flow.id], "api.h5") == [] and Project("other").import_archive("api.h5")
    assert write_report([flow, eos], "api.html").exists() and len(project.to_pyiron().job_table())
    options = {"version": "1", "max_cores": 1, "expensive": False, "parents": [eos.id], "source": "text"}
    own = project.submit(jobflow.Job(use_the_attempt, metadata={"atomatic": options})).wait()
    assert own.results[0].output == [0, 1] and issubclass(InputError, AtomaticError)
    agent = atomatic_wf.create_atomatic_agent("api", model=None, mode="tools", skills=None)
    state = agent.invoke({"messages": "Bulk modulus of gold"}, {"configurable": {"thread_id": "gold"}})
    assert "173.8" in state["messages"][-1].text and atomatic_wf.create_atomatic_agent_nockpt(project)
    config = atomatic_wf.agent_config(project)

    met = [f"tool {tool.name}({name})" for tool in config["tools"] for name in tool.args]
    met += [f"Flow.table().{column}" for column in flow.table()]
    met += [*keys(plan.to_dict(), "plan"), *keys(dict.fromkeys(config), "agent_config")]
    for result in Project("cli").flows()[-1].results:
        met += keys(result.summary, f"{result.task}.summary")
    functions = {"agent_config": atomatic_wf.agent_config, "write_report": write_report}
    for thing in (project, flow, eos):
        for name in (name for name in dir(thing) if not name.startswith("_")):
            functions[f"{type(thing).__name__}.{name}"] = getattr(thing, name)
    for name, member in functions.items():
        parameters = inspect.signature(member).parameters.values() if inspect.isroutine(member) else []
        met += [name] + [
            f"{name}({'*' if p.kind is p.KEYWORD_ONLY else place}, {p.name})"
            for place, p in enumerate(parameters)
        ]
    return met + [f"atomatic_wf.{name}" for name in atomatic_wf.__all__]


def surface(folder):
    (folder / "config.toml").write_text(CONFIGURATION)
    with contextlib.chdir(folder), mock.patch.dict(os.environ, ATOMATIC_CONFIG=str(folder / "config.toml")):
        return {*command_line(), *python_api()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.stdout.write("".join(f"{line}\n" for line in sorted(surface(Path(scratch)))))
