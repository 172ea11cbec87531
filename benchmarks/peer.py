"""Installing and running Arize Phoenix, with every listener on loopback and its telemetry off."""

import contextlib
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import httpx

# It does not start with a newer SDK.
REQUIREMENTS = ["arize-phoenix==20.26.1", "opentelemetry-sdk<1.45", "opentelemetry-instrumentation>=0.55b0"]
# No setting moves its gRPC listener off every interface.
_LAUNCHER = """
import sys
from grpc.aio._server import Server
bind = Server.add_insecure_port
Server.add_insecure_port = lambda self, address: bind(self, address.replace("[::]", "127.0.0.1"))
from phoenix.server.main import main
sys.argv = ["phoenix", "serve"]
main()
"""
_SETTINGS = {
    "PHOENIX_HOST": "127.0.0.1",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
}


def install(environment: Path, *requirements: str) -> None:
    """Into a new virtual environment that holds nothing else, not even pip."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    python = environment / "bin/python"
    pip = (
        ["uv", "pip", "install", "--python", python]
        if shutil.which("uv")
        else [sys.executable, "-m", "pip", "--python", python, "install"]
    )
    subprocess.run([*pip, "--quiet", *requirements], check=True)


@dataclass(frozen=True)
class Phoenix:
    url: str
    folder: Path
    # From the start of its process until it served its first page.
    start_seconds: float

    def count(self) -> int:
        """Read from its SQLite file, which is sooner and cheaper than asking its API."""
        with contextlib.closing(sqlite3.connect(f"{(self.folder / 'phoenix.db').as_uri()}?mode=ro", uri=True)) as db:
            return db.execute("SELECT count(*) FROM spans").fetchone()[0]


@contextlib.contextmanager
def phoenix(environment: Path, folder: Path) -> Iterator[Phoenix]:
    folder.mkdir(exist_ok=True)
    port, log = _free_port(), folder.with_suffix(".log")
    url = f"http://127.0.0.1:{port}"
    places = {"PHOENIX_PORT": str(port), "PHOENIX_GRPC_PORT": str(_free_port()), "PHOENIX_WORKING_DIR": str(folder)}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PHOENIX_", "OTEL_"))}
    with log.open("w") as output, httpx.Client(trust_env=False, timeout=60) as client:
        start = time.perf_counter()
        command = [environment / "bin/python", "-c", _LAUNCHER]
        process = subprocess.Popen(command, env=inherited | _SETTINGS | places, stdout=output, stderr=output)
        try:
            while not _answers(client, url):
                if process.poll() is not None or time.perf_counter() - start > 600:
                    sys.exit(f"Phoenix did not start:\n{log.read_text()[-3000:]}")
                time.sleep(0.05)
            yield Phoenix(url, folder, time.perf_counter() - start)
        finally:
            process.terminate()
            try:
                process.wait(60)
            except subprocess.TimeoutExpired:
                process.kill()


def _answers(client: httpx.Client, url: str) -> bool:
    try:
        return client.get(url, follow_redirects=True).is_success
    except httpx.TransportError:
        return False


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
