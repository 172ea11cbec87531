import json

import pytest

from tests.runners.mock_server import server  # noqa: F401


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    return work


@pytest.fixture
def ablate(cli):
    """The arms of `ablate --json`, by name."""

    def run(*arguments):
        result = cli("ablate", "--yes", "--json", *arguments)
        assert result.exit_code == 0, result.stderr
        return {arm["name"]: arm for arm in json.loads(result.stdout)["arms"]}

    return run
