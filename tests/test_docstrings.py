import doctest
from importlib import import_module

import pytest

from atomatic_wf import Project


@pytest.mark.parametrize("module", ["api.project", "api.flows", "api.conformance", "report"])
@pytest.mark.slow
def test_the_examples_of_the_public_api_are_true(module, real_defaults, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testmod(import_module(f"atomatic_wf.{module}"), extraglobs={"Project": Project})
    assert outcome.attempted and not outcome.failed
