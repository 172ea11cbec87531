"""Real graphs with a planted loss. Each must be reported once, and nothing else with it."""

import asyncio
import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.message import add_messages
from langgraph.types import CachePolicy, Command, RetryPolicy, Send, interrupt
from pydantic import field_validator

from tests.analysis.ledger.state.graphs import Added, Order, Ticket, fanned_out
from tests.integrations.langgraph.programs import (
    TEXT,
    THREAD,
    ScriptedModel,
    chain,
    drain,
    fan,
    looks,
    reads,
    returns,
    schema,
    trace,
    wire,
)

VERDICTS = {"legal": {"verdict": "reject"}, "sales": {"verdict": "accept"}}


@pytest.mark.parametrize(
    "call",
    [
        lambda graph: graph.invoke({}),
        lambda graph: list(graph.stream({})),
        lambda graph: list(graph.stream({}, stream_mode=["messages", "values"], subgraphs=True)),
        lambda graph: graph.batch([{}, {}]),
        lambda graph: asyncio.run(graph.ainvoke({})),
        lambda graph: asyncio.run(graph.abatch([{}, {}])),
        lambda graph: asyncio.run(drain(graph.astream({}))),
        lambda graph: asyncio.run(drain(graph.astream_events({}, version="v2"))),
        lambda graph: graph.with_config(tags=["x"]).invoke({}),
    ],
)
def test_a_loss_is_found_however_the_graph_is_called(call):
    child = chain(schema("Child", out=str), act=reads("plan"))
    nodes = {"planner": {"plan": TEXT}, "worker": child, "file": looks("verdict")}
    graph = chain(schema(plan=str, verdict=str, out=str), **VERDICTS, **nodes)
    assert trace(lambda: call(graph)).losses == {
        ("dropped", "plan", "planner", "act"),
        ("overwritten", "verdict", "legal", "file"),
    }


def test_async_nodes_and_routers_are_watched():
    async def inspect(state):
        return {"cracks": 3}

    async def route(state):
        state["reason"] = "cracked"
        return "reject"

    async def reject(state):
        return {"out": state.get("reason")}

    builder = wire(schema(cracks=int, reason=str, out=str), {"inspect": inspect}).add_node(reject)
    graph = builder.add_conditional_edges("inspect", route).compile()
    found = trace(lambda: asyncio.run(graph.ainvoke({})))
    assert found.losses == {("mutated_in_place", "reason", "inspect", "reject")}


@pytest.mark.parametrize("state", [Order, Ticket])
class TestObjectState:
    def test_an_unread_attribute_is_overwritten(self, state):
        graph = chain(state, **VERDICTS, act=lambda s: {"out": s.verdict})
        assert trace(graph).losses == {("overwritten", "verdict", "legal", "act")}

    def test_getattr_asks_for_an_undeclared_key(self, state):
        graph = chain(state, weigh={"handling": "fragile"}, act=lambda s: {"out": getattr(s, "handling", "")})
        assert trace(graph).losses == {("dropped", "handling", "weigh", "act")}

    def test_a_default_stands_in_for_a_key_that_the_input_schema_drops(self, state):
        child = wire(state, {"act": lambda s: {"out": s.plan}}, input_schema=schema("In", verdict=str)).compile()
        graph = chain(schema(plan=str, out=str), planner={"plan": TEXT}, worker=child)
        assert trace(graph).losses == {("dropped", "plan", "planner", "act")}

    def test_an_assignment_that_is_not_returned_is_lost(self, state):
        def planner(s):
            s.plan = TEXT

        graph = chain(state, planner=planner, act=lambda s: {"out": s.plan})
        assert trace(graph).losses == {("mutated_in_place", "plan", "planner", "act")}

    def test_returning_the_state_is_not_reading_it(self, state):
        def sales(s):
            s.verdict = "accept"
            return s

        graph = chain(state, legal=VERDICTS["legal"], sales=sales, act=lambda s: {"out": s.verdict})
        assert trace(graph).losses == {("overwritten", "verdict", "legal", "act")}

    def test_a_fresh_object_resets_the_other_keys(self, state):
        graph = chain(state, planner={"plan": TEXT}, judge=lambda s: state(verdict="ok"), act=lambda s: {"out": s.plan})
        assert trace(graph).losses == {("overwritten", "plan", "planner", "act")}


def test_an_append_to_a_list_that_pydantic_copied_is_lost():
    graph = chain(Order, note=lambda s: s.notes.append("no nuts"), act=lambda s: {"out": str(s.notes)})
    assert trace(graph, {"notes": ["table 4"]}).losses == {("mutated_in_place", "notes", "note", "act")}


def test_a_validator_cuts_a_text():
    class Capped(Order):
        @field_validator("plan")
        @classmethod
        def cap(cls, plan):
            return plan[:50]

    graph = chain(Capped, planner={"plan": TEXT}, act=lambda s: {"out": str(len(s.plan))})
    assert trace(graph).losses == {("truncated", "plan", "planner", "act")}


