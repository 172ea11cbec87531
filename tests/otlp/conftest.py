import pytest

from handoff_trace.otlp.receiver import Receiver
from handoff_trace.otlp.transport import client
from handoff_trace.store.reader import Store
from tests.otlp.mock_endpoint import MockEndpoint


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(client, "PAUSES", (0.01, 0.01))


@pytest.fixture
def endpoint():
    with MockEndpoint() as server:
        yield server


@pytest.fixture
def other(tmp_path):
    """A second store, empty."""
    return Store(tmp_path / "other")


@pytest.fixture
def receiver(other):
    with Receiver(other.folder, port=0) as running:
        yield running
