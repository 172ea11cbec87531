"""The `no_losses` fixture. pytest loads this module in every run, so it imports nothing of ours until it is used."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from handoff_tui.watched_test import WatchedTest

_WATCHED: "pytest.StashKey[WatchedTest]" = pytest.StashKey()


@pytest.fixture
def no_losses(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Trace the test, and fail it with the diff if a step loses what another produced."""
    from handoff_tui.watched_test import WatchedTest

    watched = WatchedTest(request.node.nodeid, tmp_path_factory.mktemp("handoff-trace"), request.config.rootpath)
    request.node.stash[_WATCHED] = watched
    yield
    watched.stop()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Judged here and not in the fixture's teardown, so that a loss is the test's failure and not an error."""
    watched = item.stash.get(_WATCHED, None)
    try:
        yield
    except Exception:
        # The loss may be why the test failed.
        if watched and (verdict := watched.verdict()):
            item.add_report_section("call", "handoff-trace", verdict)
        raise
    if watched and (verdict := watched.verdict()):
        pytest.fail(verdict, pytrace=False)
