"""The ledger's values, edges and stretches."""

import json
from dataclasses import replace

import pytest

from handoff_trace.analysis.analyse import analyse
from handoff_trace.model.trace import Step, Trace
from tests.analysis.ledger.building import ASK, DOCS, OTHER, PLAN, Builder, answers, asks, said


def routes(ledger):
    return {(e.value.producer, e.consumer, e.hop): round(e.share, 2) for e in ledger.edges if e.value.producer}


def test_a_whole_reply_has_an_edge_to_its_consumer_and_the_last_one_to_the_answer():
    ledger = Builder().agent("planner", ASK, PLAN).agent("executor", f"Do this: {PLAN}", OTHER).analysis().ledger
    assert routes(ledger) == {("planner", "executor", "prompted"): 1, ("executor", None, "received"): 1}


def test_the_edge_of_a_cut_has_the_part_that_arrived_and_names_its_diff():
    analysis = Builder().agent("planner", ASK, PLAN).agent("executor", f"Plan: {PLAN[:95]}\nGo.", OTHER).analysis()
    (edge,) = (edge for edge in analysis.ledger.edges if edge.consumer == "executor" and edge.value.producer)
    ((start, end),) = edge.arrived
    assert (start, abs(end - 95) < 10, edge.handoff_id) == (0, True, analysis.findings[0].handoff_id)


def test_words_that_a_later_step_repeats_do_not_travel_back_in_time():
    trace = Builder().agent("planner", ASK, PLAN).agent("executor", PLAN, OTHER).agent("reviewer", OTHER, PLAN)
    assert [ends[:2] for ends in routes(trace.analysis().ledger) if ends[1]] == [
        ("planner", "executor"),
        ("executor", "reviewer"),
    ]


def test_a_reply_that_quotes_its_prompt_has_an_edge_only_where_the_quotation_stands_alone():
    quote = PLAN[: PLAN.index(". ") + 1]
    trace = Builder().agent("planner", ASK, PLAN).agent("quoter", f"Quote from: {PLAN}", quote)
    trace = trace.agent("titler", f"Title: {PLAN[: len(quote) + 30]}", OTHER).agent("checker", f"True? {quote}", "Yes.")
    assert [ends[1] for ends in routes(trace.analysis().ledger) if ends[0] == "quoter"] == ["checker"]


def test_a_declared_handoff_is_an_edge_where_no_span_shows_its_ends():
    def share(seen):
        return routes(Builder().handoff(PLAN, seen, producers=("a",), consumer="b").analysis().ledger)

    assert share(PLAN) == {("a", "b", "received"): 1}
    assert share(PLAN[:60]) == {("a", "b", "received"): round(60 / len(PLAN), 2)}


def test_a_prompt_is_made_of_the_values_in_it_and_the_rest_is_its_own_wording():
    prompt = f"First: {PLAN}\nSecond: {json.dumps(OTHER)}\nDecide."
    analysis = Builder().agent("a", ASK, PLAN).agent("b", ASK, OTHER).agent("judge", prompt, "Done.").analysis()
    stretches = analysis.ledger.made_of(analysis.trace.calls[-1].messages[0])
    assert [(each.value.producer, prompt[each.start : each.end][:9]) for each in stretches] == [
        ("a", PLAN[:9]),
        ("b", OTHER[:9]),
    ]


def test_each_item_of_a_result_is_a_unit():
    trace = Builder().call(ASK, asks(look={})).tool("look", DOCS, call_id="look")
    ledger = trace.call([ASK, asks(look={}), answers("look", json.dumps(DOCS))]).analysis().ledger
    (result,) = (value for value in ledger.values if value.kind == "result")
    assert [(result.text[unit.start : unit.end], unit.fate) for unit in result.units] == [(d, "prompted") for d in DOCS]


def test_a_reply_that_reaches_nobody_is_unaccounted_for_and_a_note():
    analysis = Builder().agent("planner", ASK, PLAN).agent("executor", "Do something sensible.", OTHER).analysis()
    assert analysis.coverage.unaccounted == 1
    assert [(f.severity, f.producer, f.lost) for f in analysis.findings] == [("note", "planner", PLAN)]


