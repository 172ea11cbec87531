"""Real servers and frameworks for the live tests. Each is used only where a TEST_ variable names it."""

import os
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest


def require(variable, what):
    if value := os.environ.get(variable):
        return value
    if os.environ.get("CI"):
        pytest.fail(f"{variable} is not set, and these tests may not skip in CI")
    pytest.skip(f"set {variable} to {what}")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow"):
        require("TEST_SLOW", "1, to run the slow tests too")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@dataclass(frozen=True)
class Ollama:
    url: str
    model: str


@pytest.fixture
def ollama_server(monkeypatch):
    url = require("TEST_OLLAMA", "the URL of an Ollama server that has the model named by TEST_OLLAMA_MODEL")
    monkeypatch.setenv("OLLAMA_HOST", url)
    return Ollama(url, os.environ.get("TEST_OLLAMA_MODEL", "smollm2-135m"))


@dataclass(frozen=True)
class Jaeger:
    query_url: str
    collector_url: str


_JAEGER_LISTENERS = [
    "admin.http.host-port",
    "collector.grpc-server.host-port",
    "collector.http-server.host-port",
    "query.grpc-server.host-port",
    "query.http-server.host-port",
    "http-server.host-port",
    "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
]


@pytest.fixture(scope="session")
def jaeger_server(tmp_path_factory):
    program = require("TEST_JAEGER", "the path of jaeger-all-in-one 1.x")
    log = tmp_path_factory.mktemp("jaeger") / "log"
    # A port that was free can be taken before Jaeger binds it.
    for _ in range(4):
        address = {name: f"127.0.0.1:{free_port()}" for name in _JAEGER_LISTENERS}
        flags = [f"--{name}={value}" for name, value in address.items()]
        with log.open("w") as output:
            process = subprocess.Popen([program, *flags], stdout=output, stderr=output)
        try:
            server = Jaeger(*(f"http://{address[f'{part}.http-server.host-port']}" for part in ("query", "collector")))
            if _answers(process, f"{server.query_url}/api/services"):
                yield server
                return
        finally:
            process.kill()
            process.wait()
    pytest.fail(f"Jaeger did not start:\n{log.read_text()[-2000:]}")


def _answers(process, url):
    deadline = time.monotonic() + 30
    while process.poll() is None and time.monotonic() < deadline:
        try:
            httpx.get(url).raise_for_status()
        except httpx.HTTPError:
            time.sleep(0.1)
        else:
            return True
    return False


@pytest.fixture
def framework_python(monkeypatch):
    """Gives the Python of an environment in programs/environments.json, where programs can import `scripted`."""
    folder = Path(require("TEST_FRAMEWORKS", "a folder made by `python -m tests.programs.environments FOLDER`"))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent / "programs"))
    monkeypatch.setenv("LANGSMITH_TRACING", "false")

    def python_for(needs):
        return folder.absolute() / (needs if needs in ("langchain", "crewai") else "others") / "bin/python"

    return python_for
