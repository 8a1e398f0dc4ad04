"""The examples in the README and the docs, taken from the pages themselves.

Every command is parsed. What starts work is planned, and run if it is cheap; what reads results is run on a
small study. The tutorial has its own test, and so do the example plug-in and the documents in workflows/.
"""

import inspect
import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jobflow
import numpy as np
import pytest
from ase.build import bulk

from atomatic_wf import Project, plugin
from atomatic_wf.agent.settings import AgentSettings
from atomatic_wf.calculators.custom import Registration
from atomatic_wf.calculators.espresso.installation import EspressoConfig
from atomatic_wf.calculators.lammps.installation import LammpsConfig
from atomatic_wf.cli.main import main, make_parser
from atomatic_wf.config import read_config, read_section
from atomatic_wf.engine.slurm.profiles import load_profile
from atomatic_wf.workflow.documents.loading import parse_text
from atomatic_wf.workflow.documents.schema import parse_document

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]
CLI_PAGE = (REPOSITORY / "docs" / "cli.md").read_text("utf-8")
MOST_CORE_SECONDS = 2  # an example is run if its plan promises no more, and takes only EMT
PLACEHOLDER = re.compile(r"\b(ID|FLOW|JOB|jabc123)\b…?")
# These are only parsed, as they need a person, the example plug-in, or results that the study lacks.
ONLY_PARSED = re.compile(r"atomatic chat|mismatch|morse|THREAD|WATER|formation_energy_per|diffusion_cm2_s")
MARKS = {"lammps": "lammps", "mlip": "mlip", "sevennet": "mlip", "pyiron": "slow", "_agent": "slow"}


class Example(NamedTuple):
    page: str
    text: str


def blocks(*languages):
    found = []
    for page in PAGES:
        if page.name == "tutorial.md":
            continue
        for language, text in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
            if language in languages:
                found.append(Example(page.stem, text))
    return found


def commands():
    found = {}
    for page, text in blocks("bash", "sh", "text", ""):
        for line in re.findall(r"^(?:\$ )?(atomatic .*)", text, re.M):
            if "ATOMATIC_MODEL" not in text:  # only a language model can read that request
                found[line] = Example(page, line)
    return list(found.values())


def cases(examples):
    """Name each example by its page and its start, and mark it with what it needs."""
    assert examples
    parameters = []
    for page, text in examples:
        marks = [getattr(pytest.mark, mark) for word, mark in MARKS.items() if word in text]
        parameters.append(pytest.param(text, id=f"{page}: {' '.join(text.split())[:60]}", marks=marks))
    return parameters


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch, real_defaults, isolated_settings):
    """The working folder, with the files and the cluster that the examples name."""
    monkeypatch.chdir(tmp_path)
    isolated_settings.write_text("[executors.cluster]\ncores = 2\n")
    Path("cells").mkdir()
    bulk("Pd").write("cells/Pd.cif")
    Path("series.cif").write_text(Path("cells/Pd.cif").read_text().replace("data_image0", "data_cold"))
    crystal = bulk("Cu", cubic=True).repeat(2)
    crystal[1:].write("before.xyz")
    crystal.positions[1] = crystal.positions[0]
    crystal[1:].write("after.xyz")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    steps = [
        {"task": "structure", "formula": "Cu"},
        {"task": "relax", "structure": "structure", "pressure_GPa": [0, 2, 4]},
        {"task": "eos", "structure": "relax"},
        {"task": "elastic", "structure": "relax"},
    ]
    project = Project(tmp_path_factory.mktemp("examples") / "atomatic-project")
    return project, project.submit({"calculator": "emt", "steps": steps}).wait()


def first_job(flow, task):
    return next(result.id for result in flow.results if result.task == task)


def is_cheap(plan):
    calculators = {step["calculator"] for step in plan["steps"]}
    return calculators <= {None, "emt"} and plan["core_hours"] * 3600 <= MOST_CORE_SECONDS


