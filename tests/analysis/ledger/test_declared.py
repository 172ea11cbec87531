import json

import pytest

from handoff_trace.model.trace import Acceptance
from handoff_trace.spans.payload import OMITTED, OPAQUE, UNRECORDED
from tests.analysis.ledger.building import OTHER, PLAN, Builder

CHAT = [{"role": "user", "content": text} for text in (PLAN, OTHER, "And then?")]


def crossing(produced, seen, reads=None, **fields):
    return Builder().step("a").handoff(produced, seen, producers=("a",), consumer="b", **fields).step("b", reads=reads)


@pytest.mark.parametrize(
    ("produced", "seen", "reads", "expected"),
    [
        (PLAN, PLAN[:60], None, [("truncated", "loss", None)]),
        (PLAN, PLAN[40:120], None, [("truncated", "loss", None)]),
        ("Plan for today\n\n" + PLAN, "Plan for today", None, [("altered", "note", None)]),
        (PLAN, "", None, [("dropped", "loss", None)]),
        ([1, 2, 3, 4], [1, 2], None, [("truncated", "loss", None)]),
        ({"plan": PLAN}, {"plan": PLAN[:9]}, None, [("truncated", "loss", "plan")]),
        ({"plan": PLAN, "n": 1}, PLAN[:60], None, [("truncated", "loss", "plan")]),
        ({"plan": PLAN, "n": 1}, json.dumps({"plan": PLAN})[:60], None, [("truncated", "loss", None)]),
        (PLAN, {"brief": PLAN[:60]}, None, [("truncated", "loss", None)]),
        (PLAN, f"Plan: {PLAN[:60]}\nGo.", None, [("truncated", "loss", None)]),
        ({"x": PLAN, "y": 1}, {"y": 1}, ("x",), [("dropped", "loss", "x")]),
        ([PLAN, OTHER], [PLAN, OTHER, PLAN, OTHER], None, [("duplicated", "loss", "[2]")]),
        # At most a note.
        ({"x": PLAN, "y": 1}, {"y": 1}, ("y",), [("dropped", "note", "x")]),
        ({"x": PLAN, "y": 1}, {"y": 1}, None, [("dropped", "note", "x")]),
        ({"x": [1, 2, 3]}, {"x": [1, 3]}, ("x",), [("dropped", "note", "x[1]")]),
        ({"x": PLAN, "y": 1}, PLAN, None, [("altered", "note", None)]),
        (PLAN, PLAN.replace("nine", "ten"), None, [("altered", "note", None)]),
        (PLAN, OTHER, None, [("altered", "note", None)]),
        (f"```text\n{PLAN}\n```", PLAN, None, [("altered", "note", None)]),
        (f"<think>{OTHER}</think>\n{PLAN}", PLAN, None, [("altered", "note", None)]),
        (3.14159, 3.14, None, [("altered", "note", None)]),
        (CHAT, CHAT[-2:], None, [("truncated", "note", None)]),
        # Nothing happened.
        (PLAN, f"Plan: {PLAN}", None, []),
        (f"  {PLAN}\n", PLAN, None, []),
        (PLAN, json.dumps({"plan": PLAN}), None, []),
        ({"x": PLAN}, json.dumps({"x": PLAN}), None, []),
        ({"x": PLAN}, {"renamed": PLAN}, None, []),
        ({"x": 1}, {"x": 1, "y": 2}, None, []),
        ([PLAN, OTHER], f"- {PLAN}\n- {OTHER}", None, []),
    ],
)
def test_each_change_gets_its_kind_and_severity(produced, seen, reads, expected):
    assert [(f.kind, f.severity, f.key) for f in crossing(produced, seen, reads).findings()] == expected


def test_a_marker_does_not_count_as_text_that_arrived():
    (finding,) = crossing(PLAN, PLAN[:60] + " [truncated]").findings()
    assert (finding.produced_chars, finding.seen_chars) == (len(PLAN), 60)


def test_a_declared_filter_gives_only_notes_even_in_the_prompt_after_it():
    trace = Builder().agent("a", "Go.", PLAN).handoff(PLAN, PLAN[:60], intended=True)
    assert [f.severity for f in trace.step("b", {"x": PLAN[:60]}, prompts=[f"Plan: {PLAN[:60]}"]).findings()] == [
        "note"
    ]


@pytest.mark.parametrize("unknown", [UNRECORDED, {OMITTED: "a cycle"}, {OPAQUE: "socket.socket"}])
def test_no_finding_rests_on_an_unknown_value(unknown):
    pairs = [(PLAN, unknown), (unknown, PLAN), ({"x": PLAN}, {"x": unknown}), ({"x": unknown, "y": 1}, {"y": 1})]
    pairs += [([PLAN, OTHER], [unknown]), ([unknown], [unknown, unknown]), ([PLAN, unknown], [PLAN])]
    assert [crossing(*pair, reads=("x",)).findings() for pair in pairs] == [[]] * len(pairs)


def test_unnamed_steps_are_found_from_the_data():
    trace = Builder().step("a", output=PLAN).step("other", output=OTHER).handoff(PLAN, PLAN[:60])
    assert trace.step("log").step("b", {"x": PLAN[:60]}).losses() == [("truncated", "a", "b", 60)]


@pytest.mark.parametrize(
    ("writes", "seen", "lost"),
    [
        (["reject", "approve", "approve"], "approve", ["a"]),
        ([False, True, True], True, []),
        ([{"x": 1}, {"y": 2}, {"x": 3}], {"x": 3, "y": 2}, ["a"]),
        (["same", "same", "same"], "same", []),
        ([["x"], ["y"], []], ["x", "y"], []),
        ([1, 2, 3], 6, []),
        ([1, 2, 3], 3, []),
        (["one\n", None, "two"], "one two", []),
    ],
)
def test_a_merge_loses_the_writes_that_it_discards(writes, seen, lost):
    losses = Builder().handoff(writes, seen, producers=("a", "b", "c")).losses()
    assert [(kind, producer) for kind, producer, _, _ in losses] == [("merge_lost", name) for name in lost]


def test_an_accepted_finding_is_a_note_with_its_reason():
    trace = crossing({"plan": [PLAN]}, {"plan": [PLAN[:60]]})
    (accepted,) = trace.analysis([Acceptance("truncated", "plan", reason="a preview")]).findings
    (other,) = trace.analysis([Acceptance("truncated", "pla")]).findings
    assert (accepted.severity, accepted.accepted, other.severity) == ("note", "a preview", "loss")
