from pathlib import Path

import pytest

from tests.released.surface import surface

pytestmark = pytest.mark.slow


def test_all_that_was_released_is_still_there():
    """surface.txt lists what the manual of a release showed."""
    released = set(Path(__file__).with_name("surface.txt").read_text(encoding="utf-8").splitlines())
    assert sorted(released - surface()) == []
