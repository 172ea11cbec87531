"""The fate "reworded" and its finding. Every reply is scripted."""

import json
from contextlib import contextmanager

import pytest

from handoff_trace.results.reader import Results
from handoff_trace.results.settings import Settings
from handoff_trace.spans import keys
from tests.viewer.samples import BAN, CASE, SUMMARY, Script, asks, payload, said, told


@pytest.fixture
def omitted(store):
    """Records one task, and then holds its `omitted` findings."""

    @contextmanager
    def record(input="Help.", keep=(), expected=None):
        with Script(store, "run") as run, run.task("only", input, expected):
            run.found = []
            yield run
        results = Results(store, Settings(keep=tuple(keep)))
        (run.analysis,) = results.analyses(results.runs()[0])
        run.found += [finding for finding in run.analysis.findings if finding.kind == "omitted"]

    return record


def relay(run, reply=SUMMARY, also="", given=CASE):
    run.step("gather", "Help.", given)
    run.step("summarise", given, reply, call=(f"Do not add anything. Be brief.\n\n{given}", reply))
    run.step("writer", reply, "Sorry.", call=(f"Write to the buyer.\n{reply}\n{also}", "Sorry."))


def test_a_summary_gives_one_note_with_the_prohibition_first_and_no_instruction(omitted):
    with omitted() as run:
        relay(run)
    (note,) = run.found
    assert (note.severity, note.producer, note.step, note.consumer) == ("note", "gather", "summarise", "writer")
    assert note.lost.splitlines() == [BAN, "The courier left it with a neighbour."]
    assert [fact.kept for fact in run.analysis.handoff(note.handoff_id).facts] == [True, False, False]


def test_a_function_that_is_given_its_whole_prompt_has_not_left_out_the_instruction(omitted):
    prompt = f"I need a summary of the case. Do not exceed two sentences in total.\n\n{CASE}"
    with omitted() as run:
        run.step("gather", "Help.", CASE)
        run.step("send", {"prompt": prompt}, SUMMARY, call=(prompt, SUMMARY))
        run.step("writer", SUMMARY, "Sorry.", call=(f"Write to the buyer.\n{SUMMARY}", "Sorry."))
    assert [note.lost.splitlines() for note in run.found] == [[BAN, "The courier left it with a neighbour."]]


def test_a_fact_with_an_expected_value_ranks_first_and_stays_a_note(omitted):
    with omitted(expected={"who": ["neighbour"]}) as run:
        relay(run)
    assert [(f.severity, f.lost.splitlines()[0]) for f in run.found] == [
        ("note", "The courier left it with a neighbour.")
    ]


def test_a_fact_that_the_consumer_prompts_with_from_elsewhere_is_not_omitted(omitted):
    with omitted(keep=["do not refund"]) as run:
        relay(run, also=BAN)
    assert [(f.severity, f.lost) for f in run.found] == [("note", "The courier left it with a neighbour.")]


@pytest.mark.parametrize(("reads", "findings"), [(["summary"], 1), (["summary", "case"], 0)])
def test_a_fact_in_the_state_counts_only_if_it_was_read(omitted, reads, findings):
    with omitted(CASE) as run:
        run.step("summarise", CASE, SUMMARY, call=(CASE, SUMMARY))
        state = {"summary": SUMMARY, "case": CASE}
        run.step("writer", state, "Sorry.", call=(SUMMARY, "Sorry."), attributes={keys.STEP_READS: reads})
    assert len(run.found) == findings


@pytest.mark.parametrize(
    "reply",
    [
        "billing",
        '{"order": "ORD-4417", "trouble": "broken lamp left with the neighbour"}',
        "The courier left it with a neighbour.",
        "Roses are red and violets are blue, said the poet.",
    ],
    ids=["label", "fields", "quotation", "new work"],
)
def test_a_reply_that_retells_nothing_is_no_summary(omitted, reply):
    with omitted() as run:
        relay(run, reply)
    assert not run.found


def test_a_final_answer_that_is_only_checked_is_no_summary(omitted):
    with omitted(CASE, keep=["do not refund"]) as run:
        run.step("writer", CASE, SUMMARY, call=(CASE, SUMMARY))
        run.step("check", SUMMARY, SUMMARY, call=(f"Is it polite? {SUMMARY}", "PASS"))
    assert not run.found


def test_an_agents_own_earlier_turn_is_no_summary(omitted):
    with omitted(CASE) as run, run.span("step", "chat"):
        run.call([said("user", CASE)], SUMMARY)
        run.call([said("assistant", SUMMARY), said("user", "Thanks.")], "You are welcome.")
    assert not run.found


@pytest.mark.parametrize("is_handed_on", [False, True])
def test_an_earlier_turn_gave_no_standing_instruction_if_its_answer_is_handed_on(omitted, is_handed_on):
    answer = "A letter to the depot has been drafted and is ready to go."
    with omitted() as run:
        turns = [said("user", CASE), said("assistant", answer), said("user", "Now sum it up.")]
        with run.span("step", "chat"):
            run.call(turns, SUMMARY)
        run.step("writer", call=(f"{answer * is_handed_on}\n{SUMMARY}", "Sorry."))
    assert [note.instructions for note in run.found] == [() if is_handed_on else (BAN,)]


def test_a_summary_in_a_field_of_a_structured_reply_counts(omitted):
    with omitted(CASE) as run:
        run.step("summarise", CASE, SUMMARY, call=(CASE, json.dumps({"mood": "sad", "summary": SUMMARY})))
        run.step("writer", SUMMARY, "Sorry.", call=(SUMMARY, "Sorry."))
    assert [(f.producer, BAN in f.lost) for f in run.found] == [(None, True)]


