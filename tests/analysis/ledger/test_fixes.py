"""Each fix that a finding prints, applied to the trace that printed it."""

import json

import pytest

from handoff_trace.model.trace import Message, ToolCall
from tests.analysis.ledger.building import ASK, DOCS, IMAGE, OTHER, PLAN, Builder, agent, answers, asks, said

BOTH = asks(look={}, drain={"tank": "the north one, down to the sump"})
FIRST = [ASK, asks(look={}), answers("look", PLAN)]


def crossing(produced, fault, reads=None):
    return lambda fixed: (
        Builder().handoff(produced, produced if fixed else fault, producers=("a",), consumer="b").step("b", reads=reads)
    )


def in_agent(build, **fields):
    def case(fixed):
        with (trace := Builder()).inside("agent", role="agent", **fields):
            build(trace, fixed)
        return trace

    return case


def handing_over(build):
    def case(fixed):
        with (trace := Builder()).inside("desk", role="agent"):
            prompt = build(trace.call(ASK, asks(look={})).tool("look", PLAN, call_id="look"), fixed)
        with trace.inside("clerk", role="agent", handed_from="desk"):
            return trace.call(prompt)

    return case


def delegating(fixed):
    with (trace := Builder()).inside("boss", role="agent"):
        trace.call(ASK, asks(ask={}))
        with trace.inside_tool("ask", PLAN * fixed, call_id="ask"), trace.inside("clerk", output=PLAN, role="agent"):
            trace.call("The procedure?", PLAN)
        return trace.call([ASK, asks(ask={}), answers("ask", PLAN * fixed)])


def transferring(fixed):
    with (trace := Builder()).inside("desk", role="agent"):
        trace.call(ASK, asks(transfer_to_clerk={}, **{} if fixed else {"transfer_to_fitter": {}}))
    return trace.step("clerk", prompts=[ASK], role="agent", handed_from="desk")._end()


def crew(fixed):
    with (trace := Builder()).inside("crew", role="container"):
        return trace.step("first", output=PLAN, role="agent").step("second", prompts=[ASK + PLAN * fixed], role="agent")


def chat(fixed):
    with (trace := Builder()).inside("app", {"messages": [{"role": "user", "content": ASK}]}, role="container"):
        return trace.call([Message("system", OTHER), *[ASK] * fixed])


def summarising(trace, fixed):
    trace.call(ASK, asks(look={})).tool("look", PLAN, call_id="look").call(FIRST, said(OTHER))
    trace.call(f"Summarise:\n{ASK * fixed}\n{PLAN}", "They asked about the tank, and were told how.")
    trace.call(["So far: They asked about the tank, and were told how.", said(OTHER), "Go on."])


def looping(later):
    return in_agent(
        lambda trace, fixed: (
            trace.call(ASK, asks(look={}))
            .tool("look", PLAN, call_id="look")
            .call(FIRST, OTHER)
            .call([*(FIRST if fixed else later), said(OTHER), "Go on."])
        )
    )


def stopping(reason):
    return lambda fixed: Builder().call(ASK, PLAN, finish_reason="stop" if fixed else reason)


def parsing(trace, fixed):
    fields = {"plan": PLAN, "ferry": OTHER}
    trace.call(ASK, json.dumps(fields)).step("Parser", output=fields if fixed else {"plan": PLAN}, role="parser")


