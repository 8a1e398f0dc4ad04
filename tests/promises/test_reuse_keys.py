"""A key that changes discards every user's stored calculations, and nothing else would fail."""

from importlib import import_module

import pytest
from jobflow import Job

from atomatic_wf.calculators.goals import Goal
from atomatic_wf.engine.attempt import _function_name
from atomatic_wf.store.former_names import present_module
from atomatic_wf.store.reuse import reuse_key
from atomatic_wf.structures.build.crystals import build
from atomatic_wf.workflow import jobs
from atomatic_wf.workflow.task import Request


@pytest.mark.parametrize(
    ("goal", "key"),
    [
        (Goal(), "f1228825f3586e1192045ea5d4a2fc6e7f84ea853c12f702c0c75d03a9ae7d09"),
        (
            Goal("cell", 10.0, 1e-3, 0.05, 500, [40.0, 1.5]),
            "bf0b6ed16954ef783235bf829197cd6f2af2e472f02b48acfc928f4f398389a9",
        ),
    ],
)
def test_the_key_of_a_calculation(goal, key):
    request = Request("any", build("Cu").structure, {"calculator": "emt", "version": "ase 3.30.0"}, goal)
    inputs = dict(zip(("structure", "method", "goal"), jobs._arguments(request), strict=True))
    assert reuse_key(_function_name(Job(jobs.calculate)), jobs._CALCULATION_VERSION, inputs) == key


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("tasks.jobs", ["calculate", "run_step", "refuse"]),  # in the plans of stored flows
        ("store.pyiron_job", ["AtomaticJob"]),  # in every record, for pyiron
        ("engine.on_node", ["main"]),  # in scripts that wait in Slurm's queue
        ("engine.context", ["current_attempt"]),  # in users' own jobs
        ("cli.main", ["main"]),  # in the installed command
    ],
)
def test_what_is_named_from_outside_stays_where_it_is(module, names):
    for name in names:
        present = present_module(f"atomatic_wf.{module}")
        assert getattr(import_module(present), name).__module__ == present
