"""The program and its server see the same as they do bare, whether the hook records or `--proxy` does."""

import os
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from handoff_trace.spans import keys
from tests.proxy.reading import replies
from tests.record.reading import spans
from tests.services import free_port

pytestmark = pytest.mark.slow

# Without the hook, Node.js stands for a program in any language.
THROUGH_PROXY = ["--proxy", "MODEL_URL", "--", "env", "-u", "NODE_OPTIONS"]
each_way = pytest.mark.parametrize("way", [["--"], THROUGH_PROXY], ids=["hook", "proxy"])


def bare(*command):
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def curl(options=""):
    body = '{"model": "plain", "messages": [{"role": "user", "content": "Hello"}]}'
    return ["--proxy", "MODEL_URL", "--", "sh", "-c", f"curl -sS {options} $MODEL_URL/v1/chat/completions -d '{body}'"]


@each_way
@pytest.mark.parametrize("client", ["fetch", "http"])
def test_both_ends_see_the_same_bytes_and_each_call_is_recorded(run, store, awkward, way, client):
    server = awkward()
    behaviours = ["busy", "busy", "plain", "gzip", "br", "stream", "refused", "endless", "broken", "silent"]
    alone = bare("node", "client.mjs", client, *behaviours)
    sent, server.seen = server.seen, []
    traced = run(*way, "node", "client.mjs", client, *behaviours)

    assert (traced.returncode, traced.stderr) == (0, "")
    assert traced.stdout.splitlines() == alone.stdout.splitlines()
    assert server.seen == sent
    # In both runs, the server learns of the stream that was dropped and of the request that timed out.
    assert all(server.hung_up.acquire(timeout=10) for _ in range(4))
    calls = spans(store, "llm")
    assert replies(store)[:-1] == ["plain", "plain", "gzip", "br", "stream", "400", "endless", "broken"]
    assert calls[0].attributes[keys.LLM_ATTEMPTS] == 2
    assert [keys.LLM_ABANDONED in each.attributes for each in calls[-3:-1]] == [True, False]
    assert all("error.type" in each.attributes for each in calls[-2:])


@each_way
def test_a_redirect_keeps_its_key_and_no_key_is_stored(run, store, awkward, way):
    server = awkward()
    run(*way, "node", "client.mjs", "fetch", "moved")
    assert [dict(headers).get("Authorization") for _, headers, _ in server.seen] == ["Bearer open-sesame"] * 2
    assert replies(store)[-1] == "plain"
    stored = repr(spans(store))
    assert "open-sesame" not in stored
    assert "in-the-query" not in stored


@each_way
def test_a_call_to_a_server_that_is_down_fails_and_is_recorded(run, store, monkeypatch, way):
    monkeypatch.setenv("MODEL_URL", f"http://127.0.0.1:{free_port()}")
    assert run(*way, "node", "client.mjs", "fetch", "plain").stdout.startswith("TypeError fetch failed")
    assert replies(store)[0] in ("ECONNREFUSED", "ConnectionRefusedError")


@each_way
def test_a_large_call_just_before_an_exit_is_whole(run, store, awkward, monkeypatch, way):
    awkward()
    monkeypatch.setenv("LARGE", "1")
    assert run(*way, "node", "client.mjs", "fetch", "plain").returncode == 3
    assert replies(store) == ["plain"]


@each_way
def test_a_certificate_is_trusted_only_if_the_user_trusts_it(run, store, awkward, monkeypatch, way):
    server = awkward(tls=True)
    assert "fetch failed" in run(*way, "node", "client.mjs", "fetch", "plain").stdout
    assert not server.seen
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", "certificate.pem")
    run(*way, "node", "client.mjs", "http", "plain")
    assert replies(store)[-1] == "plain"


@pytest.mark.parametrize("tls", [False, True])
def test_the_users_proxy_carries_the_calls(run, store, awkward, monkeypatch, tls):
    proxy, server = awkward(), awkward(tls=tls)
    monkeypatch.setenv("CURL_CA_BUNDLE", "certificate.pem")
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, proxy.url.replace("//", "//me:pw@"))
    assert '"plain"' in run(*curl()).stdout
    [(target, headers, _)] = proxy.seen
    assert target == (urlsplit(server.url).netloc if tls else f"{server.url}/v1/chat/completions")
    assert ("Proxy-Authorization", "Basic bWU6cHc=") in headers
    assert replies(store) == ["plain"]


def test_the_recorder_serves_only_the_program_and_ends_with_it(run, awkward):
    server = awkward()
    script = 'echo $MODEL_URL; curl -s -w "%{http_code}" -o refusal "${MODEL_URL%/*}/v1/chat/completions" -d "{}"'
    address, status = run("--proxy", "MODEL_URL", "--", "sh", "-c", script).stdout.split()
    assert (urlsplit(address).hostname, status, server.seen) == ("127.0.0.1", "403", [])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(address).port))


def test_a_node_that_starts_after_exec_has_ended_runs_as_bare(run, awkward):
    awkward()
    left = dict(line.split("=", 1) for line in run("sh", "-c", "env | grep NODE").stdout.splitlines())
    late = subprocess.run(["node", "client.mjs", "fetch", "plain"], env=os.environ | left, capture_output=True)
    assert (late.stdout.decode(), late.stderr) == (bare("node", "client.mjs", "fetch", "plain").stdout, b"")


def test_the_hook_does_not_show_in_values_errors_or_the_order_of_events(run, home):
    (home / "looks.cjs").write_text(
        """
        const wait = require("node:util").promisify(setTimeout);
        setTimeout(() => console.log("timer"));
        process.nextTick(() => console.log("tick"));
        const promise = Promise.resolve().then(() => console.log("promise"));
        console.log(promise, setTimeout.name, Object.keys(globalThis), Error.stackTraceLimit, Error.prepareStackTrace);
        (async function late() { await wait(5); null.x; })();
        """
    )
    alone, traced = bare("node", "looks.cjs"), run("node", "looks.cjs")
    assert (traced.returncode, traced.stdout, traced.stderr) == (1, alone.stdout, alone.stderr)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("MODEL_URL", "MODEL_URL is not set"),
        ("MODEL_URL=localhost:11434", "is not a whole URL"),
        ("MODEL_URL=http://localhost:port", "is not a whole URL"),
        ("http://127.0.0.1:1/v1", "the name of a variable first"),
    ],
)
def test_no_address_is_guessed(run, given, said):
    result = run("--proxy", given, "--", "echo", "started")
    assert (result.returncode, result.stdout) == (2, "")
    assert said in result.report
