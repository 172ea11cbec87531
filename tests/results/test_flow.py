from dataclasses import replace

import pytest

from handoff_trace.results.baseline.falls import Fall
from handoff_trace.results.flow import INPUT, NOBODY, FlowChart, FlowEdge, changed_flow, handoff_along, run_flow
from handoff_trace.results.reader import Results
from tests.viewer import samples
from tests.viewer.samples import Script, said

REQUEST = "Find out why the winch of the harbour stopped at dawn."
PLAN = "Read the motor's log first, and then ask the night shift what they heard."
DOUBT = "The log may be incomplete, since its clock was reset in the night."


def flow_in(store):
    results = Results(store)
    return run_flow(results.summary(results.runs()[0]))


def edges_in(store):
    return {edge.ends: edge for edge in flow_in(store).edges}


def test_intact_values_do_not_dilute_a_loss(store):
    samples.relay(store, cut=("bakery",))
    edges = edges_in(store)
    assert (edges[INPUT, "planner"].share, edges[INPUT, "planner"].lossy) == (1, False)
    assert edges["planner", "executor"].lossy
    assert edges["planner", "executor"].share == pytest.approx(60 / len(samples.plan_for("bakery")))


def test_a_reply_that_reached_nobody_is_a_loose_end(store):
    with Script(store, "run") as run, run.task("winch", REQUEST):
        run.step("planner", call=(REQUEST, PLAN))
        run.step("critic", call=(f"Criticise: {PLAN}", DOUBT))
        run.step("executor", call=(PLAN, "The motor ran hot, and its guard tripped."))
    assert {ends for ends in edges_in(store) if NOBODY in ends} == {("critic", NOBODY)}


def test_the_numbered_branches_of_a_fan_out_are_one_step(store):
    with Script(store, "run") as run, run.task("winch", REQUEST):
        run.step("planner", call=(REQUEST, PLAN))
        for number in range(6):
            run.step(f"worker_{number}", call=(PLAN, "done"))
    assert edges_in(store)["planner", "worker_# ×6"].share == 1


def test_a_step_that_only_sees_a_value_go_by_is_left_out(store):
    with Script(store, "run") as run, run.task("winch", REQUEST):
        run.step("planner", call=(REQUEST, PLAN))
        run.step("logger", PLAN)
        run.step("executor", call=(PLAN, "done"))
    assert flow_in(store).names[:3] == (INPUT, "planner", "executor")


def test_a_steps_own_instructions_are_no_part_of_the_input(store):
    with Script(store, "run") as run, run.task("winch", REQUEST):
        run.step("planner", call=([said("system", "You plan the repairs of a harbour."), said("user", REQUEST)], PLAN))
        rules = said("system", "You find what a plan has overlooked, and say so in one sentence.")
        run.step("critic", call=([rules, said("user", f"{REQUEST}\n{PLAN}")], DOUBT))
    assert edges_in(store)[INPUT, "critic"].share == 1


def test_text_that_the_program_fetched_later_is_no_part_of_the_input(store):
    page = "The winch was built in 1987, and its motor has been rewound twice since the great flood."
    with Script(store, "run") as run, run.task("winch", REQUEST):
        run.step("planner", call=(REQUEST, PLAN))
        run.step("reader", {"page": page}, call=(f"{PLAN}\n{page}", DOUBT))
    assert {producer for producer, consumer in edges_in(store) if consumer == "reader"} == {"planner", "program data"}


def test_where_nothing_was_compared_no_share_is_claimed(store):
    with Script(store, "run") as run, run.task("winch", REQUEST):
        run.step("planner", call=(REQUEST, PLAN))
    results = Results(store)
    run = results.summary(results.runs()[0])
    assert {edge.share for edge in run_flow(run).edges} == {1}
    run.values = 0
    assert {edge.share for edge in run_flow(run).edges} == {None}


def test_an_edge_is_red_only_where_a_listed_loss_lies(store):
    samples.relay(store)
    results = Results(store)
    run = results.summary(results.runs()[0])
    run.faults = [replace(f, findings=(replace(f.first, producer="shorten"),)) for f in run.faults]
    assert [edge.ends for edge in run_flow(run).edges if edge.lossy] == [("shorten", "executor")]


def test_two_flows_give_the_edges_that_came_went_and_shrank():
    def chart(**shares):
        return FlowChart(tuple("abcd"), tuple(FlowEdge(*ends, share) for ends, share in shares.items()))

    falls = [Fall("b", "reply", None, "c", 1, 0.3), Fall("c", "reply", None, None, 1, 0)]
    flow = changed_flow(chart(ab=1, ac=1, bc=1, cd=1), chart(ab=1, ad=1, bc=0.3), falls)
    assert {"".join(edge.ends): (edge.change, edge.lossy) for edge in flow.edges} == {
        "ab": (None, False),
        "ac": ("went", False),
        "ad": ("came", False),
        "bc": ("shrank", True),
        "cd": ("went", True),
    }


def test_an_edge_opens_on_the_value_that_did_not_come(store):
    with Script(store, "run") as run, run.task("winch", REQUEST):
        run.step("planner", call=(REQUEST, PLAN))
        run.step("planner", call=(f"Any doubts? {REQUEST}", DOUBT))
        run.step("executor", call=(PLAN, "done"))
    edge, results = edges_in(store)["planner", "executor"], Results(store)
    handoff = handoff_along(edge, next(results.analyses(results.runs()[0])))
    assert (edge.share, handoff.produced, handoff.seen) == (0.5, DOUBT, "")