def test_a_list_deep_in_an_argument_is_no_value():
    clerk = {"tools": [{"actions": ["list_pallets", "count_stock", "move_pallet", "write_off"]}]}
    assert Builder().step("work", {"clerk": clerk}, prompts=["Use list_pallets, then count_stock."]).findings() == []


@pytest.mark.parametrize(("reply", "severity"), [(asks(look={}), "loss"), ("Nothing to say.", "note")])
def test_a_request_that_no_model_got_is_a_loss_in_a_loop_of_tools_and_else_a_note(reply, severity):
    trace = Builder()
    trace._nodes[0] = Step(span=trace._nodes[0].span, name="work", input={"task": PLAN}, role="function")
    trace.call("Please solve this issue:", reply).call(["Please solve this issue:", answers("look", "ok")])
    assert [(f.severity, f.lost) for f in trace._end().findings()] == [(severity, PLAN)]


def test_a_part_that_only_lies_in_a_functions_argument_is_no_loss():
    trace = Builder().agent("planner", ASK, PLAN).agent("reader", PLAN, OTHER)
    trace.step("write", {"log": {"opening": PLAN[:95]}}, prompts=[OTHER], role="function")
    assert trace.losses() == []


def test_a_result_that_repeats_an_earlier_one_has_an_edge_of_its_own():
    history = [ASK, asks(look={}), answers("look", PLAN)]
    trace = Builder().call(ASK, asks(look={})).tool("look", PLAN, call_id="look").call(history, asks(again={}))
    ledger = trace.tool("again", PLAN, call_id="again").call([*history, answers("again", PLAN)]).analysis().ledger
    assert routes(ledger) == {("look", "chat", "prompted"): 1, ("again", "chat", "prompted"): 1}


def test_a_turn_does_not_follow_again_the_history_that_it_takes_over():
    def turn(count):
        history = [{"role": "user", "content": f"{n}. {DOCS[n % 5]}"} for n in range(count)]
        with (trace := Builder(start=100 * count)).inside("reply", {"messages": history}):
            trace.call(history[-1]["content"])
        trace._nodes[0] = replace(trace._nodes[0], output={"messages": history})
        return trace

    units = [unit for value in turn(201).analysis(earlier=[turn(200)]).ledger.values for unit in value.units]
    assert 0 < len(units) < 20


def test_a_request_that_a_step_without_a_model_worked_on_is_accounted_for():
    trace = Builder(PLAN).step("planner", PLAN, OTHER).step("executor", OTHER, prompts=[OTHER])
    assert trace._end().findings() == []


def test_an_argument_that_holds_the_request_has_not_reached_a_prompt_with_the_request_and_a_word_more():
    opening = f"So you said that you were writing about {OTHER} Is that so?"
    trace = Builder(OTHER).step("interview", {"opening": opening}, prompts=[opening])
    edges = trace.agent("writer", f"Write a report about {OTHER} Be brief.", PLAN).analysis().ledger.edges
    assert {edge.consumer for edge in edges if edge.value.text == opening} == {"interview"}


def test_a_reply_that_a_step_returns_beside_a_count_is_not_taken_for_a_verdicts_reason():
    trace = Builder()
    with trace.inside("planner", output={"plan": PLAN, "round": 1}):
        trace.call(ASK, PLAN)
    trace.agent("writer", "Write it up for the board.", OTHER)
    assert [finding.evidence for finding in trace.findings()] == ["output_unused"]


@pytest.mark.parametrize(("last", "rule"), [("decide", "branch_unjoined"), ("adviser", "output_unused")])
def test_branches_join_in_a_step_that_follows_both_and_not_in_one_of_them(last, rule):
    with (trace := Builder()).inside("flow", role="container"):
        with trace.inside("adviser", output=PLAN if last == "decide" else "Done.", role="agent"):
            trace.call(ASK, PLAN).agent("guard", f"Screen this: {ASK}", OTHER)
            if last == "adviser":
                trace.call([ASK, said(PLAN), "Go on."], "Done.")
        if last == "decide":
            trace.agent("decide", f"Decide on {PLAN}", "Done.")
    nodes = trace.trace().nodes
    beside = [replace(n, span=replace(n.span, parent_id=nodes[1].id)) if n.name == "guard" else n for n in nodes]
    findings = analyse(Trace(run_id="r", id="t", nodes=tuple(beside))).findings
    assert [finding.evidence for finding in findings] == [rule]
