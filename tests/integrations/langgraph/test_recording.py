import asyncio
import copy
import json
import operator
import pickle
import pprint
from dataclasses import replace
from pickle import dumps as as_bytes
from typing import Annotated

import pytest
import yaml
from langchain_core.messages import AIMessage
from langgraph import types
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError, InvalidUpdateError
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode
from langgraph.types import Command, Send, interrupt

import handoff_trace as ht
from handoff_trace import integrations
from handoff_trace.analysis.analyse import analyse
from handoff_trace.dialects import read_trace
from handoff_trace.integrations.langgraph import graph_run, threads
from handoff_trace.record import guard
from handoff_trace.spans import keys
from tests.integrations.langgraph.programs import TEXT, THREAD, chain, fan, reads, record, schema, trace, wire

Added = Annotated[list, operator.add]
NEW = pytest.mark.skipif(not hasattr(types, "TracePolicy"), reason="not in LangGraph 0.6")


def test_a_node_records_its_raw_return_its_input_and_its_reads():
    graph = chain(schema(a=int, out=str), first={"a": 1, "extra": 2}, second=lambda s: {"out": f"{s['a']}{'b' in s}"})
    found = trace(graph, {"out": "x"})
    first, second = found.step("first"), found.step("second")
    assert (first.input, first.output, first.reads) == ({"out": "x"}, {"a": 1, "extra": 2}, ())
    assert (second.input, second.reads) == ({"a": 1, "out": "x"}, ("a", "b"))
    assert second.source.startswith(__file__)
    root = found.analyses[0].trace.root
    assert (root.input, root.output) == ({"out": "x"}, {"a": 1, "out": "1False"})


def test_a_merge_is_one_handoff_with_every_writer():
    found = trace(fan(schema(v=Added, out=str), {name: {"v": [name]} for name in "bca"}, act=reads("v")))
    (handoff,) = found.analyses[0].handoffs
    assert [(w.producer, w.value, w.span_id) for w in handoff.writes] == [(n, [n], found.step(n).id) for n in "abc"]
    assert (handoff.seen, handoff.consumer_id) == (["a", "b", "c"], found.step("act").id)
    assert handoff.boundary == "State.v (operator.add)"


def first_by_alias(state):
    votes = state["v"]
    return {"out": votes[0]}


@pytest.mark.parametrize(
    ("act", "ignored"),
    [
        (lambda s: {"out": s["v"][0]}, "bc"),
        (first_by_alias, "bc"),
        (lambda s: {"out": s["v"][-1]}, "ab"),
        (lambda s: {"out": " and ".join(s["v"])}, ""),
    ],
)
def test_appended_values_that_the_consumer_passes_over_are_noted(act, ignored):
    found = trace(
        fan(schema(v=Added, out=str), {name: {"v": [f"{name} has looked at the boiler"]} for name in "abc"}, act=act)
    )
    assert (found.losses, found.notes) == (set(), {("unused", "v", name, "act") for name in ignored})


def test_texts_that_add_runs_together_are_noted():
    writers = {"a": {"v": "hold"}, "b": {"v": "ship"}}
    found = trace(fan(schema(v=Annotated[str, operator.add], out=str), writers, act=reads("v")))
    assert (found.losses, [f.headline for f in found.findings]) == (set(), ["texts run together"])


def test_a_refused_parallel_write_is_explained_beside_the_error():
    found = trace(fan(schema(v=str), {"a": {"v": "hold"}, "b": {"v": "ship"}}), raises=InvalidUpdateError)
    assert found.analyses[0].trace.root.error.startswith("InvalidUpdateError: At key 'v'")
    (handoff,) = found.analyses[0].handoffs
    assert handoff.produced == ["hold", "ship"]
    assert handoff.findings[0].message.startswith("a and b wrote `v` in the same superstep")


def test_a_recursion_limit_names_the_cycle():
    graph = wire(schema(n=int), {"plan": {}}, {"write": {}}, {"judge": {}}).add_edge("judge", "write").compile()
    found = trace(lambda: graph.invoke({}, {"recursion_limit": 8}), raises=GraphRecursionError)
    assert isinstance(found.result, GraphRecursionError)
    assert found.analyses[0].trace.root.error.endswith("8 supersteps was reached in the cycle write → judge → write")


