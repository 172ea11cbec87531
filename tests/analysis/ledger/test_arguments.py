import asyncio
import json

import pytest

import handoff_trace as ht
from tests.analysis.ledger.building import DOCS, OTHER, PLAN, Builder


def links(trace):
    return [(h.writes[0].producer, h.consumer, h.key) for h in trace.analysis().handoffs]


def test_an_output_passed_whole_is_an_inferred_handoff_without_findings():
    (handoff,) = Builder().step("plan", {}, PLAN).step("act", {"plan": PLAN, "retries": 3}).analysis().handoffs
    assert (handoff.inferred, handoff.produced, handoff.seen, handoff.findings) == (True, PLAN, PLAN, ())


@pytest.mark.parametrize(
    "seen", [PLAN[:12], PLAN[:60], PLAN[:62], PLAN[-45:], PLAN[:50] + "...", PLAN[:40] + " … " + PLAN[-40:]]
)
def test_a_sliced_argument_is_one_loss_though_it_goes_on_into_a_prompt_and_another_step(seen):
    trace = Builder().step("plan", {}, PLAN).step("act", {"plan": seen}, seen, prompts=[f"Plan: {seen}\nGo."])
    (finding,) = trace.step("file", {"text": seen}, prompts=[seen]).findings()
    assert (finding.kind, finding.is_loss, finding.hop) == ("truncated", True, "received")
    assert (finding.producer, finding.consumer) == ("plan", "act")


def test_a_text_without_spaces_is_followed_from_the_step_before():
    assert Builder().step("a", {}, "x" * 500).step("b", {"text": "x" * 60}).losses() == [("truncated", "a", "b", 60)]


@pytest.mark.parametrize("wrap", [lambda text: text, lambda text: {"plan": text, "travel": OTHER}])
def test_a_step_that_slices_a_text_for_the_next_one_is_found(wrap):
    trace = Builder().step("plan", {}, wrap(PLAN)).step("compact", {"x": wrap(PLAN)}, wrap(PLAN[:80]))
    assert trace.step("act", {"x": wrap(PLAN[:80])}).losses() == [("truncated", "plan", "act", 80)]


def test_a_preview_beside_the_whole_text_is_not_a_loss():
    trace = Builder().step("plan", {}, PLAN).step("show", {"preview": PLAN[:50], "body": PLAN})
    assert trace.findings() == []


@pytest.mark.parametrize("items", [DOCS, [{"id": n, "text": text} for n, text in enumerate(DOCS)], list(range(10))])
def test_a_sliced_list_is_a_loss_but_batches_and_filters_are_not(items):
    def run(*batches):
        trace = Builder().step("search", {}, items)
        for batch in batches:
            trace.step("read", {"docs": batch})
        return [(f.kind, f.severity, f.headline) for f in trace.findings()]

    assert run(items[:3]) == [("truncated", "loss", "cut to 3 items")]
    assert run(items[-2:]) == [("truncated", "loss", "cut to 2 items")]
    assert run(items[:2], items[2:4], items[4:]) == []
    assert run(*([item] for item in items)) == []
    assert run(*items) == []
    assert run(items[::2]) == []
    assert run(items[::-1]) == []


@pytest.mark.parametrize("items", [[9, 8, 3, 2], [{"text": text, "open": n < 2} for n, text in enumerate(DOCS)]])
def test_the_first_items_are_only_a_note_where_a_filter_would_keep_just_those(items):
    trace = Builder().step("search", {}, items).step("read", {"docs": items[:2]})
    assert [f.severity for f in trace.findings()] == ["note"]


@pytest.mark.parametrize(("written", "severity"), [({"plan": PLAN[30:120]}, "loss"), ({"title": PLAN[:61]}, "note")])
def test_a_stretch_in_a_texts_own_place_is_a_loss_and_a_sentence_for_code_to_read_is_a_note(written, severity):
    trace = Builder().step("a", {}, {"plan": PLAN}).step("b", {"plan": PLAN}, written).step("c", written)
    assert [(f.kind, f.severity) for f in trace.findings()] == [("truncated", severity)]


def test_a_sliced_list_is_not_reported_again_in_the_prompt():
    trace = Builder().step("search", {}, DOCS).step("read", {"docs": DOCS[:3]}, prompts=["\n".join(DOCS[:3])])
    assert [f.hop for f in trace.findings()] == ["received"]


def test_keeping_the_latest_messages_is_a_note():
    history = [{"role": "user", "content": text} for text in DOCS]
    trace = Builder().step("chat", {}, history).step("reply", {"history": history[-2:]}, prompts=[DOCS[-2:]])
    assert [(f.kind, f.severity) for f in trace.findings()] == [("truncated", "note")]


@pytest.mark.parametrize(("reads", "severity"), [(None, "note"), (("plan",), "note"), (("plan", "travel"), "loss")])
def test_a_dropped_key_is_a_loss_only_when_the_consumer_asked_for_it(reads, severity):
    trace = (
        Builder().step("plan", {}, {"plan": PLAN, "travel": OTHER}).step("act", {"state": {"plan": PLAN}}, reads=reads)
    )
    assert [(f.kind, f.key, f.severity) for f in trace.findings()][:1] == [("dropped", "travel", severity)]