@pytest.mark.parametrize("act", [lambda s: {"out": str("code" in s)}, lambda s: {**s, "out": s.get("code")}])
def test_a_membership_test_or_a_get_beside_unpacking_asks_for_the_key(act):
    graph = chain(schema(out=str), find={"code": "RF-1"}, act=act)
    assert trace(graph).losses == {("dropped", "code", "find", "act")}


def test_a_key_error_is_traced_to_the_dropped_key():
    graph = chain(schema(out=str), find={"code": "RF-1"}, act=lambda s: {"out": s["code"]})
    assert trace(graph, raises=KeyError).losses == {("dropped", "code", "find", "act")}


@pytest.mark.parametrize("options", [{}, {"input_schema": schema("In", question=str)}])
def test_a_key_of_the_input_is_dropped_and_asked_for(options):
    state = schema(question=str, out=str, **({"locale": str} if options else {}))
    graph = wire(state, {"act": reads("locale")}, **options).compile()
    assert trace(graph, {"question": "When?", "locale": "de"}).losses == {("dropped", "locale", None, "act")}


def test_a_node_annotated_with_a_narrow_schema_asks_for_more():
    class Narrow(TypedDict):
        town: str

    def act(state: Narrow):
        return {"out": state.get("plan")}

    found = trace(chain(schema(town=str, plan=str, out=str), planner={"plan": TEXT}, act=act))
    assert found.losses == {("dropped", "plan", "planner", "act")}
    assert found.findings[0].fix.startswith("Add `plan` to `Narrow` (test_faulty_graphs.py:")


@pytest.mark.parametrize("given", [{}, {"summary": ""}, {"summary": "pending"}])
def test_a_misspelt_key_names_the_right_spelling(given):
    found = trace(chain(schema(summary=str, out=str), write={"sumary": TEXT}, act=reads("summary")), given)
    assert found.losses == {("dropped", "sumary", "write", "act")}
    assert "Write `summary` instead" in found.findings[0].fix


def test_a_misspelt_result_never_reaches_the_caller():
    assert trace(chain(schema(answer=str), write={"anwser": "42"})).losses == {("dropped", "anwser", "write", None)}


def test_a_node_writes_one_name_and_the_next_reads_another():
    graph = chain(schema(documents=list, out=str), search={"results": [TEXT]}, act=reads("documents"))
    assert trace(graph).losses == {("dropped", "results", "search", "act")}


def test_a_command_updates_an_undeclared_key():
    builder = wire(schema(out=str), {"triage": lambda s: Command(update={"priority": "high"}, goto="act")})
    graph = builder.add_node("act", reads("priority")).compile()
    assert trace(graph).losses == {("dropped", "priority", "triage", "act")}


