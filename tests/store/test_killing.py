import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and kills with SIGKILL")
@pytest.mark.timeout(0)
def test_every_ended_span_is_stored_once_whoever_is_killed():
    rounds = os.environ.get("TEST_KILL_ROUNDS", "4")
    result = subprocess.run(
        [sys.executable, "-m", "tests.store.killing", rounds],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=60 * int(rounds),
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "each stored once" in result.stdout
