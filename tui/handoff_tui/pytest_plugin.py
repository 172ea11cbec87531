"""The `no_losses` fixture. pytest loads this module in every run, so it imports nothing of ours until it is used."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from handoff_tui.watched_test import WatchedTest

# All that runs as this is loaded must suit any pytest, so it uses neither the stash nor the newer kind of wrapper.
_WATCHED = "_handoff_trace_watched"


@pytest.fixture
def no_losses(request: "pytest.FixtureRequest", tmp_path_factory: "pytest.TempPathFactory") -> Iterator[None]:
    """Trace the test, and fail it with the diff if a step loses what another produced."""
    from handoff_tui.watched_test import WatchedTest

    watched = WatchedTest(request.node.nodeid, tmp_path_factory.mktemp("handoff-trace"), request.config.rootpath)
    setattr(request.node, _WATCHED, watched)
    yield
    watched.stop()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: "pytest.Item", call: "pytest.CallInfo[None]") -> Generator[None, Any, None]:
    """Judged here and not in the fixture's teardown, so that a loss is the test's failure and not an error."""
    watched: WatchedTest | None = getattr(item, _WATCHED, None) if call.when == "call" else None
    if watched and not call.excinfo:
        call.excinfo = type(call).from_call(lambda: _judge(watched), "call").excinfo
    elif watched and call.excinfo and call.excinfo.errisinstance(Exception) and (verdict := watched.verdict()):
        # The loss may be why the test failed.
        item.add_report_section("call", "handoff-trace", verdict)
    yield


def _judge(watched: "WatchedTest") -> None:
    if verdict := watched.verdict():
        pytest.fail(verdict, pytrace=False)
