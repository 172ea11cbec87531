"""What a resume or `update_state` throws away. Each holds in the process that paused, and in another."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from handoff_trace.integrations.langgraph import threads
from tests.analysis.ledger.state.graphs import Added
from tests.integrations.langgraph.programs import TEXT, THREAD, chain, reads, schema, trace, wire

STATE = schema(size=str, slot=str, out=str)
NEW_SIZE = {"size": "48 by 61"}


def pause(state):
    interrupt("Go on?")


@pytest.fixture(params=["one process", "two processes"])
def paused_then(request):
    def run(graph, *actions, given=None):
        def program():
            graph.invoke(given or {"out": "start"}, THREAD)
            for action in actions:
                if request.param == "two processes":
                    threads._threads.clear()
                action(graph)

        return trace(program)

    return run


def resume(**options):
    return lambda graph: graph.invoke(Command(resume="yes", **options), THREAD)


def update_subgraph(graph):
    graph.update_state(graph.get_state(THREAD, subgraphs=True).tasks[0].state.config, NEW_SIZE)


def framing():
    return wire(STATE, {"team": chain(STATE, ask=pause, cut=reads("size"))}).compile(InMemorySaver())


@pytest.mark.parametrize("given", [None, {"size": "stock size"}])
def test_an_update_with_the_resume_misses_the_paused_subgraph(paused_then, given):
    (finding,) = paused_then(framing(), resume(update=NEW_SIZE), given=given).findings
    assert (finding.kind, finding.is_loss, finding.producer, finding.consumer) == ("dropped", True, None, "cut")
    assert (finding.lost, finding.step) == ("48 by 61", "team")
    assert finding.fix.startswith("Update the subgraph's own state")


def booking():
    slots = iter(["kiln 2, Monday morning", "kiln 5, Friday evening"])
    team = wire(STATE, {"hold": lambda s: {"slot": next(slots)}}, {"cut": lambda s: {"out": s["slot"] + s["size"]}})
    return wire(STATE, {"team": team.compile(interrupt_before=["cut"])}).compile(InMemorySaver())


def go_on(graph):
    while graph.get_state(THREAD).next:
        graph.invoke(None, THREAD)


def test_updating_the_parent_throws_away_a_paused_subgraphs_work(paused_then):
    (finding,) = paused_then(booking(), lambda graph: graph.update_state(THREAD, NEW_SIZE), go_on).findings
    assert (finding.kind, finding.is_loss, finding.producer) == ("dropped", True, "hold")
    assert (finding.lost, finding.step) == ("kiln 2, Monday morning", "team")
    assert "Update the subgraph's own state" in finding.fix


def test_updating_the_subgraphs_own_state_loses_nothing(paused_then):
    found = paused_then(booking(), update_subgraph, go_on)
    assert found.findings == []
    assert found.step("cut").output == {"out": "kiln 2, Monday morning48 by 61"}


def test_a_new_request_that_gives_up_a_paused_subgraph_is_a_note(paused_then):
    found = paused_then(booking(), lambda graph: graph.invoke(NEW_SIZE, THREAD))
    assert (found.losses, found.notes) == (set(), {("dropped", "slot", "hold", None)})


def test_a_write_from_before_the_pause_keeps_its_producer(paused_then):
    stages = {"legal": {"size": "reject"}}, {"ask": lambda s: {"size": interrupt("Go?")}}, {"act": reads("size")}
    found = paused_then(wire(STATE, *stages).compile(InMemorySaver()), resume())
    assert found.losses == {("overwritten", "size", "legal", "act")}


@pytest.mark.parametrize("edit", [resume(update=NEW_SIZE), lambda g: (g.update_state(THREAD, NEW_SIZE), go_on(g))])
class TestEdits:
    def graph(self, state, *stages):
        return wire(state, {"first": {"out": "begun"}}, *stages).compile(InMemorySaver(), interrupt_after=["first"])

    def test_a_node_replaces_the_callers_edit_unread(self, paused_then, edit):
        found = paused_then(self.graph(STATE, {"guess": {"size": "stock"}}, {"act": reads("size")}), edit)
        assert found.losses == {("overwritten", "size", None, "act")}

    def test_the_callers_edit_is_under_a_key_that_no_schema_declares(self, paused_then, edit):
        found = paused_then(self.graph(schema(out=str), {"act": reads("size")}), edit)
        assert found.losses == {("dropped", "size", None, "act")}


@pytest.mark.parametrize(("kept", "losses"), [([TEXT], {("duplicated", "log", None, "act")}), ([], set())])
def test_an_edited_copy_of_a_list_is_added_to_it(paused_then, kept, losses):
    builder = wire(schema(log=Added, out=str), {"first": {"log": [TEXT]}}, {"act": reads("log")})
    edit = lambda graph: (graph.update_state(THREAD, {"log": [*kept, "Checked."]}), go_on(graph))  # noqa: E731
    assert paused_then(builder.compile(InMemorySaver(), interrupt_after=["first"]), edit).losses == losses


SHORTER = TEXT.rpartition(" Refill")[0]


@pytest.mark.parametrize(
    "edit",
    [
        lambda graph: graph.invoke(Command(resume=SHORTER), THREAD),
        lambda graph: graph.invoke(Command(resume={"edited": SHORTER}), THREAD),
        resume(update={"size": SHORTER}),
        lambda graph: (graph.update_state(THREAD, {"size": SHORTER}), resume()(graph)),
    ],
)
def test_a_person_deletes_the_end_of_a_draft(paused_then, edit):
    def review(state):
        answer = interrupt(state["size"])
        return {} if answer == "yes" else {"size": answer["edited"] if isinstance(answer, dict) else answer}

    graph = wire(STATE, {"write": {"size": TEXT}}, {"review": review}, {"act": reads("size")})
    found = paused_then(graph.compile(InMemorySaver()), edit)
    assert found.step("act").input["size"] == SHORTER
    assert found.findings == []
