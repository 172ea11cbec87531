import contextlib
import gzip
import json
import os
import select
import shutil
import socket
import socketserver
import ssl
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import brotli
import pytest

from tests.services import require

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A folder with the programs in it, and none of this machine's own proxy or certificate settings."""
    if not shutil.which("node"):
        require(
            "TEST_NODE_PACKAGES", "a folder with the packages of tests/runtime/proxy/package.json, and install Node.js"
        )
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_ca_bundle", "_ca_certs")) or name == "NODE_OPTIONS":
            monkeypatch.delenv(name)
    shutil.copytree(PROGRAMS, folder := tmp_path / "app")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def packages(home):
    folder = require(
        "TEST_NODE_PACKAGES", "a folder in which `npm install` has run on tests/runtime/proxy/package.json"
    )
    (home / "node_modules").symlink_to(Path(folder, "node_modules"))


@pytest.fixture
def run(cli, capfd):
    """Run `exec` in this process. The program writes to the real streams, and the report to the runner's."""

    def invoke(*args):
        result = cli("exec", *args)
        out, err = capfd.readouterr()
        done = subprocess.CompletedProcess(args, result.exit_code, out, err)
        done.report = result.stderr
        return done

    return invoke


@pytest.fixture
def model(monkeypatch):
    """Starts a scripted model, which gives the reply of the first rule whose words are in the request."""
    from tests.programs import scripted

    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "")
    with contextlib.ExitStack() as stack:

        def start(rules):
            server = scripted.serve(lambda asked: next(r for w, r in rules.items() if w in scripted.text_of(asked)))
            stack.callback(server.server_close)
            stack.callback(server.shutdown)
            monkeypatch.setenv("MODEL_URL", server.url)
            return server

        yield start


def completion(text):
    return json.dumps({"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}]})


def event(text, finish=None):
    return f"data: {json.dumps({'choices': [{'index': 0, 'delta': {'content': text}, 'finish_reason': finish}]})}\n\n"


class Awkward(BaseHTTPRequestHandler):
    """A model's server that behaves as its request's "model" says. It is also an HTTP proxy, to itself alone."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.content()
        self.server.seen.append((self.path, self.headers.items(), body))
        getattr(self, json.loads(body).get("model", "plain"))()

    def do_GET(self):
        if "upgrade" in self.headers:
            self.server.seen.append((self.path, self.headers.items(), b""))
        self.server.released.set()
        self.give(200, b"{}")

    def do_CONNECT(self):
        self.server.seen.append((self.path, self.headers.items(), b""))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.close_connection = True
        with (
            socket.create_connection(("127.0.0.1", urlsplit(f"//{self.path}").port)) as far,
            contextlib.suppress(OSError),
        ):
            ends = {far: self.connection, self.connection: far}
            while piece := (near := select.select(list(ends), [], [])[0][0]).recv(65536):
                ends[near].sendall(piece)

    def content(self):
        if "content-length" in self.headers:
            return self.rfile.read(int(self.headers["content-length"]))
        pieces = iter(lambda: self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2], b"")
        return b"".join(pieces)

    def give(self, status, content=None, **headers):
        self.send_response_only(status, "As Scripted")
        size = {"Transfer-Encoding": "chunked"} if content is None else {"Content-Length": len(content)}
        for name, value in ({"Content-Type": "application/json", "X-Odd_Name": "é"} | size | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content or b"")

    def piece(self, text):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(text), text.encode()))

    def plain(self):
        self.give(200, completion("plain").encode())

    def gzip(self):
        self.give(200, gzip.compress(completion("gzip").encode(), mtime=0), **{"Content-Encoding": "gzip"})

    def br(self):
        self.give(200, brotli.compress(completion("br").encode()), **{"Content-Encoding": "br"})

    def refused(self):
        self.give(400, b'{"error": {"message": "No such model."}}')

    def quoting(self):
        self.give(401, json.dumps({"error": {"message": f"Unknown: {self.headers['x-api-key']}"}}).encode())

    def untyped(self):
        self.give(200, completion("untyped").encode(), **{"Content-Type": "text/html"})

    def busy(self):
        return self.plain() if len(self.server.seen) % 2 == 0 else self.give(429, b"{}")

    def moved(self):
        there = f"{self.server.url}/v2/chat/completions"
        return self.plain() if "/v2/" in self.path else self.give(307, b"", Location=there)

    def stream(self):
        """The second piece waits until the program has said, by a GET, that it has the first."""
        self.server.released.clear()
        self.give(200, **{"Content-Type": "text/event-stream"})
        self.piece(event("str"))
        if self.server.released.wait(30):
            self.piece(event("eam", "stop"))
        self.piece("")

    def endless(self):
        self.give(200, **{"Content-Type": "text/event-stream"})
        self.piece(event("endless"))
        self.silent()

    def silent(self):
        self.close_connection = True
        with contextlib.suppress(OSError):
            self.rfile.read(1)
        self.server.hung_up.release()

    def broken(self):
        self.server.released.clear()
        self.give(200, **{"Content-Type": "text/event-stream"})
        self.piece(event("broken"))
        self.server.released.wait(30)
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        os.close(self.connection.detach())
        self.close_connection = True

    def log_message(self, *_):
        pass


@pytest.fixture
def mailbox(monkeypatch):
    """A mail server that greets, keeps the first line that it is told, and hangs up."""

    class Greeting(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 here\r\n")
            server.heard.append(self.rfile.readline())

    with socketserver.TCPServer(("127.0.0.1", 0), Greeting) as server:
        server.heard, server.address = [], f"127.0.0.1:{server.server_address[1]}"
        monkeypatch.setenv("MAIL_PORT", str(server.server_address[1]))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def awkward(home, monkeypatch):
    """Starts that server, and names it in MODEL_URL. With `tls`, its certificate is in certificate.pem."""
    with contextlib.ExitStack() as stack:

        def start(*, tls=False):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Awkward))
            server.seen, server.released, server.hung_up = [], threading.Event(), threading.Semaphore(0)
            server.handle_error = lambda *_: (
                None if isinstance(sys.exception(), OSError) else sys.excepthook(*sys.exc_info())
            )
            server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
            if tls:
                making = (
                    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -days 1 "
                    "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
                )
                subprocess.run(making.split(), check=True, capture_output=True)
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain("certificate.pem", "key.pem")
                server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
            monkeypatch.setenv("MODEL_URL", server.url)
            return server

        yield start
