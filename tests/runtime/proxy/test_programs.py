"""Steps, traces, losses and experiments, for programs in other languages."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

from handoff_trace.runtime.proxy import UNGUARDED, UNWATCHED
from handoff_trace.spans import keys
from tests.programs.scripted import call
from tests.record.reading import script, spans
from tests.runtime.proxy.reading import PLAN, RULES, losses, replies, steps

pytestmark = pytest.mark.slow

PROXY = ["--proxy", "OPENAI_BASE_URL", "--"]
REVIEW = (
    "The lamp arrived on Tuesday in a box that was soaked through, and its shade is cracked along the whole of one "
    "side. The customer is owed the full price."
)


def ablate(cli, *options):
    return cli("ablate", "--arm", "whole", "--yes", "--json", *options)


def changed(result):
    return max(arm["changed"] for arm in json.loads(result.stdout)["arms"])


@pytest.mark.parametrize(
    "sdk",
    ["openai", "anthropic", "vercel", "genai", "langchain", "agents", "mistral", "axios", "got", "undici", "piped"],
)
def test_each_sdk_gives_the_users_functions_as_steps_and_the_loss(run, cli, store, packages, model, sdk):
    model(RULES)
    result = run("node", "sdks.mjs", sdk, "move the shed", "move the greenhouse")
    assert (result.stdout.splitlines(), result.stderr) == ([RULES["Carry out"]] * 2, "")
    assert steps(store) == [["plan", "carryOut"]] * 2
    assert {(each["kind"], each["step"]) for each in losses(cli)} == {("truncated", "carryOut")}


@pytest.mark.live
def test_ollamas_client_streams_from_a_real_server(run, store, packages, ollama_server, monkeypatch):
    monkeypatch.setenv("TEST_OLLAMA_MODEL", ollama_server.model)
    result = run("node", "sdks.mjs", "ollama", "move the shed")
    assert steps(store) == [["plan", "carryOut"]]
    assert replies(store)[-1] + "\n" == result.stdout


def test_typescript_through_npm_has_its_own_lines_and_its_nodes_names(run, store, home, packages, model):
    model(RULES)
    scripts = {"start": "NODE_OPTIONS=--no-warnings npx --offline tsx typed/graph.ts"}
    (home / "package.json").write_text(json.dumps({"scripts": scripts}))
    assert run("npm", "--silent", "--no-update-notifier", "start").stdout == RULES["Carry out"] + "\n"
    assert steps(store) == [["plan", "worker"]]
    lines = [(Path(each.attributes[keys.FILE]).name, each.attributes[keys.LINE]) for each in spans(store, "llm")]
    assert lines == [("planner.ts", 5), ("graph.ts", 10)]


def test_requests_that_a_server_handles_at_once_are_traces_of_their_own(run, store, home, model):
    model({"": "Yes."})
    source = """
        import http from "node:http";
        const ask = (content) => fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
          method: "POST", body: JSON.stringify({ model: "m", messages: [{ role: "user", content }] }),
        }).then((response) => response.text());
        const sort = (name) => ask(`Sort the mail of ${name}`);
        const answer = (name) => ask(`Answer the mail of ${name}`);
        const server = http.createServer(async (request, response) => {
          await sort(request.url);
          await Promise.all([answer(request.url), answer(request.url)]);
          response.end();
        }).listen(0, "127.0.0.1", async () => {
          const address = `http://127.0.0.1:${server.address().port}`;
          await Promise.all(["ann", "bo", "cy"].map((name) => fetch(`${address}/${name}`)));
          process.exit();
        });
    """
    run("node", script(home, source, "server.mjs"))
    assert steps(store) == [["sort", "answer", "answer"]] * 3
    asked = {(each.trace_id, each.attributes[keys.LLM_REQUEST].rpartition("/")[2]) for each in spans(store, "llm")}
    assert len(asked) == 3


def test_why_names_the_turn_at_which_a_servers_window_lost_a_fact(run, cli, store, model):
    model(
        {word: f"Here is what I know of the {word}." for word in ("dinner", "breakfast", "peanut", "soup", "kitchen")}
    )
    run("node", "chat.mjs")
    assert steps(store) == [["reply"]] * 5
    assert "at turn 3 of 3" in cli("why", "severe peanut allergy").stdout


def test_the_baseline_fails_a_step_that_no_longer_gets_a_reply(run, cli, home, model):
    model(RULES)
    source = (home / "sdks.mjs").read_text()
    for given, gate, status in [("steps", "--save-baseline", 0), ("steps.text", "--baseline", 1)]:
        run("node", script(home, source.replace("steps.slice(0, 110)", given), "app.mjs"), "fetch", "move the shed")
        assert (result := cli("check", gate, "baseline.json")).exit_code == status
    assert "carryOut got all of plan's replies, and now gets none" in result.stdout


def test_http2_in_a_worker_thread_is_recorded(run, store, home):
    source = """
        const http2 = require("node:http2");
        const { Worker, isMainThread, workerData } = require("node:worker_threads");
        if (isMainThread) {
          const reply = JSON.stringify({ output: { message: { role: "assistant", content: [{ text: "Hi." }] } } });
          const server = http2.createServer((asked, answer) => asked.resume().on("end", () => answer.end(reply)));
          server.listen(0, "127.0.0.1", () => new Worker(__filename, { workerData: server.address().port })).unref();
        } else {
          const session = http2.connect(`http://127.0.0.1:${workerData}`);
          const stream = session.request({ ":method": "POST", ":path": "/model/m/converse" });
          stream.end(JSON.stringify({ messages: [{ role: "user", content: [{ text: "Hello" }] }] }));
          stream.resume().on("end", () => session.close());
        }
    """
    assert run("node", script(home, source, "bedrock.cjs")).stderr == ""
    assert replies(store) == ["Hi."]


def test_what_is_not_watched_or_not_read_is_said(run, cli, home, model):
    model({"": "Yes."})
    source = """
        const body = JSON.stringify({ model: "m", messages: [{ role: "user", content: "Is it raining?" }] });
        for (const path of ["v1/chat/completions", "v9/talk"]) {
          await fetch(`${process.env.MODEL_URL}/${path}`, { method: "POST", body });
        }
    """
    run("node", script(home, source, "two.mjs"))
    report = " ".join(cli("check").stdout.split())
    assert UNWATCHED in report
    assert "/v9/talk" in report
    assert "No losses" not in report


@pytest.mark.parametrize(
    "command", [["node", "sdks.mjs", "fetch"], [*PROXY, "sh", "pipeline.sh"]], ids=["hook", "proxy"]
)
def test_tasks_are_graded_and_an_experiment_sends_only_the_changed_calls(run, cli, store, home, model, command):
    server = model(RULES)
    jobs = ["move the shed", "move the greenhouse"]
    (home / "jobs.csv").write_text("input,expected\n" + "".join(f"{job},kept clear\n" for job in jobs))
    assert "0 of 2 answers right" in run("--tasks", "jobs.csv", *command, *jobs).report
    assert [len(each) for each in steps(store)] == [2, 2]
    server.requests.clear()
    result = ablate(cli)
    assert changed(result) == 2
    assert UNGUARDED in " ".join(result.stderr.split())
    assert [PLAN in each["messages"][0]["content"] for each in server.requests] == [True, True]


@pytest.mark.parametrize("sdk", ["anthropic", "axios", "undici"])
def test_an_experiment_reaches_each_kind_of_client(run, cli, packages, model, sdk):
    server = model(RULES)
    run("node", "sdks.mjs", sdk, "move the shed")
    assert changed(ablate(cli)) == 1
    assert len(server.requests) == 3


@pytest.fixture
def bedrock(packages, monkeypatch):
    """Starts a server that refuses a wrong signature. Each request that it takes is a line of its output."""
    with contextlib.ExitStack() as stack:

        def start(protocol):
            server = subprocess.Popen(["node", "bedrock.mjs", "serve", protocol], stdout=subprocess.PIPE, text=True)
            stack.enter_context(server)
            stack.callback(server.terminate)
            monkeypatch.setenv("MODEL_URL", server.stdout.readline().strip())
            return server

        yield start


@pytest.mark.parametrize(
    ("way", "protocol"),
    [([], "http2"), ([], "http"), (["--proxy", "MODEL_URL", "--", "env", "-u", "NODE_OPTIONS"], "http")],
    ids=["http2", "hook", "proxy"],
)
def test_a_signature_holds_through_the_proxy_and_an_experiment(run, cli, store, bedrock, monkeypatch, way, protocol):
    server = bedrock(protocol)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "scripted")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "q7Lm2xV9tR4wZ8bN")
    assert run(*way, "node", "bedrock.mjs", "ask", protocol).stdout == "Denied.\n"
    assert changed(ablate(cli)) == 1
    server.terminate()
    assert server.stdout.read().split()[1:] == ["Denied.", "Approved."]
    assert "q7Lm2xV9tR4wZ8bN" not in repr(spans(store))


def test_the_proxy_says_when_it_lacks_the_key_to_sign_with(run, bedrock, monkeypatch):
    bedrock("http")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    keys = ["AWS_ACCESS_KEY_ID=scripted", "AWS_SECRET_ACCESS_KEY=q7Lm2xV9tR4wZ8bN"]
    result = run("--proxy", "MODEL_URL", "--", "env", "-u", "NODE_OPTIONS", *keys, "node", "bedrock.mjs", "ask", "http")
    assert "its key is not in the environment" in result.stderr


@pytest.mark.parametrize("way", [[], [*PROXY, "env", "-u", "NODE_OPTIONS"]], ids=["hook", "proxy"])
def test_an_experiment_hands_over_no_tool_call_until_it_is_allowed(run, cli, home, model, way):
    model({"is booked": "Refunded.", "full price": call("refund", order="A-17"), "Decide": "Denied.", "Review": REVIEW})
    assert run(*way, "node", "refunds.mjs").stdout == "Denied.\n"
    assert "refund" in ablate(cli).stdout
    assert not (home / "refunds.txt").exists()
    ablate(cli, "--allow", "refund")
    assert (home / "refunds.txt").read_text() == "refunded\n"


def test_a_tool_loop_gets_no_advice_that_is_for_python(run, model):
    model({"is booked": "Refunded.", "Decide": call("refund", order="A-17"), "Review": REVIEW})
    report = " ".join(run("node", "refunds.mjs").report.split())
    assert (UNWATCHED in report, "@handoff_trace" in report) == (True, False)


def test_an_experiment_does_not_start_until_the_other_servers_are_allowed(run, cli, model, awkward, monkeypatch):
    hook = awkward()
    monkeypatch.setenv("HOOK_URL", hook.url)
    model({"full price": "Approved.", "Decide": "Denied.", "Review": REVIEW})
    run("node", "refunds.mjs")
    server = hook.url.removeprefix("http://")
    assert (server in ablate(cli).stderr, len(hook.seen)) == (True, 1)
    assert changed(ablate(cli, "--allow", server)) == 1
    assert len(hook.seen) > 1


def test_mail_is_sent_again_only_once_its_server_is_allowed(run, cli, model, mailbox):
    model({"full price": "Approved.", "Decide": "Denied.", "Review": REVIEW})
    run("node", "refunds.mjs")
    assert (mailbox.address in ablate(cli).stderr, len(mailbox.heard)) == (True, 1)
    assert changed(ablate(cli, "--allow", mailbox.address)) == 1
    assert mailbox.heard[-1] == b"EHLO Approved.\r\n"


def test_an_experiment_sends_no_mail_that_the_recorded_run_did_not(run, cli, model, mailbox, monkeypatch):
    monkeypatch.setenv("MAIL_IF", "Approved.")
    model({"full price": "Approved.", "Decide": "Denied.", "Review": REVIEW})
    run("node", "refunds.mjs")
    assert mailbox.address in ablate(cli).stdout
    assert not any(mailbox.heard)


@pytest.mark.parametrize(
    ("path", "said"), [("/v1/realtime", "over a WebSocket to 127.0.0.1/v1/realtime"), ("/v9/talk", "127.0.0.1/v9/talk")]
)
def test_a_model_whose_replies_are_not_read_is_named_and_not_asked_in_an_experiment(
    run, cli, model, awkward, monkeypatch, path, said
):
    other = awkward()
    monkeypatch.setenv("OTHER_MODEL_URL", other.url + path)
    model({"full price": "Approved.", "Decide": "Denied.", "Review": REVIEW})
    run("node", "refunds.mjs")
    assert said in " ".join(cli("check").stdout.split())
    result = ablate(cli, "--allow", other.url.removeprefix("http://"))
    assert ("unread-calls" in result.output, len(other.seen)) == (True, 1)
    assert changed(ablate(cli, "--allow", other.url.removeprefix("http://"), "--allow", "unread-calls")) == 1


def test_a_call_that_passes_two_recorders_is_counted_once(run, store, home, model):
    server = model(RULES)
    source = """
        import os, subprocess, httpx
        asked = {"model": "m", "messages": [{"role": "user", "content": "Plan this job: paint"}]}
        httpx.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=asked)
        subprocess.run(["node", "sdks.mjs", "fetch", "dig"])
        subprocess.run(["sh", "pipeline.sh", "mow"])
    """
    run(*PROXY, sys.executable, script(home, source))
    assert len(spans(store, "llm")) == len(server.requests) == 5
    assert not [name for headers in server.headers for name in headers if "handoff" in name]