class TestPauses:
    @staticmethod
    def graph():
        stages = {"ask": lambda s: {"ok": interrupt("Ship?")}, "count": {"n": 1}}, {"act": reads("n")}
        return wire(schema(ok=str, n=int, out=str), *stages).compile(InMemorySaver())

    def test_a_resume_is_linked_to_its_pause_and_the_node_runs_again(self):
        graph = self.graph()
        found = trace(lambda: [graph.invoke(given, THREAD) for given in ({}, Command(resume="yes"))])
        paused, resumed = (analysis.trace.root for analysis in found.analyses)
        assert (paused.status, paused.error, resumed.status) == ("paused", None, "ok")
        assert [link.span_id for link in resumed.span.links] == [paused.id]
        first, second = (step for step in found.steps if step.name == "ask")
        assert (first.status, first.state["question"], second.attempt) == ("paused", "Ship?", 2)
        assert [link.span_id for link in second.span.links] == [first.id]
        assert [step.name for step in found.steps].count("count") == 1
        assert [(h.writes[0].producer, h.consumer) for h in found.analyses[1].handoffs] == [("count", "act")]

    def test_a_resume_in_another_process_still_counts_the_second_run(self):
        graph = self.graph()
        trace(lambda: graph.invoke({}, THREAD))
        threads._threads.clear()
        found = trace(lambda: graph.invoke(Command(resume="yes"), THREAD))
        assert found.step("ask").attempt == 2
        assert found.analyses[0].trace.root.span.attributes["gen_ai.conversation.id"] == "1"

    def test_a_pause_inside_a_subgraph_pauses_all_around_it(self):
        state = schema(ok=str, log=Added, out=str)
        child = chain(schema("Child", ok=str), ask=lambda s: {"ok": interrupt("Ship?")})
        graph = wire(state, {"team": child}, {"act": reads("ok")}).compile(InMemorySaver())
        found = trace(lambda: [graph.invoke(given, THREAD) for given in ({}, Command(resume="yes"))])
        assert [{step.status for step in a.trace.steps} for a in found.analyses] == [{"paused"}, {"ok"}]
        assert [(h.writes[0].producer, h.consumer) for h in found.analyses[1].handoffs] == [("ask", "act")]

    @pytest.mark.parametrize("where", [{"interrupt_before": ["b"]}, {"interrupt_after": ["a"]}])
    def test_a_breakpoint_is_a_pause(self, where):
        graph = wire(schema(n=int, out=str), {"a": {"n": 1}}, {"b": reads("n")}).compile(InMemorySaver(), **where)
        found = trace(lambda: [graph.invoke(given, THREAD) for given in ({}, None)])
        assert [analysis.trace.root.status for analysis in found.analyses] == ["paused", "ok"]
        assert [(h.writes[0].producer, h.consumer) for h in found.analyses[1].handoffs] == [("a", "b")]


def test_an_abandoned_stream_is_no_failure():
    def program():
        stream = chain(schema(n=int), a={"n": 1}, b={}).stream({})
        next(stream)
        stream.close()

    assert [(step.name, step.status) for step in trace(program).steps] == [("LangGraph", "ok"), ("a", "ok")]


def test_a_cancelled_graph_is_interrupted():
    async def program():
        began = asyncio.Event()

        async def wait(state):
            began.set()
            await asyncio.Event().wait()

        running = asyncio.create_task(chain(schema(n=int), wait=wait).ainvoke({}))
        await began.wait()
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)

    assert [step.status for step in trace(lambda: asyncio.run(program())).steps] == ["interrupted"] * 2


def test_marks_nest_in_the_node_and_its_output_is_graded():
    def node(state):
        with ht.tool("look up"):
            return {"n": 1}

    def program():
        with ht.task("t", grade=lambda name, output: [ht.Score("n", output["n"])]):
            chain(schema(n=int), node=node).invoke({})

    found = trace(program)
    traced = found.analyses[0].trace
    assert [child.name for child in traced.children(found.step("node"))] == ["look up"]
    assert [step.name for step in traced.steps if step.scores] == ["node"]


def test_a_cut_that_the_program_declares_is_reported_once():
    cut = lambda s: {"t": ht.handoff(s["t"], lambda t: t[:60], producer="a", consumer="act", key="t")}  # noqa: E731
    found = trace(chain(schema(t=str, out=str), a={"t": TEXT}, b=cut, act=reads("t")))
    assert [(f.kind, f.producer) for f in found.findings] == [("truncated", "a")]


