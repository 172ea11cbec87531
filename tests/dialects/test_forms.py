"""Forms that today's instrumentations no longer write, and spans that nobody should."""

import json
import random
from dataclasses import replace

import pytest

from handoff_trace.analysis.analyse import analyse
from handoff_trace.dialects import read_trace
from handoff_trace.model.trace import Message, ToolCall
from handoff_trace.results.outcome import outcome_of
from handoff_trace.spans import keys
from handoff_trace.spans.span import Event
from tests.dialects.recording.story import JOB, PLAN
from tests.dialects.samples import FIXTURES, WHOLE, span
from tests.otlp.samples import read_source

ASKED = [{"role": "system", "content": "Plan."}, {"role": "user", "content": JOB}]
ANSWER = {"role": "assistant", "content": PLAN}
CHAT = {"gen_ai.system": "openai", "gen_ai.request.model": "m", "gen_ai.usage.prompt_tokens": "7"}
FORMS = {
    "indexed": (
        {
            **{f"gen_ai.prompt.{n}.{key}": value for n, item in enumerate(ASKED) for key, value in item.items()},
            **{f"gen_ai.completion.0.{key}": value for key, value in ANSWER.items()},
            "llm.request.type": "chat",
        },
        [],
    ),
    "an event per message": (
        {},
        [
            *((f"gen_ai.{item['role']}.message", {"content": item["content"]}) for item in ASKED),
            ("gen_ai.choice", {"index": 0, "message": json.dumps(ANSWER)}),
        ],
    ),
    "events with a JSON body": (
        {},
        [
            *((f"gen_ai.{item['role']}.message", {"gen_ai.event.content": json.dumps(item)}) for item in ASKED),
            ("gen_ai.choice", {"gen_ai.event.content": json.dumps({"message": ANSWER})}),
        ],
    ),
    "two content events": (
        {},
        [
            ("gen_ai.content.prompt", {"gen_ai.prompt": json.dumps(ASKED)}),
            ("gen_ai.content.completion", {"gen_ai.completion": json.dumps([ANSWER])}),
        ],
    ),
    "events in an attribute": (
        {
            "events": json.dumps(
                [
                    *({"event.name": f"gen_ai.{item['role']}.message", **item} for item in ASKED),
                    {"event.name": "gen_ai.choice", "message": ANSWER},
                ]
            )
        },
        [],
    ),
    "one details event": (
        {},
        [("gen_ai.client.inference.operation.details", {keys.INPUT_MESSAGES: ASKED, keys.OUTPUT_MESSAGES: [ANSWER]})],
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_earlier_forms_of_the_conventions_read_as_the_same_call(form):
    attributes, events = FORMS[form]
    (call,) = read_trace([span(1, CHAT | attributes, events=events)]).calls
    assert call.messages == (Message("system", "Plan."), Message("user", JOB))
    assert (call.reply, call.input_tokens, call.output_tokens, call.provider) == (PLAN, 7, None, "openai")


def test_indexed_messages_are_ordered_by_number_and_keep_their_tool_calls():
    attributes = {f"gen_ai.prompt.{n}.content": str(n) for n in (10, 2, 0)}
    attributes |= {
        "gen_ai.completion.0.tool_calls.0.name": "f",
        "gen_ai.completion.0.tool_calls.0.arguments": '{"a": 1}',
    }
    (call,) = read_trace([span(1, CHAT | attributes | {"gen_ai.completion.0.finish_reason": "length"})]).calls
    assert [message.text for message in call.messages] == ["0", "2", "10"]
    assert (call.replies[0].tool_calls, call.finish_reason) == ((ToolCall(None, "f", {"a": 1}),), "length")


def test_embeddings_and_an_agents_summed_tokens_are_not_calls():
    usage = {keys.INPUT_TOKENS: 5, keys.REQUEST_MODEL: "m"}
    spans = [span(n, usage | {keys.OPERATION: name}) for n, name in enumerate(["embeddings", "invoke_agent", "chat"])]
    assert [call.id for call in read_trace(spans).calls] == ["2"]


def test_a_span_around_several_calls_is_not_one_more():
    calls = [span(n, CHAT, parent=1, scope={"name": "client"}) for n in (2, 3)]
    assert [call.id for call in read_trace([span(1, CHAT, end=99), *calls]).calls] == ["2", "3"]


def test_a_span_that_repeats_one_of_ours_is_not_counted():
    trace = read_trace([span(1, CHAT | {keys.REPEATS: True, "input.value": JOB})])
    assert (trace.calls, trace.payload_hint) == ((), None)


def test_openllmetrys_decorated_tasks_are_plain_steps():
    def task(number, name, given, output):
        entity = {"name": name, "input": json.dumps({"args": given, "kwargs": {}}), "output": json.dumps(output)}
        return span(number, {"traceloop.span.kind": "task"} | {f"traceloop.entity.{k}": v for k, v in entity.items()})

    (finding,) = analyse(read_trace([task(1, "plan", [JOB], PLAN), task(2, "act", [PLAN[:60]], "ok")])).findings
    assert (finding.kind, finding.producer, finding.consumer, finding.seen_chars) == ("truncated", "plan", "act", 60)


def test_an_input_that_its_step_changed_in_place_is_not_a_cut():
    def chain(number, given, output):
        values = {
            "input.value": json.dumps(given),
            "output.value": json.dumps(output),
            "openinference.span.kind": "CHAIN",
        }
        return span(number, values, scope={"name": "openinference.instrumentation.langchain"})

    queue = PLAN.split(". ")
    analysis = analyse(read_trace([chain(1, {}, {"queue": queue}), chain(2, {"queue": queue[1:]}, {})]))
    assert analysis.handoffs
    assert not any(finding.is_loss for finding in analysis.findings)


def test_an_interrupt_is_a_pause():
    spans = [span(1, {"openinference.span.kind": "CHAIN"}, status="error", status_message="GraphInterrupt((...))")]
    assert (read_trace(spans).root.status, read_trace(spans).root.error) == ("paused", None)


def nested(depth):
    return [nested(depth - 1)] if depth else "x"


HOSTILE = [
    *(None, True, -1, 2**63 - 1, 1.5, float("nan"), float("inf"), b"\xff", "", "²", "9" * 5000, "{", "null", "NaN"),
    *([], [None], [1, "a"], {}, {"a": {"b": []}}, {"$omitted": 1}, nested(90), "[" * 900 + "]" * 900, '"\\ud800"'),
    '[{"role": [], "parts": [{"type": [], "content": {}}, 7], "tool_calls": [{"function": 3}], "finish_reason": {}}]',
    '{"inputs": 3, "outputs": [], "kwargs": 1, "tags": 2, "update": 1, "graph": 2, "goto": 3, "type": {}, "lc": 1}',
    '{"outputs": {"update": 1, "graph": 2, "goto": 3}, "kwargs": {}}',
    *("step", "llm", "handoff", "json", "LLM", "AGENT", "RETRIEVER", "task", "chat", "invoke_agent", PLAN, PLAN[:60]),
]
OURS = [value for name, value in vars(keys).items() if name.isupper() and isinstance(value, str)]
OURS += [keys.type_key(key) for key in (keys.INPUT, keys.OUTPUT, keys.PRODUCED, keys.SEEN)]


@pytest.mark.parametrize("setup", WHOLE)
@pytest.mark.slow
def test_no_attribute_time_or_parent_can_crash_the_analysis(setup):
    chance, traces = random.Random(setup), {}
    for recorded in read_source(str(FIXTURES / f"{setup}.pb.gz")):
        traces.setdefault(recorded.trace_id, []).append(recorded)

    def spoiled(victim, spans):
        names = [*victim.attributes, *victim.attributes, *chance.sample(OURS, 6), keys.KIND]
        values = {chance.choice(names): chance.choice(HOSTILE) for _ in range(chance.randint(0, 8))}
        event = Event(chance.choice([keys.SCORE_EVENT, keys.ACCEPT_EVENT, "gen_ai.choice"]), 0, values)
        victim = replace(victim, attributes={**victim.attributes, **values}, events=(event,))
        odd = [{}] * 9 + [{"parent_id": chance.choice(spans).span_id}, {"end_ns": None}, {"end_ns": 0}, {"start_ns": 0}]
        return replace(victim, **chance.choice(odd))

    for _ in range(150):
        spans = chance.choice(list(traces.values()))
        analysis = analyse(read_trace([spoiled(victim, spans) for victim in spans]))
        assert len(analysis.trace.nodes) == len(spans)
        assert len(outcome_of(analysis).findings) == len(analysis.findings)
