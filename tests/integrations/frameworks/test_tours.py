"""Each tour beside the outline of what it should record. UPDATE_OUTLINES=1 writes the outlines again, to be read.

TEST_LOWEST says that the frameworks are the lowest supported versions. Where one of those works differently, its tour
has a second outline.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integrations.frameworks.outline import outline, traces

TOURS = sorted(Path(__file__).with_name("tours").glob("on_*.py"))


@pytest.mark.parametrize("tour", TOURS, ids=lambda path: path.stem)
def test_a_framework_is_recorded_and_its_requests_and_results_are_as_without_tracing(
    tour, framework_python, store, tmp_path
):
    python = framework_python(tour.stem.removeprefix("on_"))
    for launcher, report in (([], "bare"), ([sys.executable, "-m", "handoff_tui", "exec", "--"], "traced")):
        done = subprocess.run([*launcher, python, tour, report], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert "is incomplete" not in done.stderr
    assert (tmp_path / "traced").read_text().splitlines() == (tmp_path / "bare").read_text().splitlines()
    expected = tour.with_suffix(".txt")
    if os.environ.get("TEST_LOWEST") and tour.with_suffix(".lowest.txt").exists():
        expected = tour.with_suffix(".lowest.txt")
    if os.environ.get("UPDATE_OUTLINES"):
        expected.write_text(outline(store))
    assert outline(store) == expected.read_text()
    assert "Brief." in {step.instructions for trace in traces(store) for step in trace.steps}