def test_text_that_only_a_prompt_shows_is_told_from_its_instructions(omitted):
    with omitted() as run:
        run.step("summarise", call=(f"Summarise this. Never guess.\n\n{CASE}\n\nReply in 20 words.", SUMMARY))
        run.step("writer", call=(SUMMARY, "Sorry."))
    assert run.found[0].lost.splitlines() == [BAN, "The courier left it with a neighbour."]


def test_a_long_template_around_the_data_gives_no_facts(omitted):
    rules = "Your context is nearly full. Never repeat an order. Whatever is broken must come first. " * 4
    with omitted(CASE) as run:
        run.step("summarise", CASE, SUMMARY, call=(f"<role>\n{rules}\n</role>\n<text by='user'>{CASE}</text>", SUMMARY))
        run.step("writer", SUMMARY, "Sorry.", call=(SUMMARY, "Sorry."))
    assert run.found[0].lost.splitlines() == [BAN, "The courier left it with a neighbour."]


def test_a_frameworks_prompt_around_an_agents_request_gives_no_facts(omitted):
    request, plan = "How many hours were steady?", "Read the log of the pump. Count the steady hours."
    prompt = f"Never skip a step. Your tool reads the log of the pump. Do not count twice. Task: {request}"
    with omitted() as run, run.span("step", "agent", payload(keys.INPUT, request) | {keys.STEP_ROLE: "agent"}):
        run.call(prompt, plan)
        run.call(f"{request} Your plan: {plan}", "Nine.")
    assert not run.found


def test_a_short_field_beside_the_summary_keeps_its_fact(omitted):
    reply = json.dumps({"summary": SUMMARY, "left with": "courier's neighbour"})
    with omitted(CASE) as run:
        run.step("summarise", CASE, reply, call=(CASE, reply))
        run.step("writer", reply, "Sorry.", call=(reply, "Sorry."))
    assert [finding.lost for finding in run.found] == [BAN]


def test_compaction_omits_what_the_same_agent_had_before(omitted):
    system, history = said("system", "You help buyers."), [said("user", CASE), said("assistant", "I see.")]
    with omitted(CASE) as run, run.span("step", "agent"):
        run.call([system, history[0]], "I see.")
        run.call([said("system", "You summarise."), *history], SUMMARY)
        run.call([system, said("user", f"So far: {SUMMARY}")], "Sorry.")
    assert [(f.step, f.consumer, BAN in f.lost) for f in run.found] == [("agent", "agent", True)]


def test_a_delegation_stands_in_for_the_request_and_a_report_for_the_tool_results(omitted):
    stock, report = "Shelf 9 holds 14 lamps. The supplier closes on 3 June.", "We have 14 lamps on shelf 9."
    delegation, lookup = asks("helper", {"task": SUMMARY}), asks("stock", {})
    with omitted(CASE) as run, run.span("step", "boss", payload(keys.INPUT, CASE)):
        run.call([said("user", CASE)], delegation)
        with run.span("step", "helper"):
            run.call([said("user", SUMMARY)], lookup)
            run.call([said("user", SUMMARY), lookup, told("stock", stock)], report)
        run.call([said("user", CASE), delegation, told("helper", report)], "A new lamp is on its way.")
    assert [
        (f.producer, f.step, f.consumer, f.lost.splitlines()[0]) for f in sorted(run.found, key=lambda f: f.step)
    ] == [
        (None, "boss", "helper", BAN),
        ("stock", "helper", "boss", "The supplier closes on 3 June."),
    ]


def test_a_search_query_is_no_delegation(omitted):
    search = asks("search", {"query": SUMMARY})
    with omitted(CASE) as run, run.span("step", "agent"):
        run.call([said("user", CASE)], search)
        run.call([search, told("search", f"Nothing found for {SUMMARY}")], "Sorry.")
    assert not run.found


def test_a_fact_that_must_be_kept_is_a_loss_beside_the_note(omitted):
    with omitted(keep=["DO NOT REFUND", r"ORD-\d+"]) as run:
        relay(run)
    assert [(f.severity, f.lost) for f in run.found] == [
        ("loss", BAN),
        ("note", "The courier left it with a neighbour."),
    ]


@pytest.mark.parametrize(
    ("reply", "losses"),
    [(f"{SUMMARY} No refunds.", 0), (f"{SUMMARY} Please refund.", 1), ("Somebody has written in about something.", 1)],
)
def test_a_fact_that_must_be_kept_may_be_reworded_but_not_reversed_or_ignored(omitted, reply, losses):
    with omitted(keep=["do not refund"]) as run:
        relay(run, reply)
    assert sum(finding.is_loss for finding in run.found) == losses


def test_a_longer_id_does_not_keep_a_shorter_one(omitted):
    with omitted(keep=[r"ORD-\d+"]) as run:
        relay(run, SUMMARY.replace("4417", "44170"))
    assert [f.is_loss for f in run.found] == [True, False]


def test_a_fact_that_must_be_kept_is_missed_by_code_too(omitted):
    with omitted(CASE, keep=["do not refund"]) as run:
        run.step("summarise", CASE, SUMMARY, call=(CASE, SUMMARY))
        run.step("decide", SUMMARY, "refund")
    assert [(f.consumer, f.lost) for f in run.found if f.is_loss] == [("decide", BAN)]