@pytest.mark.parametrize("line", cases(commands()))
def test_a_command(line, request, capsys):
    def printed_by(*words):
        status = main([*words, "--json"])
        output = capsys.readouterr()
        assert status == 0, output.err
        return json.loads(output.out)

    words = shlex.split(line, comments=True)[1:]
    make_parser().parse_args(words)
    if ONLY_PARSED.search(line):
        return
    if words[0] == "ask":
        assert printed_by(*words, "--dry-run")["plans"]
    elif words[0] in ("run", "submit"):
        if is_cheap(printed_by(*words, "--dry-run")):
            assert Project().flow(printed_by(*words)["flow_id"]).wait().state == "finished"
    else:
        project, flow = request.getfixturevalue("study")
        job = first_job(flow, "relax" if ".a_A" in line else "elastic")
        filled = [PLACEHOLDER.sub(lambda name: flow.id if name[1] == "FLOW" else job, word) for word in words]
        printed_by(*filled, "--project", str(project.path))


@pytest.mark.parametrize("text", cases(blocks("yaml")))
def test_a_document(text, project):
    document = parse_text(text)
    if isinstance(document, list):  # single steps, whose other steps the page leaves out
        assert all("task" in step for step in document)
        return
    silicon = [{"task": "structure", "formula": "Si"}, {"task": "static", "structure": "structure"}]
    document.setdefault("steps", silicon)
    parse_document(document)
    if re.search(r"\b(entry|database):", text):  # planning it would ask a public service
        return
    plan = project.plan(document)
    assert [step.error for step in plan.steps if step.error] == []
    if is_cheap(plan.to_dict()):
        assert project.submit(plan).wait().state == "finished"


@pytest.mark.parametrize("text", cases(blocks("python")))
def test_a_piece_of_python(text, study):
    project, flow = study
    Path("atomatic-project").symlink_to(project.path)
    names = {name: getattr(plugin, name) for name in plugin.__all__}
    names |= {"np": np, "dataclass": dataclass, "job": jobflow.job}
    exec(text, names | {"__name__": __name__, "project": project, "job_id": first_job(flow, "eos")})


@pytest.mark.parametrize("text", cases(blocks("toml")))
def test_a_configuration(text, isolated_settings):
    isolated_settings.write_text(text)
    config = read_config()
    for name, model in {"agent": AgentSettings, "espresso": EspressoConfig, "lammps": LammpsConfig}.items():
        read_section(model, name)
    for name in config.get("calculators", {}):
        read_section(Registration, "calculators", name)
    for name in config.get("executors", {}):
        load_profile(name)


def test_the_table_of_commands_has_all_of_them_and_only_real_options(capsys):
    def help_of(*command):
        with pytest.raises(SystemExit):
            main([*command, "--help"])
        return capsys.readouterr().out

    table = CLI_PAGE.partition("## Commands")[2].strip().partition("\n\n")[0]
    first_column = " ".join(re.findall(r"^\| (`.*?`) \|", table, re.M))
    usages = re.findall(r"`(\w+)(.*?)`", first_column)
    assert {command for command, _ in usages} == set(re.findall(r"^    (\w+)", help_of(), re.M))
    for command, usage in usages:
        options = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")
        assert set(options.findall(usage)) <= set(options.findall(help_of(command)))


def test_the_table_of_classes_has_only_real_members_and_keywords(study):
    project, flow = study
    plan = project.plan("workflows/relax_eos.yaml")
    objects = {"`Project`": project, "`Flow`": flow, "`Result`": flow.results[-1], "a plan": plan}
    for title, thing in objects.items():
        row = re.search(rf"^\| {title} \| (.*)", CLI_PAGE, re.M)[1]
        members = re.findall(r"`(\w+)(\(.*?\))?`", row)
        assert members
        for name, arguments in members:
            member = getattr(thing, name)
            for keyword in re.findall(r"(\w+)=", arguments):
                assert keyword in inspect.signature(member).parameters, f"{name}({keyword}=)"


def test_a_flow_is_printed_with_the_keys_that_are_shown(study):
    ((_, text),) = [example for example in blocks("json") if example.page == "cli"]
    shown, printed = json.loads(text), study[1].to_dict()
    assert shown.keys() == printed.keys()
    assert shown["results"][0].keys() == printed["results"][0].keys()
