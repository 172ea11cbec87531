import subprocess
import sys

import pytest

from handoff_tui.main import COMMANDS


@pytest.mark.parametrize("name", COMMANDS)
def test_every_listed_command_has_help_and_takes_a_store(cli, name):
    result = cli(name, "--help")
    assert result.exit_code == 0
    assert "--store" in result.stdout or name == "audit"


def test_help_loads_nothing_heavy():
    program = (
        "import sys; from handoff_tui.main import cli; cli(['--help'], standalone_mode=False);"
        "print(sorted({'duckdb', 'textual', 'opentelemetry', 'ollama', 'rich'} & sys.modules.keys()))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "[]"


@pytest.mark.parametrize("before", [True, False])
def test_the_store_option_stands_before_or_after_the_command(cli, tmp_path, before):
    option = ["--store", tmp_path / "other"]
    result = cli(*option, "summary") if before else cli("summary", *option)
    assert str(tmp_path / "other") in result.stderr
