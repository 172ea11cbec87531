import pytest

from tests.record.reading import python

TESTS = """
    import threading
    import handoff_trace as ht

    PLAN = "Restart the broker first. Then drain the queue, replay the dead letters and page the owner."

    def hand(key, size):
        return ht.handoff(PLAN, lambda plan: plan[:size], producer="planner", consumer="executor", key=key)

    def test_whole(no_losses):
        ht.init(name="the program's own")
        hand("plan", None)

    def test_cut(no_losses):
        thread = threading.Thread(target=hand, args=("plan", 30))
        thread.start()
        thread.join()

    def test_accepted(no_losses):
        hand("preview", 30)

    def test_unwatched():
        hand("plan", 30)

    def test_untraced(no_losses):
        pass

    def test_own_failure(no_losses):
        assert hand("plan", 31) == PLAN
"""


@pytest.fixture
def reports(pytester, monkeypatch):
    # Imported here, since pytester forgets the modules that its run loads, and some cannot be loaded twice.
    import handoff_tui.watched_test  # noqa: F401

    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyprojecttoml('[[tool.handoff-trace.accept]]\nkey = "preview"\n[tool.pytest.ini_options]')
    pytester.makepyfile(TESTS)
    found = pytester.inline_run("-p", "handoff_tui.pytest_plugin").getreports("pytest_runtest_logreport")
    assert all(report.passed for report in found if report.when != "call")
    return {report.head_line: report for report in found if report.when == "call"}


def test_the_fixture_fails_a_test_that_loses_state_and_prints_the_diff(reports, store):
    assert [name for name, report in reports.items() if report.passed] == [
        "test_whole",
        "test_accepted",
        "test_unwatched",
    ]
    assert "planner → executor" in reports["test_cut"].longreprtext
    assert "page the owner" in reports["test_cut"].longreprtext
    assert "nothing was traced" in reports["test_untraced"].longreprtext
    assert "AssertionError" in reports["test_own_failure"].longreprtext
    assert "cut to 31 characters" in str(reports["test_own_failure"].sections)
    assert not store.folder.exists()


def test_loading_the_plugin_loads_nothing_else_of_ours():
    code = "import sys, handoff_tui.pytest_plugin; print(*sorted(m for m in sys.modules if m.startswith('handoff')))"
    assert python("-c", code).stdout.split() == ["handoff_tui", "handoff_tui.pytest_plugin"]
