"""A baseline that commit 85dc92e saved still gates the program that it was saved from."""

import subprocess
import sys
from pathlib import Path

import pytest

SAVED = Path(__file__).with_name("baseline")


@pytest.mark.parametrize(("limit", "status", "said"), [(60, 0, "2 known"), (30, 1, "1 worse, 1 known")])
def test_it_passes_the_same_losses_and_fails_a_harder_cut(cli, limit, status, said):
    command = ["handoff-trace", "exec", "--", sys.executable, SAVED / "app.py", str(limit)]
    subprocess.run(command, check=True, capture_output=True)
    result = cli("check", "--baseline", SAVED / "known.json")
    assert (result.exit_code, result.stdout.splitlines()[0].endswith(said)) == (status, True), result.stdout
