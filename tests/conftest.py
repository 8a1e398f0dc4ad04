from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def isolated_settings(tmp_path_factory, monkeypatch):
    """No test sees the developer's configuration, project or keys."""
    config = tmp_path_factory.mktemp("config") / "config.toml"
    config.write_text("")
    monkeypatch.setenv("ATOMATIC_CONFIG", str(config))
    for name in ("ATOMATIC_PROJECT", "ATOMATIC_MODEL", "ATOMATIC_CORES", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    return config


@pytest.fixture
def shared():
    """Public reference files that keep their own licences, beside the checkout."""
    folder = REPOSITORY.parent / "shared"
    if not folder.is_dir():
        pytest.skip("no shared folder beside the checkout")
    return folder