def test_a_key_that_arrives_as_another_argument_is_not_dropped():
    trace = Builder().step("plan", {}, {"plan": PLAN, "travel": OTHER})
    assert trace.step("act", {"plan": PLAN, "route": OTHER}).findings() == []


def test_doubled_items_are_one_loss():
    trace = Builder().step("a", {}, DOCS[:2]).step("b", {"notes": DOCS[:2]}, DOCS[:3])
    (finding,) = trace.step("c", {"notes": DOCS[:2] + DOCS[:3]}).findings()
    assert (finding.kind, finding.is_loss, finding.consumer) == ("duplicated", True, "c")


def test_equal_results_of_separate_steps_are_not_doubles():
    trace = Builder().step("a", {}, DOCS[:3]).step("b", {}, DOCS[1:]).step("v", {}, OTHER).step("v", {}, OTHER)
    assert trace.step("c", {"hits": DOCS[:3] + DOCS[1:], "votes": [OTHER, OTHER]}).findings() == []


def test_a_user_who_repeats_a_message_is_not_a_double():
    history = [{"role": "user", "content": "Please go on with the story."}, {"role": "assistant", "content": PLAN}]
    assert Builder().step("chat", {}, history).step("chat", {"history": [*history, history[0]]}).findings() == []


def test_results_gathered_into_a_list_are_linked_to_each_producer():
    trace = Builder().step("a", {}, PLAN).step("b", {}, OTHER).step("join", {"results": [PLAN, OTHER]})
    assert links(trace) == [("a", "join", None), ("b", "join", None)]


def test_the_innermost_step_is_the_producer():
    with (trace := Builder()).inside("outer", {}, PLAN):
        trace.step("inner", {}, PLAN)
    assert trace.step("act", {"plan": PLAN[:60]}).losses() == [("truncated", "inner", "act", 60)]


def test_each_round_of_a_loop_is_linked_to_the_round_before():
    trace = Builder().step("write", {}, PLAN)
    for old, new in [(PLAN, PLAN + OTHER), (PLAN + OTHER, OTHER + " " + DOCS[0])]:
        trace.step("write", {"draft": old}, new)
    analysis = trace.analysis()
    assert [h.writes[0].span_id for h in analysis.handoffs] == [step.id for step in analysis.trace.steps[:2]]
    assert analysis.findings == []


def test_steps_that_share_only_small_values_are_not_linked():
    trace = Builder().step("a", {}, {"n": 3, "lang": "en"}).step("b", {}, "x").step("c", {"n": 3, "lang": "en", "k": 1})
    assert links(trace) == []


def test_records_that_share_one_field_are_not_linked():
    first, second = ({"id": n, "office": "harbour north", "text": DOCS[n]} for n in (0, 1))
    assert Builder().step("a", {}, first).step("b", {"record": second}).findings() == []


def test_a_step_that_is_still_running_produces_nothing():
    with (trace := Builder()).inside("outer", {}, PLAN):
        trace.step("inner", {"start": PLAN[:60]})
    assert trace.findings() == []


def test_a_node_of_a_graph_has_only_the_keys_that_it_read():
    def losses(*reads):
        trace = Builder().step("a", {}, {"plan": PLAN}, state={})
        return (
            trace.step("cut", {"plan": PLAN}, {"start": PLAN[:70]}, state={}, reads=("plan",))
            .step("b", {"plan": PLAN, "start": PLAN[:70]}, state={}, reads=reads)
            .losses()
        )

    assert (losses("start"), losses("start", "plan"), losses()) == ([("truncated", "a", "b", 70)], [], [])


async def test_parallel_marked_steps_are_each_linked_to_their_own_producer(cli):
    @ht.step
    async def fetch(text):
        await asyncio.sleep(0)
        return f"Fetched today: {text}"

    @ht.step
    async def read(page):
        await asyncio.sleep(0)

    async def branch(text, limit):
        await read((await fetch(text))[:limit])

    with ht.run("parallel"), ht.task("one"):
        await asyncio.gather(branch(PLAN, 90), branch(OTHER, None))
    findings = json.loads(cli("check", "--json").stdout)["findings"]
    assert [(f["producer"], f["consumer"], f["produced_chars"], f["seen_chars"]) for f in findings] == [
        ("fetch", "read", len(PLAN) + 15, 90)
    ]


@pytest.mark.parametrize("bullet", ["1. ", "- ", ""])
@pytest.mark.parametrize(("opening", "losses"), [("Here is the plan:", 0), (f"{OTHER}\nMind that.", 1)])
def test_a_lists_items_need_not_bring_the_line_that_announces_them(bullet, opening, losses):
    steps = [step.strip() + "." for step in PLAN.split(".")[:-1]]
    trace = Builder().agent("plan", "Plan the work.", f"{opening}\n" + "\n".join(bullet + s for s in steps))
    for step in steps:
        trace.step("act", {"step": step}, prompts=[f"Do this: {step}"])
    assert len(trace.losses()) == losses


def test_chunks_may_overlap():
    trace, text = Builder(), f"{PLAN} {OTHER}"
    for start in range(0, len(text), 160):
        trace.step("read", {"chunk": text[start : start + 200]}, prompts=[f"Extract: {text[start : start + 200]}"])
    assert trace.verdicts() == []