# By kind and cause: a word of the fix, and a trace with and without the fault.
CASES = {
    ("dropped", "asked"): ("pass it on", crossing({"x": PLAN, "y": 1}, {"y": 1}, ("x", "y"))),
    ("dropped", "not_asked"): ("pass it on", crossing({"x": PLAN, "y": 1}, {"y": 1}, ("y",))),
    ("dropped", "reads_unknown"): ("pass it on", crossing({"x": PLAN, "y": 1}, {"y": 1})),
    ("dropped", "emptied"): ("pass it on", crossing(PLAN, "")),
    ("dropped", "result_unread"): ("pass it on", handing_over(lambda _, fixed: FIRST if fixed else [ASK])),
    ("dropped", "result_replaced"): ("see each result", lambda fixed: agent(PLAN, PLAN if fixed else "[cleared]")),
    ("dropped", "result_fields"): (
        "tool's message",
        lambda fixed: agent({"a": PLAN, "b": OTHER}, f"{PLAN} {OTHER * fixed}"),
    ),
    ("dropped", "media"): ("takes media", lambda fixed: agent([OTHER, IMAGE], OTHER, media=("AAAA",) * fixed)),
    ("dropped", "call_unanswered"): (
        "Run every call",
        lambda fixed: (
            Builder().call(ASK, BOTH).call([ASK, BOTH, answers("look", "ok"), *[answers("drain", "ok")] * fixed])
        ),
    ),
    ("dropped", "second_handover"): ("parallel tool calls", transferring),
    ("dropped", "call_unseen"): (
        "Run the call",
        lambda fixed: (
            Builder()
            .call(ASK, asks(look={}))
            .call(FIRST, again := Message("assistant", "", (ToolCall("2", "look", {}),)))
            .call([*FIRST, again, answers("2", "ok")] if fixed else "Something else.")
        ),
    ),
    ("dropped", "field_discarded"): ("to the schema", in_agent(parsing)),
    ("dropped", "output_withheld"): ("Return clerk's output", delegating),
    ("dropped", "output_unused"): ("add it to what", crew),
    ("dropped", "read_not_prompted"): (
        "put it in the prompt",
        lambda fixed: Builder().agent("a", ASK, PLAN).step("b", {"plan": PLAN}, prompts=[ASK + PLAN * fixed]),
    ),
    ("dropped", "request"): ("Keep the request", in_agent(lambda t, fixed: t.call(ASK if fixed else OTHER), input=ASK)),
    ("dropped", "message_unprompted"): ("put it in", chat),
    ("dropped", "erased"): ("every message", in_agent(summarising)),
    ("dropped", "left_context"): ("keep more of the history", looping([ASK])),
    ("dropped", "instructions_left"): (
        "Keep the system message",
        lambda fixed: (
            Builder()
            .call([rules := Message("system", OTHER), ASK], PLAN)
            .call([*[rules] * fixed, ASK, said(PLAN), "And then?"])
        ),
    ),
    ("dropped", "reply_left"): (
        "Add each reply",
        lambda fixed: Builder().call([ASK], PLAN).call([ASK, *[said(PLAN)] * fixed, "And then?"]),
    ),
    ("dropped", "not_handed_over"): (
        "handed over",
        handing_over(
            lambda trace, fixed: trace.call(FIRST, asks(transfer_to_clerk={})) and (FIRST if fixed else [ASK])
        ),
    ),
    ("truncated", "characters"): ("remove the limit", lambda fixed: agent(PLAN, PLAN if fixed else PLAN[:100])),
    ("truncated", "items"): ("remove the limit", crossing(DOCS, DOCS[:2])),
    ("truncated", "marker"): (
        "Raise the limit",
        lambda fixed: agent(*[PLAN if fixed else f"{PLAN[:99]} [truncated]"] * 2),
    ),
    ("duplicated", ""): ("each item once", crossing(DOCS, DOCS * 2)),
    ("altered", "rewritten"): ("keeps what", crossing(PLAN, OTHER)),
    ("merge_lost", ""): (
        "into a list",
        lambda fixed: Builder().handoff([PLAN, OTHER], [PLAN, OTHER] if fixed else OTHER, producers=("a", "b")),
    ),
    ("context_overflow", ""): (
        "larger window",
        lambda fixed: Builder().call("word " * 3000, context_window=8192 if fixed else 2048),
    ),
    ("output_cut", "length"): ("Raise the limit", stopping("length")),
    ("output_cut", "context_window"): ("larger window", stopping("model_context_window_exceeded")),
    ("output_cut", "content_filter"): ("ask again", stopping("content_filter")),
    ("output_cut", "incomplete"): ("ask again", stopping("incomplete")),
    ("output_cut", "unfinished"): ("better prompt", stopping("unfinished")),
}


@pytest.mark.parametrize(("kind", "cause"), CASES)
def test_the_fix_makes_the_finding_go(kind, cause):
    words, build = CASES[kind, cause]
    (fix,) = {finding.fix for finding in build(False).findings() if (finding.kind, finding.cause) == (kind, cause)}
    assert words in fix
    assert [finding.message for finding in build(True).findings() if finding.kind == kind] == []