class TestSubgraphs:
    def test_a_key_stops_at_the_middle_of_three_graphs(self):
        inner = chain(schema("Inner", plan=str, out=str), act=reads("plan"))
        graph = chain(schema(plan=str, out=str), planner={"plan": TEXT}, team=chain(schema("Team", out=str), w=inner))
        found = trace(graph)
        assert found.losses == {("dropped", "plan", "planner", "act")}
        assert found.findings[0].fix == "Add `plan` to `Team`."

    def test_a_result_stops_on_its_way_out_of_three_graphs(self):
        inner = chain(schema("Inner", code=str), find={"code": "RF-1"})
        graph = chain(schema(code=str, out=str), team=chain(schema("Team", out=str), w=inner), act=reads("code"))
        assert trace(graph).losses == {("dropped", "code", "find", "act")}

    @pytest.mark.parametrize("given", [{}, {"code": "unknown"}])
    def test_an_output_schema_keeps_a_result_in(self, given):
        state = schema(code=str, out=str)
        child = wire(state, {"find": {"code": "RF-1"}}, output_schema=schema("Out", out=str)).compile()
        found = trace(chain(state, billing=child, act=reads("code")), given)
        assert found.losses == {("dropped", "code", "find", "act")}

    def test_a_hand_mapped_input_leaves_a_key_out(self):
        child = chain(schema("Child", job=str, plan=str, out=str), act=reads("plan"))
        graph = chain(
            schema(job=str, plan=str, out=str), planner={"plan": TEXT}, call=lambda s: child.invoke({"job": s["job"]})
        )
        assert trace(graph, {"job": "boiler"}).losses == {("dropped", "plan", "planner", "act")}

    def test_the_whole_state_is_handed_to_a_narrower_graph(self):
        child = chain(schema("Child", out=str), act=reads("plan"))
        graph = chain(schema(plan=str, out=str), planner={"plan": TEXT}, call=lambda s: child.invoke(s))
        assert trace(graph).losses == {("dropped", "plan", "planner", "act")}

    def test_a_hand_mapped_input_is_cut(self):
        child = chain(schema("Child", brief=str, n=int), act=lambda s: {"n": len(s["brief"])})
        graph = chain(
            schema(plan=str, n=int),
            planner={"plan": TEXT},
            call=lambda s: {"n": child.invoke({"brief": s["plan"][:60]})["n"]},
        )
        assert trace(graph).losses == {("truncated", "plan", "planner", "act")}

    def test_a_hand_mapped_output_leaves_a_key_out(self):
        child = chain(schema("Child", ok=bool, code=str), find={"ok": True, "code": "RF-1"})
        graph = chain(schema(ok=bool, code=str, out=str), c=lambda s: {"ok": child.invoke({})["ok"]}, act=reads("code"))
        assert trace(graph).losses == {("dropped", "code", "find", "act")}

    def test_a_hand_mapped_output_is_cut(self):
        child = chain(schema("Child", plan=str), planner={"plan": TEXT})
        graph = chain(schema(plan=str, out=str), c=lambda s: {"plan": child.invoke({})["plan"][:60]}, act=reads("plan"))
        assert trace(graph).losses == {("truncated", "plan", "planner", "act")}

    def test_an_inner_node_overwrites_what_the_parent_handed_in(self):
        state = schema(verdict=str, out=str)
        graph = chain(state, legal=VERDICTS["legal"], team=chain(state, sales=VERDICTS["sales"]), act=reads("verdict"))
        found = trace(graph)
        assert found.losses == {("overwritten", "verdict", "legal", "act")}
        assert [f.message.split()[0] for f in found.findings] == ["sales"]

    def test_parallel_subgraphs_lose_the_innermost_producer(self):
        state = schema(verdict=Annotated[str, lambda old, new: new], out=str)
        teams = {"a": chain(state, legal=VERDICTS["legal"]), "b": chain(state, sales=VERDICTS["sales"])}
        assert trace(fan(state, teams, act=reads("verdict"))).losses == {("merge_lost", "verdict", "legal", "act")}

    def test_a_subgraph_hands_back_a_stale_value_over_a_parallel_write(self):
        state = schema(verdict=Annotated[str, lambda old, new: new], n=int, out=str)
        graph = fan(state, {"legal": VERDICTS["legal"], "team": chain(state, count={"n": 1})}, act=reads("verdict"))
        assert trace(graph, {"verdict": "open"}).losses == {("merge_lost", "verdict", "legal", "act")}

    def test_a_subgraph_doubles_a_sum(self):
        state = schema(cost=Annotated[int, operator.add], out=str)
        graph = chain(state, room={"cost": 90}, extras=chain(state, bar={"cost": 5}), act=reads("cost"))
        assert trace(graph).losses == {("duplicated", "cost", "room", "act")}

    def test_a_subgraph_doubles_the_input(self):
        state = schema(log=Added, out=str)
        graph = chain(state, extras=chain(state, bar={"log": ["water"]}), act=reads("log"))
        assert trace(graph, {"log": ["deposit"]}).losses == {("duplicated", "log", None, "act")}

    def test_leaving_by_command_parent_abandons_the_childs_writes(self):
        state = schema(code=str, out=str)
        child = chain(state, find={"code": "RF-1"}, leave=lambda s: Command(graph=Command.PARENT, goto="act"))
        graph = wire(state, {"agent": child}).add_node("act", reads("code")).compile()
        assert trace(graph).losses == {("dropped", "code", "find", "act")}

    def test_a_second_parent_command_for_the_same_list_is_dropped(self):
        state = schema(log=Added, out=str)
        commands = [Command(graph=Command.PARENT, goto="act", update={"log": [item]}) for item in ("flight", "hotel")]
        graph = wire(state, {"agent": chain(state, book=lambda s: commands)}).add_node("act", reads("log")).compile()
        assert trace(graph).losses == {("dropped", "log", "book", "act")}

    def test_a_parent_command_updates_a_key_that_the_parent_lacks(self):
        command = Command(graph=Command.PARENT, goto="act", update={"code": "RF-1"})
        child = chain(schema("Child", code=str), find=lambda s: command)
        graph = wire(schema(out=str), {"agent": child}).add_node("act", reads("code")).compile()
        assert trace(graph).losses == {("dropped", "code", "find", "act")}


class TestSend:
    def test_a_worker_asks_for_a_key_that_was_not_sent(self):
        graph = fanned_out(
            schema(style=str, done=Added),
            {"style": "British spelling"},
            lambda s: [Send("worker", {"page": page}) for page in (1, 2, 3)],
            lambda s: {"done": [f"{s['page']} {s.get('style')}"]},
        )
        found = trace(graph)
        assert found.losses == {("dropped", "style", "first", "worker")}
        assert len(found.findings) == 1

    def test_workers_write_through_a_last_write_reducer(self):
        graph = fanned_out(
            schema(quote=Annotated[str, lambda old, new: new], out=str),
            {},
            lambda s: [Send("worker", {"firm": firm}) for firm in ("Ash", "Birch", "Cedar")],
            lambda s: {"quote": f"from {s['firm']}"},
            act=reads("quote"),
        )
        found = trace(graph)
        assert found.losses == {("merge_lost", "quote", "worker", "act")}
        assert len(found.findings) == 2

    def test_every_worker_is_sent_the_same_cut(self):
        graph = fanned_out(
            schema(plan=str, done=Added),
            {"plan": TEXT},
            lambda s: [Send("worker", {"plan": s["plan"][:60], "n": n}) for n in (1, 2)],
            lambda s: {"done": [len(s["plan"])]},
        )
        assert trace(graph).losses == {("truncated", "plan", "first", "worker")}


