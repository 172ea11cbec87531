"""Messages that leave a conversation, within one trace and from turn to turn."""

from contextlib import nullcontext
from dataclasses import replace

import pytest

from handoff_trace.analysis.analyse import analyse
from handoff_trace.model.trace import Message
from tests.analysis.ledger.building import DOCS, OTHER, PLAN, Builder, answers, asks, said

ASK = "Total the harvest by grade, and leave out the north orchard."
NEXT = "And how did that compare with the year before?"
SUMMARY = "They want totals by grade without the north orchard."
FIRST = [ASK, asks(log={}), answers("log", PLAN)]
LAST = [asks(weather={}), answers("weather", OTHER)]


def loop(last_prompt, summariser=None):
    """An agent calls two tools. Its third prompt is given."""
    with (trace := Builder(ASK)).inside("agent", role="agent"):
        trace.call(ASK, asks(log={})).tool("log", PLAN, call_id="log")
        trace.call(FIRST, asks(weather={})).tool("weather", OTHER, call_id="weather")
        if summariser:
            trace.call("Summarise this:\n" + "\n".join(summariser), SUMMARY)
        trace.call(last_prompt, "Forty crates.")
    return trace.verdicts()


def test_a_conversation_that_only_grows_loses_nothing():
    assert loop([*FIRST, *LAST]) == []


def test_a_window_is_a_note_for_each_producer():
    assert loop(LAST) == [("note", "dropped", None, ASK), ("note", "dropped", "log", PLAN)]


def test_a_result_that_is_cleared_or_shortened_after_the_model_saw_it_is_a_note():
    assert loop([*FIRST[:2], answers("log", "[cleared]"), *LAST]) == [("note", "dropped", "log", PLAN)]
    assert loop([*FIRST[:2], answers("log", PLAN[:100]), *LAST]) == [("note", "truncated", "log", PLAN[100:])]


def test_a_stock_sentence_in_place_of_the_request_is_a_loss():
    assert loop(["The conversation was too long.", *LAST]) == [("loss", "dropped", None, f"{ASK}\n{PLAN}")]


@pytest.mark.parametrize("role", ["user", "system", "assistant"])
def test_a_summary_may_replace_only_what_its_writer_was_given(role):
    prompt = [Message(role, f"So far: {SUMMARY}"), *LAST]
    assert loop(prompt, summariser=[ASK, PLAN]) == []
    assert loop(prompt, summariser=[PLAN]) == [("loss", "dropped", None, ASK)]


@pytest.mark.parametrize("size", [2, 3])
def test_a_short_window_that_opens_with_the_models_own_turn_is_no_summary(size):
    history = []
    with (trace := Builder()).inside("chat"):
        for asked, reply in zip((ASK, NEXT, PLAN, OTHER), (SUMMARY, PLAN[::-1], OTHER[::-1], "Fine."), strict=True):
            history.append(Message("user", asked))
            trace.call(history[-size:], reply)
            history.append(Message("assistant", reply))
    assert {verdict[0] for verdict in trace.verdicts()} == {"note"}


def test_a_turn_that_leaves_the_window_is_told_in_the_turn_where_it_leaves():
    first = Builder(ASK).agent("chat", ASK, PLAN)
    second = Builder(NEXT, start=100).agent("chat", [ASK, said(PLAN), NEXT], OTHER)
    third = Builder("Thanks.", start=200).agent("chat", [NEXT, said(OTHER), "Thanks."], "Welcome.")
    assert second.verdicts([first]) == []
    assert [verdict[3] for verdict in third.verdicts([first, second])] == [ASK, PLAN]


def test_a_reply_of_an_earlier_turn_that_code_cuts_is_lost_but_not_one_that_a_person_edits():
    first = Builder(ASK).agent("chat", ASK, PLAN)
    cut = Builder(NEXT, start=100).agent("chat", [ASK, said(PLAN[:100]), NEXT], OTHER)
    edited = Builder(start=100).step("send", {"draft": PLAN[:100]}, prompts=[f"Send: {PLAN[:100]}"])
    assert (cut.verdicts([first]), edited.verdicts([first])) == ([("loss", "truncated", "chat", PLAN[100:])], [])


def test_what_a_person_deletes_while_the_run_is_paused_is_their_choice():
    trace = Builder().agent("write", ASK, PLAN).step("review", {"draft": PLAN}, status="paused")
    trace.step("review", {"draft": PLAN}, {"draft": PLAN[:62]}).step("send", prompts=[PLAN[:62]])
    assert trace.verdicts() == []


def test_jobs_that_share_examples_are_no_conversation():
    trace = Builder()
    for job in (ASK, NEXT, OTHER):
        with trace.inside("label", {"text": job}, role="function"):
            trace.call(["An example of a complaint about a tank.", said("A label for the tank complaint."), job], PLAN)
    assert trace.verdicts() == []


def test_context_that_is_put_around_only_the_latest_question_does_not_leave():
    with (trace := Builder()).inside("chat"):
        trace.call([f"Context: {OTHER}\nQuestion: {ASK}"], PLAN).call([ASK, said(PLAN), NEXT])
    assert trace.verdicts() == []


def test_a_handoff_that_passes_nothing_on_leaves_the_next_agent_without_its_request():
    with (trace := Builder(ASK)).inside("desk", role="agent"):
        trace.call(ASK, asks(transfer_to_clerk={}))
    with trace.inside("clerk", role="agent", handed_from="desk"):
        trace.call([Message("system", "You add up harvests.")])
    assert trace.verdicts() == [("loss", "dropped", None, ASK)]


