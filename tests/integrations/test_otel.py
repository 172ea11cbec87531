"""A program's own OpenTelemetry spans under `exec`."""

import json
import sys
import textwrap

import pytest

from handoff_trace.dialects import read_trace
from handoff_trace.model.trace import Tool
from handoff_trace.results.reader import Results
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


AGENTS = """
    import httpx, itertools, json, uuid
    from opentelemetry import trace
    span, ids = trace.get_tracer(__name__).start_as_current_span, itertools.count()
    def ask(messages, message):
        reply = {"choices": [{"message": message, "finish_reason": "stop"}]}
        client = httpx.Client(transport=httpx.MockTransport(lambda request: httpx.Response(200, json=reply)))
        client.post("http://127.0.0.1/chat/completions", json={"model": "m", "messages": messages})
        messages.append({"role": "assistant", **message})
    def run(name, messages, text, tools={}, most=None):
        known = {"gen_ai.agent.name": name or str(uuid.uuid4()), "gen_ai.conversation.id": f"resp_{next(ids)}"}
        with span(f"invoke_agent {name}", attributes={"gen_ai.operation.name": "invoke_agent", **known}):
            for tool, function in tools.items():
                call = {"id": f"call_{next(ids)}", "type": "function", "function": {"name": tool, "arguments": "{}"}}
                ask(messages, {"tool_calls": [call]})
                known = {"gen_ai.tool.name": tool, "gen_ai.tool.call.id": call["id"]}
                with span("execute_tool", attributes={"gen_ai.operation.name": "execute_tool", **known}):
                    messages.append({"role": "tool", "tool_call_id": call["id"], "content": function()[:most]})
            ask(messages, {"content": text})
        return text
"""
STOCK = "The north depot has forty pallets of sealant left. The south depot ran out on Monday, and gets more in May."


@pytest.fixture
def on_agents(cli, store, tmp_path, monkeypatch):
    """Runs a program on a framework that makes spans without payloads, and gives its analyses."""

    def run(program):
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
        (tmp_path / "site-packages").mkdir()
        script(tmp_path / "site-packages", f"{AGENTS}    def built_in(): return {STOCK!r}\n", "acme_agents.py")
        opening = f"from acme_agents import *\nSTOCK = {STOCK!r}\nchat = [dict(role='user', content='Any sealant?')]\n"
        cli("exec", "--", sys.executable, script(tmp_path, opening + textwrap.dedent(program)))
        results = Results(store)
        return list(results.analyses(results.runs()[0]))

    return run


@pytest.mark.parametrize("name", ["stock", "depots-stock"])
def test_a_function_inside_a_frameworks_tool_span_is_one_tool_with_its_result(name, on_agents):
    [analysis] = on_agents(f"""
        def stock(): return STOCK
        run("clerk", chat, "There is some.", {{"{name}": stock}}, most=60)
    """)
    [tool] = [node for node in analysis.trace.nodes if isinstance(node, Tool)]
    assert (tool.name, tool.output, analysis.trace.step_of(tool).name) == (name, STOCK, "clerk")
    assert [(f.kind, f.producer, f.consumer) for f in analysis.findings if f.is_loss] == [("truncated", name, "clerk")]
    assert not analysis.coverage.blind_spots


def test_an_agent_that_such_a_function_runs_is_inside_the_tool(on_agents):
    [analysis] = on_agents("""
        def expert(): return run("storeman", [dict(role="user", content="Count the sealant.")], STOCK)
        run("clerk", chat, "There is some.", {"expert": expert})
    """)
    trace = analysis.trace
    assert [trace.name_of(call) for call in trace.calls] == ["clerk", "storeman", "clerk"]
    assert trace.work_around(trace.step_of(trace.calls[1])).output == STOCK


def test_a_frameworks_own_tool_without_a_result_is_not_seen(on_agents):
    [analysis] = on_agents("run('clerk', chat, 'There is some.', {'look': built_in}, most=60)")
    [spot] = analysis.coverage.blind_spots
    assert spot.what == "what tools returned before it was put into a prompt"


def test_ids_that_change_with_each_turn_name_no_agent_and_no_conversation(on_agents):
    first, second = on_agents("""
        run(None, chat, STOCK)
        run(None, [*chat, *chat[-1:], dict(role="user", content="And in June?")], "There will be more.")
    """)
    assert first.trace.conversation == second.trace.conversation is not None
    assert [(f.kind, f.producer) for f in second.findings] == [("duplicated", "agent")]


def test_an_agent_that_gets_nothing_of_the_one_before_it_leaves_a_note_with_a_line(on_agents):
    [analysis] = on_agents("""
        run("clerk", chat, STOCK)
        run("writer", [dict(role="user", content="Write to the buyer.")], "Sorry.")
    """)
    [note] = analysis.findings
    assert (note.evidence, note.producer, note.consumer) == ("output_unused", "clerk", "writer")
    assert note.source.endswith("app.py:6")


def test_a_run_that_asks_no_model_is_not_blamed_on_the_senders_settings(on_agents):
    [analysis] = on_agents("with span('blocked', attributes={'gen_ai.operation.name': 'invoke_agent'}): pass")
    assert [spot.what for spot in analysis.coverage.blind_spots] == ["any model call of its agents"]


def test_a_reply_that_comes_to_the_next_turn_counts_as_followed(on_agents):
    turns = on_agents("""
        run("clerk", chat, STOCK)
        run("clerk", [*chat, dict(role="user", content="And in June?")], "There will be more.")
    """)
    assert turns[1].coverage.values > 0