class TestReducers:
    @pytest.mark.parametrize(
        ("reducer", "lost"),
        [
            (lambda old, new: old or new, "sales"),
            (lambda old, new: new or old, "legal"),
            (lambda old, new: new if new is not None else old, "legal"),
            (lambda old, new: str(new), "legal"),
        ],
    )
    def test_one_verdict_of_two_is_kept(self, reducer, lost):
        graph = fan(schema(verdict=Annotated[str, reducer], out=str), VERDICTS, act=reads("verdict"))
        assert trace(graph).losses == {("merge_lost", "verdict", lost, "act")}

    @pytest.mark.parametrize(
        "values", [(3, 9), (9, 3), (False, True), (0.5, 0.25), (["x"], ["y"]), ({"a": 1}, {"b": 2})]
    )
    def test_the_last_write_wins_whatever_its_type(self, values):
        state = schema(v=Annotated[type(values[0]), lambda old, new: new], out=str)
        found = trace(fan(state, {"a": {"v": values[0]}, "b": {"v": values[1]}}, act=reads("v")))
        assert {(kind, key[0], *names) for kind, key, *names in found.losses} == {("merge_lost", "v", "a", "act")}

    def test_a_parallel_none_wipes_a_verdict(self):
        state = schema(verdict=Annotated[str, lambda old, new: new], out=str)
        graph = fan(state, {"legal": VERDICTS["legal"], "sales": {"verdict": None}}, act=reads("verdict"))
        assert trace(graph).losses == {("merge_lost", "verdict", "legal", "act")}

    def test_a_first_wins_reducer_ignores_a_later_correction(self):
        graph = chain(schema(verdict=Annotated[str, lambda a, b: a or b], out=str), **VERDICTS, act=reads("verdict"))
        assert trace(graph).losses == {("merge_lost", "verdict", "sales", "act")}

    @pytest.mark.parametrize("build", [lambda s, w, act: fan(s, w, act=act), lambda s, w, act: chain(s, **w, act=act)])
    @pytest.mark.parametrize(("reducer", "lost"), [(lambda a, b: (a + b)[-2:], "a"), (lambda a, b: (a + b)[:2], "c")])
    def test_a_cap_discards_an_unread_finding(self, build, reducer, lost):
        writers = {name: {"faults": [f"fault found by {name}"]} for name in "abc"}
        graph = build(schema(faults=Annotated[list, reducer], out=str), writers, reads("faults"))
        assert trace(graph).losses == {("merge_lost", "faults", lost, "act")}

    def test_a_union_keeps_one_of_two_entries_with_one_name(self):
        writers = {"a": {"r": {"score": 3, "a": 1}}, "b": {"r": {"score": 8, "b": 1}}}
        graph = fan(schema(r=Annotated[dict, lambda a, b: {**a, **b}], out=str), writers, act=reads("r"))
        assert trace(graph).losses == {("merge_lost", "r.score", "a", "act")}

    def test_a_shallow_merge_in_sequence_loses_an_inner_key(self):
        writers = {"a": {"r": {"user": {"name": "Ines"}}}, "b": {"r": {"user": {"tier": "gold"}}}}
        graph = chain(schema(r=Annotated[dict, operator.or_], out=str), **writers, act=reads("r"))
        assert trace(graph).losses == {("merge_lost", "r.user.name", "a", "act")}

    @pytest.mark.parametrize("build", [lambda s, w, act: fan(s, w, act=act), lambda s, w, act: chain(s, **w, act=act)])
    def test_messages_with_one_id_replace_each_other(self, build):
        writers = {name: {"messages": [AIMessage(f"{name} has an opening", id="reply")]} for name in ("a", "b")}
        graph = build(schema(messages=Annotated[list, add_messages], out=str), writers, reads("messages"))
        assert trace(graph, {"messages": ["Any openings?"]}).losses == {("merge_lost", "messages", "a", "act")}

    @pytest.mark.parametrize(
        ("message", "field"),
        [
            (ToolMessage("1 page", tool_call_id="c", artifact=[TEXT]), "artifact"),
            (AIMessage("See the manual.", additional_kwargs={"source": TEXT}), "additional_kwargs"),
        ],
    )
    def test_a_format_strips_a_field_that_later_code_may_want(self, message, field):
        state = schema(m=Annotated[list, add_messages(format="langchain-openai")], out=str)
        (finding,) = trace(chain(state, search={"m": [message]}, act=reads("m"))).findings
        assert (finding.is_loss, finding.kind, finding.key) == (True, "merge_lost", f"m.{field}")
        assert TEXT in finding.lost
        assert "1 page" not in finding.lost

    def test_a_reducer_inside_optional_is_ignored(self):
        found = trace(chain(schema(log=Added | None, out=str), a={"log": ["x"]}, b={"log": ["y"]}, act=reads("log")))
        assert found.losses == {("overwritten", "log", "a", "act")}
        assert "`operator.add` on `State.log` is ignored" in found.findings[0].fix


