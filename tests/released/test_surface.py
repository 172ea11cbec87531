from pathlib import Path

import pytest

from tests.released.surface import surface

pytestmark = pytest.mark.slow


def test_all_that_was_released_is_still_there():
    """A release adds its lines to surface.txt. None is ever taken out."""
    released = set(Path(__file__).with_name("surface.txt").read_text(encoding="utf-8").splitlines())
    assert sorted(released - surface()) == []
