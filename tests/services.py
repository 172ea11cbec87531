"""Real servers for the live tests. They are used only where TEST_OLLAMA or TEST_JAEGER names them."""

import os
import socket
import subprocess
import time
from dataclasses import dataclass

import httpx
import pytest


def require(variable, what):
    if value := os.environ.get(variable):
        return value
    if os.environ.get("CI"):
        pytest.fail(f"{variable} is not set, and live tests may not skip in CI")
    pytest.skip(f"set {variable} to {what}")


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


@pytest.fixture(scope="session")
def jaeger_server():
    program = require("TEST_JAEGER", "the path of jaeger-all-in-one 1.x")
    listeners = [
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
    address = {name: f"127.0.0.1:{free_port()}" for name in listeners}
    flags = [f"--{name}={value}" for name, value in address.items()]
    process = subprocess.Popen([program, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    server = Jaeger(
        f"http://{address['query.http-server.host-port']}", f"http://{address['collector.http-server.host-port']}"
    )
    try:
        for _ in range(300):
            try:
                httpx.get(f"{server.query_url}/api/services").raise_for_status()
                break
            except httpx.HTTPError:
                time.sleep(0.1)
        else:
            pytest.fail("Jaeger did not start")
        yield server
    finally:
        process.kill()
        process.wait()
