import pytest

from tests.engine.harness import Harness


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("ATOMATIC_CORES", "2")
    harness = Harness(tmp_path / "project")
    yield harness
    harness.cancel_all()
