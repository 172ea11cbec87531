"""A program's own OpenTelemetry spans under `exec`."""

import json
import sys

import pytest

from handoff_trace.dialects import read_trace
from tests.record.reading import script, spans

PROVIDERS = {
    "none": "",
    "its own": "from opentelemetry.sdk.trace import TracerProvider; trace.set_tracer_provider(TracerProvider())",
}
PROGRAM = """
    import httpx, json
    from opentelemetry import propagate, trace
    {provider}
    reply = {{"choices": [{{"message": {{"content": "Here"}}, "finish_reason": "stop"}}]}}
    client = httpx.Client(transport=httpx.MockTransport(lambda request: httpx.Response(200, json=reply)))
    def ask(scope):
        with trace.get_tracer(scope).start_as_current_span(scope, attributes={{"gen_ai.operation.name": "chat"}}):
            propagate.inject(headers)
            client.post("http://127.0.0.1/chat/completions", json={{"model": "m", "messages": [{{"content": scope}}]}})
    headers = {{}}
    with trace.get_tracer("app").start_as_current_span("request"):
        ask("com.anthropic.sdk.python"), ask("another_framework")
    with trace.get_tracer("autogen SingleThreadedAgentRuntime").start_as_current_span("publish"):
        pass
    print(json.dumps(list(headers)))
"""


@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_call_counts_once_in_the_programs_own_trace_and_no_header_is_added(provider, cli, capfd, store, tmp_path):
    cli("exec", "--", sys.executable, script(tmp_path, PROGRAM.format(provider=PROVIDERS[provider])))
    assert json.loads(capfd.readouterr().out) == (["traceparent"] if PROVIDERS[provider] else [])
    work = [span for span in spans(store) if span not in spans(store, "run")]
    assert len({span.trace_id for span in work}) == 1
    trace = read_trace(work)
    assert (trace.root.name, [trace.step_of(call).name for call in trace.calls]) == ("request", ["ask", "ask"])
    assert "com.anthropic.sdk.python" not in [span.name for span in work]


FRAMEWORK = """
    import httpx
    from opentelemetry import trace
    def run(name, prompt, text):
        reply = {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}
        client = httpx.Client(transport=httpx.MockTransport(lambda request: httpx.Response(200, json=reply)))
        with trace.get_tracer(__name__).start_as_current_span(name, attributes=ATTRIBUTES):
            with trace.get_tracer(__name__).start_as_current_span("prepare"):
                pass
            messages = [{"role": "user", "content": prompt}]
            client.post("http://127.0.0.1/chat/completions", json={"model": "m", "messages": messages})
        return text
"""
CHAINED = """
    from acme_agents import run
    plan = run("planner", "Plan the move to the new warehouse.", "Empty the cold store first, then the loading bay.")
    run("critic", f"Review this plan: {plan}", "It is sound.")
    run("planner", "Plan the summer party for the night shift.", "Book the boat house.")
"""


@pytest.mark.parametrize("attributes", [{}, {"gen_ai.operation.name": "invoke_agent"}])
def test_a_frameworks_runs_share_a_trace_if_one_gets_the_others_reply(attributes, cli, store, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    (tmp_path / "site-packages").mkdir()
    script(tmp_path / "site-packages", FRAMEWORK.replace("ATTRIBUTES", repr(attributes)), "acme_agents.py")
    cli("exec", "--", sys.executable, script(tmp_path, CHAINED))
    names = {}
    for span in spans(store):
        if span.name in ("planner", "critic", "prepare"):
            names.setdefault(span.trace_id, []).append(span.name)
    assert sorted(map(sorted, names.values())) == [["critic", "planner", "prepare", "prepare"], ["planner", "prepare"]]


def test_the_spans_of_a_run_that_never_ends_or_calls_a_model_are_stored(cli, store, tmp_path):
    program = """
    from opentelemetry import trace
    tracer = trace.get_tracer("acme")
    root = tracer.start_span("agent", attributes={"gen_ai.operation.name": "invoke_agent"})
    tracer.start_span("prepare", trace.set_span_in_context(root)).end()
    """
    cli("exec", "--", sys.executable, script(tmp_path, program))
    assert "prepare" in [span.name for span in spans(store)]
