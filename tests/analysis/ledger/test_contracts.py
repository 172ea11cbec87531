import asyncio

import pytest

import handoff_trace as ht
from handoff_trace.contracts import ContractViolation, Filter, SchemaContract, enforce, produces, watch
from tests.contracts.recorded import analysed

NOTES = SchemaContract({"type": "object", "required": ["summary", "sources"]}, name="Notes")
GOOD = {"summary": "Night buses were busy all week.", "sources": "The transit office's yearly report."}


def researched(*replies, **options):
    turns = iter(replies)

    @produces(NOTES, consumer="writer", attempts=len(replies), **options)
    def research(feedback=""):
        return next(turns)

    return analysed(lambda: ht.step("writer")(lambda notes: "done")(research()), fails_with=ContractViolation)


def told(analysis):
    return [(f.kind, f.severity, f.key, f.producer, f.consumer) for f in analysis.findings]


def test_a_met_contract_gives_no_finding():
    assert told(researched(GOOD)) == []


def test_a_violation_that_a_retry_mended_is_a_note():
    first, second = researched({}, {"summary": "s"}, GOOD).findings
    assert first.message == (
        "Attempt 1 of research broke the contract Notes: `summary` is required and missing; "
        "`sources` is required and missing. Attempt 3 met it."
    )
    assert [(f.severity, f.key) for f in (first, second)] == [("note", None), ("note", "sources")]


@pytest.mark.parametrize(("strict", "end"), [(True, "so writer got nothing."), (False, "went on to writer.")])
def test_only_the_last_of_the_failed_attempts_is_a_loss(strict, end):
    analysis = researched({"summary": "one"}, {"summary": "two"}, strict=strict)
    assert told(analysis) == [("contract_violation", s, "sources", "research", "writer") for s in ("note", "loss")]
    assert analysis.findings[0].headline == "broke Notes, retried"
    assert analysis.findings[1].message.endswith(end)


def test_a_reply_that_was_cut_and_then_mended_is_no_loss():
    @produces(NOTES)
    def research(feedback=""):
        with ht.llm_call({"model": "m", "prompt": "Research."}) as call:
            call.reply("whole" if feedback else '{"summ', finish_reason="stop" if feedback else "length")
        return GOOD if feedback else '{"summ'

    assert {finding.severity for finding in analysed(research).findings} == {"note"}


def test_overlapping_calls_keep_their_own_retries():
    @produces(NOTES, attempts=2, strict=False)
    async def research(topic, feedback=""):
        await asyncio.sleep(0)
        return GOOD if feedback and topic == "easy" else {"summary": topic}

    async def both():
        await asyncio.gather(research("hard"), research("easy"))

    analysis = analysed(lambda: asyncio.run(both()))
    outcomes = [(h.produced["summary"], f.headline) for h in analysis.handoffs for f in h.findings]
    assert sorted(outcomes) == [
        ("easy", "broke Notes, mended by a retry"),
        ("hard", "broke Notes, passed anyway"),
        ("hard", "broke Notes, retried"),
    ]


@pytest.mark.parametrize("strict", [True, False])
def test_a_broken_handoff_is_a_loss_at_its_line(strict):
    def hand_over():
        enforce('{"summary": "s"}', NOTES, producer="research", consumer="writer", key="notes", strict=strict)

    analysis = analysed(hand_over, fails_with=ContractViolation)
    assert told(analysis) == [("contract_violation", "loss", "notes.sources", "research", "writer")]
    assert "test_contracts.py:" in analysis.findings[0].source


def test_a_declared_filter_is_no_loss():
    def pipeline():
        notes = ht.step("research")(lambda: GOOD)()
        ht.step("writer")(lambda notes: "done")(ht.handoff(notes, Filter("summary"), intended=True))

    assert told(analysed(pipeline)) == [("dropped", "note", "sources", "research", "writer")]


@pytest.mark.parametrize(
    ("read", "unused"),
    [
        (lambda step, notes: watch(notes)["summary"], ["sources"]),
        (lambda step, notes: step.reads(["summary"]), ["sources"]),
        (lambda step, notes: str(watch(notes)), []),
        (lambda step, notes: notes["summary"], []),
        (lambda step, notes: watch(notes)["absent"], []),
    ],
    ids=["watched", "stated", "all read", "reads unknown", "failed before reading"],
)
def test_a_field_is_unused_only_where_the_reads_are_known(read, unused):
    def pipeline():
        notes = ht.handoff(GOOD, producer="research", consumer="writer")
        with ht.step("writer", input=notes) as step:
            read(step, notes)

    assert told(analysed(pipeline, fails_with=KeyError)) == [
        ("unused", "note", k, "research", "writer") for k in unused
    ]


def test_a_whole_payload_can_be_unused():
    def pipeline():
        plan = ht.handoff("Check the gateway first.", producer="planner", consumer="executor", key="plan")
        with ht.step("executor", input={"plan": plan, "report": "r"}) as step:
            step.reads(["report"])

    assert told(analysed(pipeline)) == [("unused", "note", "plan", "planner", "executor")]
