import json
from types import SimpleNamespace

import pytest

from atomatic_wf.agent import skill_files
from atomatic_wf.agent.chat import graph
from atomatic_wf.api.project import Project
from atomatic_wf.cli.main import main
from tests.agent.scripted import ScriptedServer


@pytest.fixture(autouse=True)
def project(isolated_settings, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("ATOMATIC_PROJECT", str(tmp_path / "project"))
    monkeypatch.delenv("ATOMATIC_AGENT_MODE", raising=False)
    # Whatever a developer has ablated.
    monkeypatch.setattr(graph, "active_skills", skill_files.shipped_skills)
    return Project()


@pytest.fixture
def model(isolated_settings, monkeypatch):
    with ScriptedServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "key-for-tests-only")
        monkeypatch.setenv("ATOMATIC_MODEL", "scripted")
        yield server


@pytest.fixture
def atomatic(capsys):
    def run(*arguments):
        status = main([*arguments, "--json"])
        output = capsys.readouterr()
        return status, json.loads(output.out), output.err

    return run


@pytest.fixture
def ask(atomatic):
    def run(request, *options, after=None):
        status, reply, stderr = atomatic(
            "ask", request, *options, *(["--thread", after.thread_id] if after else [])
        )
        return SimpleNamespace(status=status, stderr=stderr, **reply)

    return run


@pytest.fixture
def accepted(monkeypatch):
    """Plans that passed every guard. They are not run, so that a test may name DFT or a cluster."""
    from atomatic_wf.errors import InputError

    plans = []

    def submit(self, plan, **options):
        plans.append(SimpleNamespace(plan=plan, steps=plan.steps, **options))
        raise InputError("Accepted, and not run.")

    monkeypatch.setattr(Project, "submit", submit)
    return plans