def append_and_return(state):
    state["log"].append("bar")
    return state


class TestDuplicates:
    @pytest.mark.parametrize(
        "node",
        [
            lambda s: {"log": s["log"] + ["bar"]},
            lambda s: {"log": ["bar", *s["log"]]},
            lambda s: {**s, "out": "x"},
            lambda s: s,
        ],
    )
    def test_a_node_returns_the_whole_list_to_add(self, node):
        graph = chain(schema(log=Added, out=str), room={"log": ["room"]}, bar=node, act=reads("log"))
        assert trace(graph).losses == {("duplicated", "log", "room", "act")}

    def test_a_node_appends_in_place_and_returns_the_list(self):
        graph = chain(schema(log=Added, out=str), room={"log": ["room"]}, bar=append_and_return, act=reads("log"))
        assert trace(graph).losses == {("duplicated", "log", name, "act") for name in ("room", "bar")}

    def test_a_filtered_copy_is_added_instead_of_replacing(self):
        graph = chain(
            schema(docs=Added, out=str),
            search={"docs": [TEXT, "An advert for loans"]},
            grade=lambda s: {"docs": [doc for doc in s["docs"] if "boiler" in doc]},
            act=reads("docs"),
        )
        assert trace(graph).losses == {("duplicated", "docs", "search", "act")}

    def test_a_text_is_returned_whole_to_add(self):
        state = schema(text=Annotated[str, operator.add], out=str)
        graph = chain(state, a={"text": TEXT}, b=lambda s: {"text": s["text"] + " Done."}, act=reads("text"))
        assert trace(graph).losses == {("duplicated", "text", "a", "act")}

    def test_a_reducer_that_works_in_place_runs_again_for_a_router(self):
        builder = wire(schema(log=Annotated[list, operator.iadd], out=str), {"a": {"log": ["x"]}})
        graph = builder.add_node("act", reads("log")).add_conditional_edges("a", lambda s: "act").compile()
        assert trace(graph).losses == {("duplicated", "log", "a", "act")}


class TestCuts:
    @pytest.mark.parametrize(
        "cut",
        [
            lambda t: t[:43],
            lambda t: t[-70:],
            lambda t: t[:170],
            lambda t: t[:60] + "...",
            lambda t: t[:40] + " ... " + t[-40:],
            lambda t: " ".join(t.split()[:12]),
        ],
    )
    def test_a_text_is_sliced(self, cut):
        graph = chain(schema(t=str, out=str), a={"t": TEXT}, b=lambda s: {"t": cut(s["t"])}, act=reads("t"))
        assert trace(graph).losses == {("truncated", "t", "a", "act")}

    @pytest.mark.parametrize("cut", [lambda x: x[:2], lambda x: x[-2:], lambda x: x[:4]])
    def test_a_list_is_sliced(self, cut):
        faults = ["roof", "damp", "wiring", "drains", "subsidence"]
        graph = chain(schema(x=list, out=str), a={"x": faults}, b=lambda s: {"x": cut(s["x"])}, act=reads("x"))
        assert trace(graph).losses == {("truncated", "x", "a", "act")}

    def test_a_text_inside_a_record_is_sliced(self):
        graph = chain(
            schema(docs=list, out=str),
            a={"docs": [{"id": 1, "body": TEXT}]},
            b=lambda s: {"docs": [doc | {"body": doc["body"][:50]} for doc in s["docs"]]},
            act=reads("docs"),
        )
        assert trace(graph).losses == {("truncated", "docs[0].body", "a", "act")}

    def test_only_a_slice_is_passed_on_under_another_key(self):
        state = schema(t=str, brief=str, out=str)
        graph = chain(state, a={"t": TEXT}, b=lambda s: {"brief": s["t"][:60]}, act=reads("brief"))
        assert trace(graph).losses == {("truncated", "t", "a", "act")}

    def test_the_input_is_sliced(self):
        graph = chain(schema(t=str, out=str), b=lambda s: {"t": s["t"][:60]}, act=reads("t"))
        assert trace(graph, {"t": TEXT}).losses == {("truncated", "t", None, "act")}

    def test_a_slice_inside_a_subgraph_is_reported_once(self):
        state = schema(t=str, out=str)
        graph = chain(state, a={"t": TEXT}, team=chain(state, b=lambda s: {"t": s["t"][:60]}), act=reads("t"))
        assert [(f.kind, f.producer, f.consumer) for f in trace(graph).findings] == [("truncated", "a", "act")]


