"""The layout, as docs/architecture.md gives it."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "atomatic_wf"
SOURCES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    ): path.read_text("utf-8")
    for path in PACKAGE.rglob("*.py")
}
LAYERS = [
    {
        "errors",
        "limits",
        "config",
        "paths",
        "plain",
        "units",
        "text",
        "prose",
        "installed",
        "writing",
        "quantities",
    },
    {"store"},
    {"states"},
    {"engine"},
    {"structures"},
    {"calculators"},
    {"workflow", "physics", "tasks", "results", "api", "present"},
    {"report", "plugin"},
    {"agent"},
    {"cli"},
    {"__main__"},
]


def nodes(node, with_types):
    if with_types or not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from nodes(child, with_types)


def imports(source, with_types=False):
    """In any form, and late ones too. A public name counts as the module that it comes from."""
    found = set()
    for node in nodes(ast.parse(source), with_types):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "write imports in full"
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                is_public = node.module == "atomatic_wf" and name[12].isupper()
                found.add(name if name in SOURCES else "atomatic_wf.api" if is_public else node.module)
    return {name for name in found if name.startswith("atomatic_wf.")}


def upward_imports(module, source):
    def layer(name):
        return next(level for level, names in enumerate(LAYERS) if name.split(".")[1] in names)

    return [name for name in imports(source, with_types=True) if layer(name) > layer(module)]


def test_imports_only_go_down():
    found = {name: upward_imports(name, source) for name, source in SOURCES.items() if "." in name}
    assert {name: upward for name, upward in found.items() if upward} == {}


@pytest.mark.parametrize(
    "line",
    [
        "import atomatic_wf.cli.main",
        "import os, atomatic_wf.engine as engine",
        "from atomatic_wf import cli",
        "from atomatic_wf import Project",
        "def late():\n    from atomatic_wf.states.index import Index",
    ],
)
def test_an_upward_import_is_seen_in_any_form(line):
    assert upward_imports("atomatic_wf.store.store", line)


def test_there_is_no_import_cycle_at_run_time():
    graph = {name: imports(source) - {name} for name, source in SOURCES.items()}
    assert "atomatic_wf.workflow.task" in graph["atomatic_wf.tasks.static"]
    TopologicalSorter(graph).prepare()


def test_one_name_means_one_thing():
    names = Counter(
        name for source in SOURCES.values() for name in re.findall(r"^class ([A-Z]\w*)", source, re.M)
    )
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("name", ["elastic_2d", "sevennet"])
def test_a_task_or_calculator_is_named_only_in_its_module_and_its_registry(name):
    assert 1 <= len([module for module, source in SOURCES.items() if name in source]) <= 2


def test_tasks_know_no_setting_of_pw_x():
    settings = re.compile("ecutwfc|ecutrho|(?<!ase.dft.)kpoints|kspacing|hubbard_U|degauss|nspin")
    assert [name for name, source in SOURCES.items() if ".tasks" in name and settings.search(source)] == []


def test_the_report_takes_only_public_members():
    private = re.compile(r"(?<!self)\._[a-z]")
    assert [name for name, source in SOURCES.items() if ".report" in name and private.search(source)] == []
