"""The program and its server see the same as they do bare, whether the hook records or `--proxy` does."""

import os
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from handoff_trace.spans import keys
from tests.record.reading import script, spans
from tests.runtime.proxy.reading import replies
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
    behaviours = ["busy", "busy", "plain", "gzip", "br", "untyped", "stream", "refused", "endless", "broken", "silent"]
    alone = bare("node", "client.mjs", client, *behaviours)
    sent, server.seen = server.seen, []
    traced = run(*way, "node", "client.mjs", client, *behaviours)

    assert (traced.returncode, traced.stderr) == (0, "")
    assert traced.stdout.splitlines() == alone.stdout.splitlines()
    assert server.seen == sent
    # In both runs, the server learns of the stream that was dropped and of the request that timed out.
    assert all(server.hung_up.acquire(timeout=10) for _ in range(4))
    calls = spans(store, "llm")
    assert replies(store)[:-1] == ["plain", "plain", "gzip", "br", "untyped", "stream", "400", "endless", "broken"]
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
def test_a_key_that_the_server_quotes_is_not_stored(run, store, home, awkward, way):
    awkward()
    source = """
        const body = JSON.stringify({ model: "quoting", messages: [{ role: "user", content: "Hello" }] });
        const headers = { "X-Api-Key": "q7Lm2xV9tR4wZ8bN" };
        const url = `${process.env.MODEL_URL}/v1/chat/completions`;
        console.log(await (await fetch(url, { method: "POST", headers, body })).text());
    """
    assert "q7Lm2xV9tR4wZ8bN" in run(*way, "node", script(home, source, "key.mjs")).stdout
    assert "Unknown: " in repr(spans(store))
    assert "q7Lm2xV9tR4wZ8bN" not in repr(spans(store))


def test_a_secret_from_the_programs_own_env_file_is_masked(run, store, home, awkward):
    awkward()
    (home / ".env").write_text("DB_PASS=tulip-Harbour-42\n")
    source = """
        const content = `Why is ${process.env.DB_PASS} refused?`;
        const body = JSON.stringify({ model: "plain", messages: [{ role: "user", content }] });
        await (await fetch(`${process.env.MODEL_URL}/v1/chat/completions`, { method: "POST", body })).text();
    """
    run("node", "--env-file=.env", script(home, source, "env.mjs"))
    assert " refused?" in repr(spans(store))
    assert "tulip-Harbour-42" not in repr(spans(store))


def test_a_password_in_the_address_reaches_the_server_and_is_not_stored(run, store, awkward):
    server = awkward()
    _, _, *command = curl()
    run("--proxy", f"MODEL_URL={server.url.replace('//', '//me:tulip-Harbour-42@')}", *command)
    assert dict(server.seen[0][1])["Authorization"] == "Basic bWU6dHVsaXAtSGFyYm91ci00Mg=="
    assert replies(store) == ["plain"]
    assert "tulip-Harbour-42" not in repr(spans(store))


@each_way
def test_a_call_to_a_server_that_is_down_fails_and_is_recorded(run, store, monkeypatch, way):
    monkeypatch.setenv("MODEL_URL", f"http://127.0.0.1:{free_port()}")
    result = run(*way, "node", "client.mjs", "fetch", "plain")
    assert result.stdout.startswith("TypeError fetch failed")
    assert ("cannot reach" in result.stderr) == (way is THROUGH_PROXY)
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


def test_a_client_that_speaks_only_http2_is_told_why_it_fails(run, awkward):
    awkward()
    assert "speaks HTTP/1.1 only" in run(*curl("--http2-prior-knowledge")).stderr


def test_a_call_after_a_ctrl_c_is_still_forwarded(store, awkward):
    awkward()
    *options, call = curl()
    command = [sys.executable, "-m", "handoff_tui", "exec", *options, f"trap '' INT; kill -INT 0; {call}"]
    subprocess.run(command, start_new_session=True, capture_output=True)
    assert replies(store) == ["plain"]


def test_the_recorder_serves_only_the_program_and_ends_with_it(run, awkward):
    server = awkward()
    stranger = 'env -i curl -s -w "%{http_code}" -o refusal "${MODEL_URL%/*}/v1/chat/completions" -d "{}"'
    address, status = run("--proxy", "MODEL_URL", "--", "sh", "-c", f"echo $MODEL_URL; {stranger}").stdout.split()
    assert (urlsplit(address).hostname, status, server.seen) == ("127.0.0.1", "403", [])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(address).port))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells whose connection it is")
@pytest.mark.parametrize("hook", [[], ["env", "-u", "NODE_OPTIONS"]], ids=["both", "proxy"])
def test_a_client_that_keeps_only_the_host_and_port_is_served(run, store, awkward, hook):
    server = awkward()
    run("--proxy", "MODEL_URL", "--", *hook, "sh", "-c", "MODEL_URL=${MODEL_URL%/*} node client.mjs fetch plain")
    assert replies(store) == ["plain"]
    assert spans(store, "llm")[0].attributes[keys.LLM_SERVER] == urlsplit(server.url).netloc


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


def test_a_node_that_may_not_read_the_hook_runs_without_it(run, home):
    has_flag = "--permission" in bare("node", "--help").stdout.split()
    (path := home / "shut.cjs").write_text("console.log('ran')")
    result = run("node", "--permission" if has_flag else "--experimental-permission", f"--allow-fs-read={path}", path)
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert "permission keeps tracing from loading" in result.report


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