def test_the_functional_api_and_a_list_state_give_plain_steps():
    @task
    def double(n):
        return n * 2

    @entrypoint()
    def flow(n):
        return double(n).result() + 1

    found = trace(lambda: flow.invoke(4))
    assert [(step.name, step.role, step.input, step.output, step.state) for step in found.steps] == [
        ("flow", "container", 4, 9, None),
        ("double", None, {"n": 4}, 8, None),
    ]
    assert all(step.source.startswith(__file__) for step in found.steps)
    found = trace(lambda: chain(Added, add=lambda s: [len(s)]).invoke(["x"]))
    assert (found.result, found.step("add").input, found.step("add").output) == (["x", 1], ["x"], [1])


@NEW
def test_a_trace_policy_keeps_a_nodes_payloads_out():
    policy = types.TracePolicy(process_inputs=types.omit_payload, process_outputs=types.omit_payload)
    builder = StateGraph(schema(notes=Added)).add_node("a", lambda s: {"notes": ["private"]}, trace_policy=policy)
    result, spans = record(lambda: builder.add_edge(START, "a").compile().invoke({}))
    assert result == {"notes": ["private"]}
    assert len(spans) == 3
    assert "private" not in str(spans)


@NEW
def test_an_error_handler_is_a_node():
    def fail(state):
        raise ValueError("no")

    builder = StateGraph(schema(out=str)).add_node(fail, error_handler=lambda s: {"out": "handled"})
    found = trace(builder.add_edge(START, "fail").compile())
    assert [(step.status, step.output) for step in found.steps][-1] == ("ok", {"out": "handled"})
    assert found.step("fail").status == "failed"


def test_secrets_in_the_state_are_masked_and_the_loss_is_still_found():
    state = schema(password=Annotated[str, lambda old, new: new], out=int)
    writers = {"a": {"password": "hunter2-hunter2"}, "b": {"password": "swordfish-1234"}}
    found = trace(fan(state, writers, act=lambda s: {"out": len(s["password"])}))
    assert "hunter2" not in str(found.steps)
    assert "swordfish" not in str(found.steps)
    assert found.losses == {("merge_lost", "password", "a", "act")}


class Cache:
    def key(self, value):
        return self._encode(value)

    def _encode(self, value):
        return pickle.dumps(value)


CACHE = Cache()


@pytest.mark.parametrize(
    "probe",
    [
        lambda s: (type(s) == dict, type(s).__name__, isinstance(s, dict), s.__class__ is dict),  # noqa: E721
        lambda s: type(s) is dict,
        lambda s: (yaml.safe_dump(s), json.dumps(s), repr(s), f"{s}", "{a}".format_map(s), "%(a)s" % s),  # noqa: UP031
        lambda s: [repr(type(c)) + repr(c) for c in (copy.copy(s), copy.deepcopy(s), pickle.loads(pickle.dumps(s)))],
        lambda s: (s | {"b": 2}, {"b": 2} | s, s == {"a": 1}, s != {}, len(s), list(reversed(s)), type(s)(s)),
        lambda s: (s.setdefault("b", 2), s.pop("a"), s.update(c=3), s.popitem(), dict(s), json.dumps(s), len(s)),
        lambda s: (pprint.pformat(s, width=1), pprint.pformat([s], width=1), dir(s), s.__sizeof__()),
        lambda s: pickle.dumps(s),
        lambda s: as_bytes({"state": s}),
        lambda s: CACHE.key(s),
        lambda s: s["missing"],
        lambda s: s[[]],
        lambda s: s.missing,
        lambda s: hash(s),
    ],
)
def test_a_node_cannot_tell_that_its_state_is_watched(probe):
    graph = chain(schema(a=int, out=str), node=lambda s: {"out": repr(probe(s))})
    try:
        expected = graph.invoke({"a": 1})
    except Exception as error:
        expected = error
    assert repr(record(lambda: graph.invoke({"a": 1}))[0]) == repr(expected)


def test_a_state_that_is_sent_on_or_stored_is_the_real_one():
    builder = wire(schema(a=int, kept=dict, log=Added), {"keep": lambda s: {"kept": s}})
    builder.add_node("worker", lambda s: {"log": [s["a"]]}).add_conditional_edges("keep", lambda s: [Send("worker", s)])
    graph = builder.compile(InMemorySaver())
    found = trace(lambda: graph.invoke({"a": 1}, THREAD))
    assert type(found.result["kept"]) is dict
    assert graph.get_state(THREAD).values["log"] == [1]
    assert found.step("worker").reads == ("a",)