@pytest.mark.parametrize("prompt", [[ASK, ASK, *FIRST[1:], *LAST], [*FIRST, *FIRST[1:], *LAST]])
def test_a_message_that_comes_twice_from_one_origin_is_a_loss(prompt):
    assert [verdict[:2] for verdict in loop(prompt)] == [("loss", "duplicated")]


def test_a_stock_reply_that_the_history_held_before_the_trace_began_is_no_double():
    history = [ASK, said(PLAN), NEXT]
    assert Builder().call(history, PLAN).call([*history, said(PLAN), "Again."]).verdicts() == []


def test_a_model_or_a_user_who_repeats_themselves_doubles_nothing():
    with (trace := Builder()).inside("chat"):
        trace.call([ASK], PLAN).call([ASK, said(PLAN), ASK], PLAN).call([ASK, said(PLAN), ASK, said(PLAN), NEXT])
    assert trace.verdicts() == []


@pytest.mark.parametrize(("in_a_team", "causes"), [(True, {"not_handed_over"}), (False, set())])
def test_agents_that_the_program_starts_on_one_request_hand_nothing_over(in_a_team, causes):
    trace = Builder()
    with trace.inside("team", role="container") if in_a_team else nullcontext():
        with trace.inside("legal", role="agent"):
            trace.call(ASK, asks(look={})).tool("look", PLAN, call_id="look")
            trace.call([ASK, asks(look={}), answers("look", PLAN)], "Sound.")
        with trace.inside("finance", role="agent"):
            trace.call(ASK, "Dear.")
    assert {finding.cause for finding in trace.findings()} == causes


def test_an_agent_whose_model_was_not_recorded_is_not_seen():
    with (trace := Builder()).inside("clerk", role="agent", input=ASK):
        trace.tool("look", PLAN)
    assert [spot.what for spot in trace.analysis().coverage.blind_spots] == ["any model call of its agents"]


def test_a_guardrails_call_need_not_hold_the_instructions_of_the_agent_around_it():
    with (trace := Builder()).inside("clerk", role="agent", instructions=PLAN):
        with trace.inside("guardrail", role="agent"):
            trace.call(ASK, "Safe.")
        trace.call([Message("system", PLAN), ASK], "Done.")
    assert trace.verdicts() == []


def turn(prompt, reply, start=1):
    with (trace := Builder(prompt[-1], start)).inside("adviser", role="agent"):
        return trace.call(prompt, reply)


def test_an_agents_reply_that_never_enters_its_history_is_a_note():
    first = turn([ASK], PLAN)
    assert turn([ASK, NEXT], OTHER, 100).verdicts([first]) == [("note", "dropped", "adviser", PLAN)]
    assert turn([ASK, said(PLAN), NEXT], OTHER, 100).verdicts([first]) == []


def test_an_agent_that_asks_again_within_one_run_need_not_repeat_its_reply():
    with (trace := Builder(ASK)).inside("adviser", role="agent"):
        trace.call([ASK], PLAN).call([ASK, "That was no valid JSON. Answer again."], OTHER)
    assert trace.verdicts() == []


def test_a_turn_that_begins_afresh_in_a_named_conversation_is_a_note():
    assert turn([NEXT], OTHER, 100).verdicts([turn([ASK], PLAN)]) == [("note", "dropped", None, ASK)]


def test_a_turn_may_have_its_history_in_its_instructions():
    first = turn([Message("system", "So far: nothing."), ASK], PLAN)
    assert turn([Message("system", f"So far: {PLAN}"), NEXT], OTHER, 100).verdicts([first]) == []


def test_the_requests_of_one_end_user_need_not_be_a_chat():
    with (later := Builder(NEXT, 100)).inside("adviser", role="agent"):
        later.call([NEXT], OTHER, request={"user": "ines"})
    trace = replace(later.trace(), conversation="ines")
    assert not analyse(trace, (), [turn([ASK], PLAN).trace()]).findings


@pytest.mark.parametrize(
    ("brief", "is_kept", "found"),
    [(PLAN, False, [("note", "dropped", "desk", PLAN)]), (PLAN, True, []), ("It is about the harvest.", False, [])],
)
def test_a_brief_that_is_filtered_out_of_a_handoff_is_a_note(brief, is_kept, found):
    transfer = asks(transfer_to_clerk={"brief": brief})
    with (trace := Builder(ASK)).inside("desk", role="agent"):
        trace.call(ASK, transfer)
    with trace.inside("clerk", role="agent", handed_from="desk"):
        trace.call([ASK, *[transfer, answers("transfer_to_clerk", "ok")] * is_kept], OTHER)
    assert trace.verdicts() == found


def test_a_prompt_of_instructions_alone_that_is_tried_again_erases_no_earlier_attempt():
    again = Message("user", "No valid name was mentioned. Please select one from the list.")
    with (trace := Builder()).inside("selector"):
        for history, (first, second) in ((PLAN, DOCS[:2]), (PLAN + OTHER, DOCS[2:4])):
            asked = [Message("system", f"Select the next speaker. So far: {history}")]
            trace.call(asked, first).call([*asked, said(first), again], second)
            trace.call([*asked, said(first), again, said(second), again], "planner")
    assert trace.losses() == []