class TestOverwrites:
    def test_three_writers_lose_two_verdicts(self):
        graph = chain(schema(verdict=str, out=str), **VERDICTS, boss={"verdict": "defer"}, act=reads("verdict"))
        assert trace(graph).losses == {("overwritten", "verdict", name, "act") for name in VERDICTS}

    def test_a_verdict_called_status_is_lost_all_the_same(self):
        graph = chain(schema(status=str, out=str), a={"status": "blocked"}, b={"status": "ok"}, act=reads("status"))
        assert trace(graph).losses == {("overwritten", "status", "a", "act")}

    def test_a_refusal_is_replaced_by_an_approval(self):
        graph = chain(schema(ok=bool, out=str), a={"ok": False}, b={"ok": True}, act=reads("ok"))
        assert trace(graph).losses == {("overwritten", "ok", "a", "act")}

    def test_a_loop_keeps_only_its_last_result(self):
        builder = wire(schema(n=int, rows=list, out=str), {"page": lambda s: {"n": s["n"] + 1, "rows": [s["n"]]}})
        builder.add_node("act", reads("rows")).add_conditional_edges("page", lambda s: "page" if s["n"] < 3 else "act")
        assert trace(builder.compile(), {"n": 0}).losses == {("overwritten", "rows", "page", "act")}

    def test_a_node_replaces_the_callers_conversation(self):
        graph = chain(schema(messages=list, out=str), greet={"messages": [AIMessage("Hi")]}, act=reads("messages"))
        found = trace(graph, {"messages": [HumanMessage("No nuts, please.")]})
        assert found.losses == {("overwritten", "messages", None, "act")}

    def test_a_history_that_was_read_is_replaced_by_a_node_that_ignored_it(self):
        graph = chain(
            schema(messages=list, out=str),
            suggest=lambda s: {"messages": [*s["messages"], AIMessage("Stew.")]},
            log=looks("messages"),
            ask={"messages": [HumanMessage("For six.")]},
            act=reads("messages"),
        )
        found = trace(graph, {"messages": [HumanMessage("No nuts, please.")]})
        assert found.losses == {("overwritten", "messages", "suggest", "act")}

    def test_a_deferred_node_replaces_a_result(self):
        builder = wire(schema(verdict=str, out=str), {"legal": VERDICTS["legal"]})
        builder.add_node("late", returns(VERDICTS["sales"]), defer=True).add_edge(START, "late")
        graph = builder.add_node("act", reads("verdict")).add_edge("late", "act").compile()
        assert trace(graph).losses == {("overwritten", "verdict", "legal", "act")}

    def test_a_runnable_lambda_is_watched(self):
        nodes = {name: RunnableLambda(returns(update)) for name, update in VERDICTS.items()}
        graph = chain(schema(verdict=str, out=str), **nodes, act=RunnableLambda(reads("verdict")))
        assert trace(graph).losses == {("overwritten", "verdict", "legal", "act")}

    def test_a_retried_node_is_judged_by_the_attempt_that_succeeded(self):
        failures = [ConnectionError()]

        def sales(state):
            if failures:
                raise failures.pop()
            return VERDICTS["sales"]

        builder = wire(schema(verdict=str, out=str), {"legal": VERDICTS["legal"]}).add_edge("legal", "sales")
        builder.add_node(sales, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
        found = trace(builder.add_node("act", reads("verdict")).add_edge("sales", "act").compile())
        assert found.losses == {("overwritten", "verdict", "legal", "act")}
        assert [(s.attempt, s.status) for s in found.steps if s.name == "sales"] == [(None, "failed"), (2, "ok")]

    def test_a_cached_write_is_lost_like_a_fresh_one(self):
        builder = StateGraph(schema(verdict=str, out=str))
        builder.add_node("legal", returns(VERDICTS["legal"]), cache_policy=CachePolicy()).add_edge(START, "legal")
        builder.add_sequence([("sales", returns(VERDICTS["sales"])), ("act", reads("verdict"))])
        graph = builder.add_edge("legal", "sales").compile(cache=InMemoryCache())
        graph.invoke({})
        found = trace(graph)
        assert found.losses == {("overwritten", "verdict", "legal", "act")}
        assert found.step("legal").state["cached"]


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize(
    ("key", "lost", "kept"),
    [
        ("verdict", "safe", "unsafe"),
        ("verdict", "do not ship", "ship"),
        ("verdict", "❌", "✅"),
        ("verdict", ["safe"], ["unsafe"]),
        ("status", "failing", "passing"),
    ],
)
def test_a_verdict_is_lost_however_like_the_other_it_looks(parallel, key, lost, kept):
    state = schema(**{key: Annotated[type(lost), lambda old, new: new]}, n=Annotated[int, operator.add], out=str)
    writers = {"a": {key: lost, "n": 1}, "b": {key: kept}}
    graph = fan(state, writers, act=reads(key)) if parallel else chain(state, **writers, act=reads(key))
    assert trace(graph).losses == {("merge_lost" if parallel else "overwritten", key, "a", "act")}


def test_the_callers_question_is_replaced_unread():
    graph = chain(schema(q=str, out=str), rewrite={"q": "timetable"}, act=reads("q"))
    assert trace(graph, {"q": "Is the ferry running today?"}).losses == {("overwritten", "q", None, "act")}


def test_a_reply_takes_the_place_of_the_conversation_that_it_answers():
    reply = lambda s: {"messages": [AIMessage(f"Stew for {len(s['messages'])}")]}  # noqa: E731
    given = {"messages": [HumanMessage("No nuts."), AIMessage("Noted."), HumanMessage("Dinner?")]}
    graph = chain(schema(messages=list, out=str), reply=reply, act=reads("messages"))
    assert trace(graph, given).losses == {("overwritten", "messages", None, "act")}


def test_verdicts_that_models_wrote_are_no_progress_labels_however_many_steps_write_them():
    def judge(name):
        model = ScriptedModel(responses=[AIMessage(f"{name} objects")])
        return lambda s: {"status": model.invoke("Judge it.").content, "by": [name]}

    graph = chain(schema(status=str, by=Added, out=str), **{n: judge(n) for n in "abc"}, act=reads("status"))
    assert trace(graph).losses == {("overwritten", "status", name, "act") for name in "ab"}


def test_a_node_whose_reads_are_unknown_shows_by_its_prompt_that_it_read_the_key():
    act = ChatPromptTemplate([("user", "Act on {verdict}")]) | ScriptedModel(responses=[AIMessage("Done.")])
    graph = chain(schema(verdict=str), **VERDICTS, act=act | (lambda reply: {}))
    (finding,) = trace(graph).findings
    assert (finding.is_loss, finding.consumer, finding.step, finding.lost) == (True, "act", "sales", "reject")


class TestMutation:
    def test_a_node_pops_an_item_that_the_next_one_needs(self):
        peek = lambda s: {"n": len(s["faults"].pop())}  # noqa: E731
        state = schema(faults=list, n=int, out=str)
        graph = chain(state, a={"faults": ["roof", "damp"]}, peek=peek, act=reads("faults"))
        assert trace(graph).losses == {("mutated_in_place", "faults", "a", "act")}

    def test_a_node_cuts_a_shared_record(self):
        def preview(state):
            state["doc"]["body"] = state["doc"]["body"][:50]

        graph = chain(schema(doc=dict, out=str), a={"doc": {"body": TEXT}}, preview=preview, act=reads("doc"))
        assert trace(graph).losses == {("truncated", "doc.body", "a", "act")}

    def test_a_router_appends_to_its_own_copy_of_a_list(self):
        builder = wire(schema(log=Added, out=str), {"a": {"log": ["x"]}}).add_node("act", reads("log"))
        graph = builder.add_conditional_edges("a", lambda s: s["log"].append("routed") or "act").compile()
        assert trace(graph).losses == {("mutated_in_place", "log", "a", "act")}

    def test_a_router_assigns_to_a_model(self):
        builder = wire(Order, {"a": {"verdict": "no"}}).add_node("act", lambda s: {"out": s.plan})
        graph = builder.add_conditional_edges("a", lambda s: setattr(s, "plan", TEXT) or "act").compile()
        assert trace(graph).losses == {("mutated_in_place", "plan", "a", "act")}

    def test_an_assignment_to_the_state_is_lost(self):
        def planner(state):
            state["plan"] = TEXT
            return {"n": 1}

        graph = chain(schema(plan=str, n=int, out=str), planner=planner, act=reads("plan"))
        assert trace(graph, {"plan": "old"}).losses == {("mutated_in_place", "plan", "planner", "act")}

    def test_a_node_empties_a_shared_list(self):
        def peek(state):
            state["faults"].clear()

        graph = chain(schema(faults=list, out=str), a={"faults": ["roof", "damp"]}, peek=peek, act=reads("faults"))
        assert trace(graph).losses == {("mutated_in_place", "faults", "a", "act")}

    def test_a_router_counts_attempts_in_vain(self):
        def route(state):
            state["tries"] = state["tries"] + 1
            return "act"

        builder = wire(schema(tries=int, out=str), {"a": {}}).add_node("act", reads("tries"))
        graph = builder.add_conditional_edges("a", route).compile()
        assert trace(graph, {"tries": 0}).losses == {("mutated_in_place", "tries", "a", "act")}

    def test_a_router_at_the_start_assigns_in_vain(self):
        def route(state):
            state["lane"] = "express"
            return "act"

        builder = StateGraph(schema(lane=str, out=str)).add_node("act", reads("lane"))
        graph = builder.add_conditional_edges(START, route).add_edge("act", END).compile()
        assert trace(graph).losses == {("mutated_in_place", "lane", None, "act")}


class TestThreads:
    def test_each_turn_replaces_a_history_without_a_reducer(self):
        reply = {"reply": lambda s: {"messages": [*s["messages"], AIMessage("Noted.")]}}
        graph = wire(schema(messages=list), reply).compile(InMemorySaver())
        found = trace(lambda: [graph.invoke({"messages": [HumanMessage(t)]}, THREAD) for t in ("No nuts.", "Six.")])
        assert found.losses == {("overwritten", "messages", "reply", "reply")}

    def test_the_caller_sends_the_history_that_the_thread_holds(self):
        graph = wire(MessagesState, {"reply": lambda s: {"messages": [("ai", f"{len(s['messages'])}")]}})
        graph = graph.compile(InMemorySaver())
        turns = [[("user", "No nuts.")], [("user", "No nuts."), ("ai", "1"), ("user", "Six.")]]
        found = trace(lambda: [graph.invoke({"messages": turn}, THREAD) for turn in turns])
        assert found.losses == {("duplicated", "messages", "reply", "reply")}

    @pytest.mark.parametrize(
        ("first", "expected"),
        [
            ({"verdict": "reject"}, ("overwritten", "verdict", "legal", "act")),
            ({"reason": "unsigned"}, ("dropped", "reason", "legal", "act")),
        ],
    )
    def test_a_loss_is_followed_across_a_pause(self, first, expected):
        stages = {"legal": first}, {"ask": lambda s: {"verdict": interrupt("Go?")}}
        act = {"act": lambda s: {"out": f"{s['verdict']} {s.get('reason')}"}}
        graph = wire(schema(verdict=str, out=str), *stages, act).compile(InMemorySaver())
        found = trace(lambda: [graph.invoke(given, THREAD) for given in ({}, Command(resume="accept"))])
        assert found.losses == {expected}


class TestRouters:
    def routed(self, state, **nodes):
        builder = wire(state, *({name: node} for name, node in nodes.items()))
        return builder.add_conditional_edges(list(nodes)[-1], lambda s: END if s.get("risky") else []).compile()

    def test_a_later_router_asks_for_an_undeclared_key(self):
        graph = self.routed(schema(n=int, m=int), screen={"n": 1, "risky": True}, price={"m": 2})
        assert trace(graph).losses == {("dropped", "risky", "screen", "price")}

    def test_a_router_in_a_subgraph_asks_for_a_key_of_the_parent(self):
        child = self.routed(schema("Child", m=int), price={"m": 2})
        graph = chain(schema(risky=bool, m=int), screen={"risky": True}, team=child)
        assert trace(graph).losses == {("dropped", "risky", "screen", "price")}

    def test_a_flag_for_one_pass_of_a_loop_is_no_loss(self):
        builder = wire(schema(n=int), {"poll": lambda s: {"n": s["n"] + 1} | ({} if s["n"] else {"again": True})})
        graph = builder.add_conditional_edges("poll", lambda s: "poll" if s.get("again") else END).compile()
        assert trace(graph, {"n": 0}).losses == set()


def test_a_reducer_that_slices_a_text_is_said_to_cut_it():
    graph = chain(
        schema(plan=Annotated[str, lambda _, new: new[:50]], out=str), plans={"plan": TEXT}, act=reads("plan")
    )
    (finding,) = trace(graph).findings
    assert (finding.kind, finding.is_loss, finding.seen_chars) == ("merge_lost", True, 50)
    assert f"kept only 50 of the {len(TEXT)} characters of plans' `plan`. act got the cut value." in finding.message


def test_nothing_survives_of_a_discarded_write_whatever_words_it_shares_with_the_winner():
    votes = {"legal": {"vote": "We must reject the offer"}, "sales": {"vote": "We must accept the offer"}}
    graph = fan(schema(vote=Annotated[str, lambda _, new: new], out=str), votes, act=reads("vote"))
    edges = trace(graph).analyses[0].ledger.edges
    assert {edge.value.producer: edge.share for edge in edges if edge.consumer == "act"} == {"legal": 0, "sales": 1}


def test_the_items_that_a_capped_list_keeps_have_survived():
    capped = Annotated[list, lambda old, new: (old + new)[:2]]
    found = {"hits": ["a cracked beam", "a loose slate", "a damp cellar", "a rotten sill"]}
    edges = trace(chain(schema(hits=capped, out=str), survey=found, act=reads("hits"))).analyses[0].ledger.edges
    (edge,) = [edge for edge in edges if edge.consumer == "act"]
    assert 0.4 < edge.share < 0.6


@pytest.mark.parametrize(
    ("second", "losses"),
    [
        (HumanMessage("What would it cost to insure the van?", id="u"), {("merge_lost", "messages", None, "bot")}),
        (HumanMessage("What would it cost to insure the van?", id="v"), set()),
        (HumanMessage("Plan the move of our bakery before the autumn fair.", id="u"), set()),
    ],
    ids=["same id", "new id", "edit"],
)
def test_a_new_question_under_an_old_id_replaces_the_one_that_was_answered(second, losses):
    builder = StateGraph(MessagesState).add_edge(START, "bot")
    builder.add_node("bot", lambda s: {"messages": [AIMessage(f"Reply to {len(s['messages'])} messages")]})
    graph = builder.compile(checkpointer=InMemorySaver())
    first = HumanMessage("Plan the move of our bakery before the spring fair.", id="u")
    assert trace(lambda: [graph.invoke({"messages": [each]}, THREAD) for each in (first, second)]).losses == losses