def test_nothing_is_recorded_or_watched_outside_a_run(store):
    integrations.install()
    kinds = []
    chain(schema(a=int), node=lambda s: kinds.append(type(s))).invoke({})
    assert kinds[0] is dict
    assert not store.folder.exists()


@pytest.mark.parametrize("broken", ["shape_of", "snapshot", "Superstep", "NodeRun", "to_record"])
def test_a_failure_of_the_tracer_leaves_the_graph_alone(broken, monkeypatch, capsys):
    monkeypatch.delenv(guard.STRICT_VARIABLE)
    monkeypatch.setattr(graph_run, broken, None)
    assert record(lambda: chain(schema(log=Added), a={"log": [1]}, b={"log": [2]}).invoke({}))[0] == {"log": [1, 2]}
    assert "the trace is incomplete" in capsys.readouterr().err


def test_a_graph_that_never_ended_still_shows_its_flow(store):
    seen = []

    def look(state):
        (run,) = store.runs()
        seen.extend(analyse(read_trace(spans)) for spans in store.traces(run.id))

    trace(chain(schema(n=int, out=str), a={"n": 1}, b=reads("n"), look=look))
    assert [(h.writes[0].producer, h.consumer) for h in seen[0].handoffs][:1] == [("a", "b")]


@pytest.mark.parametrize("damage", ['{"input_schema": 3}', '{"update": []}', "[1]", '{"schema": "St', "null"])
def test_a_damaged_state_record_gives_no_findings(damage):
    _, spans = record(lambda: chain(schema(v=str), a={"v": "hold"}, b={"v": "ship"}).invoke({}))
    for victim in (0, 2):
        damaged = list(spans[:3])
        damaged[victim] = replace(spans[victim], attributes={**spans[victim].attributes, keys.STATE: damage})
        assert [finding for finding in analyse(read_trace(damaged)).findings if finding.is_loss] == []


def shorten_first(items):
    items[0]["text"] = items[0]["text"][:20]


@pytest.mark.parametrize("editor", [None, "node", "router", "reducer"])
def test_an_old_item_that_is_edited_in_place_is_recorded_as_the_next_node_got_it(editor):
    def reducer(old, new):
        if len(old) > 2:
            shorten_first(old)
        return old + new

    def first(state):
        if len(state["log"]) and editor == "node":
            shorten_first(state["log"])
        return {"log": [{"text": "Done."}]}

    def router(state):
        if editor == "router":
            shorten_first(state["log"])
        return "second"

    builder = StateGraph(schema(log=Annotated[list, reducer] if editor == "reducer" else Added, out=str))
    builder.add_node(first).add_node("second", reads("log")).add_edge(START, "first")
    found = trace(builder.add_conditional_edges("first", router).compile(), {"log": [{"text": TEXT} for _ in "abc"]})
    assert found.result["log"][0]["text"] == (TEXT[:20] if editor else TEXT)
    assert found.step("second").input["log"] == found.result["log"]


@pytest.mark.parametrize("takes", ["arguments", "state"])
def test_a_tool_that_edits_an_old_message_is_recorded_as_the_next_node_got_it(takes):
    def look_up(order: int) -> str:
        """Finds an order."""
        return "In the van."

    def tidy(order: int, state: Annotated[dict, InjectedState]) -> str:
        """Finds an order."""
        state["messages"][0].content = TEXT[:20]
        return "In the van."

    tool = tidy if takes == "state" else look_up
    ask = AIMessage("", tool_calls=[{"name": tool.__name__, "args": {"order": 7}, "id": "1"}])
    builder = StateGraph(MessagesState).add_node("tools", ToolNode([tool])).add_edge(START, "tools")
    builder.add_node("second", lambda state: {"messages": [("ai", state["messages"][-1].content)]})
    found = trace(builder.add_edge("tools", "second").compile(), {"messages": [TEXT, TEXT, TEXT, ask]})
    seen = [each["content"] for each in found.step("second").input["messages"]]
    assert seen == [TEXT[:20] if takes == "state" else TEXT, TEXT, TEXT, "", "In the van."]
