"""Spans from real frameworks and instrumentations; `python -m tests.dialects.recording` makes them."""

import json
from functools import cache

import pytest

from handoff_trace.analysis.analyse import analyse
from handoff_trace.dialects import read_trace
from tests.dialects.recording.story import JOB, PLAN, RULE
from tests.dialects.samples import FIXTURES, SETUPS, WHOLE
from tests.otlp.samples import read_source


def cut(chars):
    return [("loss", "truncated", "planner", "executor", chars)]


def dropped(producer):
    return [("note", "dropped", producer, "executor", 0)]


# Programs that are not listed are healthy.
FAULTS = {
    **{f"{kind}head": cut(70) for kind in ("", "streamed-", "chat-", "typed-", "chains-", "as-tool-")},
    "tail": cut(90),
    "ends": cut(100),
    "compacted": cut(80),
    "unnamed-head": [("loss", "truncated", "call", "call", 70)],
    "last-wins": [("loss", "merge_lost", "executor", "file", 0)],
    "narrow-subgraph": dropped("rules") + dropped("planner"),
    "unreturned": [("note", "dropped", "executor", "file", 0)],
    "undeclared": [("note", "dropped", "executor", "file", 0)],
    "doubling-subgraph": [("loss", "duplicated", "planner", "file", 70)],
    "stopped": [("loss", "output_cut", "planner", None, 100)],
    "handed-without-tools": dropped("planner"),
    "handed-tail": dropped("planner") + cut(90),
    "handed-cut-job": [*dropped("planner"), ("loss", "truncated", None, "executor", 52)],
}


@cache
def programs(setup):
    """Each program's facts, as the scripted server counted them, and its analyses."""
    traces = {}
    for span in read_source(str(FIXTURES / f"{setup}.pb.gz")):
        traces.setdefault(span.trace_id, []).append(span)
    recorded = json.loads((FIXTURES / f"{setup}.json").read_text())["programs"]
    return {
        name: (facts, [analyse(read_trace(traces[t])) for t in facts["traces"]]) for name, facts in recorded.items()
    }


def findings(analyses):
    names = {call.name: "call" for analysis in analyses for call in analysis.trace.calls}
    # The scripted replies never repeat what they were given, so each leaves facts out.
    found = [f for analysis in analyses for f in analysis.findings if f.kind != "omitted"]
    return {
        (f.severity, f.kind, names.get(f.producer, f.producer), names.get(f.consumer, f.consumer), f.seen_chars)
        for f in found
    }, len(found)


def faults(program):
    return FAULTS.get(program.partition("@")[0], [])


@pytest.mark.parametrize("setup", WHOLE)
def test_each_planted_fault_is_found_once_and_healthy_programs_are_silent(setup):
    found = {name: findings(analyses) for name, (_, analyses) in programs(setup).items()}
    assert {name: got for name, got in found.items() if got != (set(faults(name)), len(faults(name)))} == {}


@pytest.mark.parametrize("setup", [setup for setup in SETUPS if not setup.endswith("+few")])
def test_calls_and_tokens_are_those_that_the_server_counted(setup):
    for name, (facts, analyses) in programs(setup).items():
        calls = [call for analysis in analyses for call in analysis.trace.calls]
        counted = len(calls), sum(call.input_tokens for call in calls), sum(call.output_tokens for call in calls)
        assert counted == (facts["llm_calls"], facts["input_tokens"], facts["output_tokens"]), name


@pytest.mark.parametrize("setup", [setup for setup in SETUPS if not setup.endswith("+few")])
def test_the_steps_are_the_programs_own(setup):
    for name, (_, analyses) in programs(setup).items():
        if name.partition("@")[0] in ("whole", "handed"):
            assert [step.name for a in analyses for step in a.trace.steps] == ["planner", "executor", "reviewer"]


@pytest.mark.parametrize("setup", WHOLE)
def test_a_healthy_handoff_is_inferred_and_followed_into_its_prompt(setup):
    _, analyses = next(found for name, found in programs(setup).items() if name.startswith("whole"))
    analysis = max(analyses, key=lambda analysis: len(analysis.trace.steps))
    handoffs = [h for h in analysis.handoffs if not h.facts]
    assert {(h.writes[0].producer, h.consumer, h.inferred) for h in handoffs} >= {
        ("planner", "executor", True),
        ("executor", "reviewer", True),
    }
    first, call = handoffs[0], analysis.trace.calls[0]
    assert (first.produced, first.prompted, first.call_id) == (PLAN, PLAN, analysis.trace.calls[1].id)
    assert [(m.role, m.text) for m in call.messages] == [("system", "You are the planner."), ("user", JOB)]
    assert (call.reply, call.model, analysis.trace.payload_hint) == (PLAN, "scripted", None)


@pytest.mark.parametrize(
    ("setup", "program"),
    [
        ("graphs-openinference", "tools"),
        ("graphs-openllmetry", "tools"),
        ("agents-openinference", "handed@chat"),
        ("agents-openinference", "handed@responses"),
        ("pydantic", "history"),
    ],
)
def test_a_tool_is_read_with_its_call_and_its_result(setup, program):
    (analysis,) = programs(setup)[program][1]
    tools = [(node.name, node.output) for node in analysis.trace.nodes if type(node).__name__ == "Tool"]
    first, second, *_ = analysis.trace.calls
    (asked,) = (call for message in first.replies for call in message.tool_calls)
    assert tools == [("look_up_rule", RULE)]
    assert (asked.name, asked.id) == ("look_up_rule", "call_1")
    assert [(m.text, m.tool_call_id) for m in second.messages if m.role == "tool"] == [(RULE, "call_1")]


@pytest.mark.parametrize("setup", [setup for setup in SETUPS if "+" in setup])
def test_what_the_sender_cut_dropped_or_hid_is_never_a_loss(setup):
    for name, (_, analyses) in programs(setup).items():
        losses = {fault[1:3] for fault in findings(analyses)[0] if fault[0] == "loss"}
        assert losses <= {fault[1:3] for fault in faults(name)}, name


@pytest.mark.parametrize(
    ("setup", "setting"),
    [
        ("graphs-openinference+hidden", "OPENINFERENCE_HIDE_INPUTS"),
        ("agents-openinference+hidden", "trace_include_sensitive_data"),
        ("client-openinference+hidden", "OPENINFERENCE_HIDE_INPUTS"),
        ("graphs-openllmetry+hidden", "TRACELOOP_TRACE_CONTENT"),
        ("client-openllmetry+hidden", "TRACELOOP_TRACE_CONTENT"),
        ("pydantic+hidden", "include_content"),
        ("client-genai+hidden", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
        ("graphs-openinference+limited", "cut values at 200"),
        ("pydantic+limited", "cut values at 200"),
    ],
)
def test_spans_without_whole_payloads_name_the_setting_that_gives_them(setup, setting):
    for name, (_, analyses) in programs(setup).items():
        assert all(setting in (analysis.trace.payload_hint or "") for analysis in analyses), name
