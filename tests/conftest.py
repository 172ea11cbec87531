import gc
import os
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from handoff_trace.record import guard, recorder, scope
from handoff_trace.record.watch import buffer, loading
from handoff_trace.store.reader import Store
from handoff_tui.main import cli as cli_group

pytest_plugins = ["tests.services", "pytester"]


def pytest_collection_finish():
    # Otherwise each full collection walks every test and every imported library again.
    gc.freeze()


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """Each test has its own store, and the tracer's own failures raise."""
    for name in [name for name in os.environ if name.startswith(("OTEL_", "HANDOFF_TRACE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HANDOFF_TRACE_STORE", str(tmp_path / "store"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    # Tests reach only loopback, and each new HTTP client would take 30 ms to load the public certificates.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    monkeypatch.setenv(guard.STRICT_VARIABLE, "1")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(guard, "_said", set())
    guard.failures.clear()
    # After one test's `init()`, the watch would name this process's modules as unwatched in every later run.
    monkeypatch.setattr(loading, "is_installed", False)
    buffer.unseen.clear()
    yield Store(tmp_path / "store")
    scope.set_process_run(None)
    # Not folded: most tests have no use for the database, and each costs a moment to create.
    while recorder._recorders:
        recorder._recorders.popitem()[1].journal.close()
    shutil.rmtree(tmp_path / "store", ignore_errors=True)


@pytest.fixture
def cli():
    """Run a command in this process. The result has exit_code, stdout and stderr."""

    def invoke(*args, input=None):
        try:
            return CliRunner().invoke(cli_group, [str(arg) for arg in args], input=input, catch_exceptions=False)
        finally:
            recorder.end_recordings()

    return invoke
