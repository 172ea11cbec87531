"""Real graphs that look like faulty ones and lose nothing. None may report a loss."""

import json
import operator
from collections import Counter
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage, trim_messages
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.channels import EphemeralValue, Topic
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES, add_messages
from langgraph.managed import RemainingSteps
from langgraph.prebuilt import ToolNode, create_react_agent, tools_condition
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

from tests.analysis.ledger.state.graphs import Added, Order, Ticket, deep_merge, fanned_out
from tests.integrations.langgraph.programs import (
    TEXT,
    THREAD,
    ScriptedModel,
    chain,
    fan,
    looks,
    reads,
    schema,
    tool_script,
    trace,
    wire,
)

Messages = Annotated[list, add_messages]
Last = Annotated[str, lambda old, new: new]
CHAT = [SystemMessage("Be brief."), *(kind(f"Turn {n}") for n, kind in enumerate([HumanMessage, AIMessage] * 3))]


def silent(program, input=None):
    found = trace(program, input)
    assert len(found.steps) > 1
    assert [finding.message for finding in found.findings if finding.is_loss] == []
    return found


def looping(state, name, node, again, **after):
    builder = wire(state, {name: node})
    for other, action in after.items():
        builder.add_node(other, action)
    return builder.add_conditional_edges(name, lambda s: name if again(s) else next(iter(after), END)).compile()


def by_url(old, new):
    return list({doc["url"]: doc for doc in old + new}.values())


def worst(old, new):
    order = {"": 0, "low": 1, "high": 2}
    return new if order[new] > order[old] else old


@pytest.mark.parametrize("build", [lambda s, w, act: fan(s, w, act=act), lambda s, w, act: chain(s, **w, act=act)])
@pytest.mark.parametrize(
    ("kind", "reducer", "values"),
    [
        (int, lambda a, b: max(a, b), [3, 9, 5]),
        (int, lambda a, b: a if a > b else b, [3, 9, 5]),
        (int, operator.add, [0, 4, 0]),
        (int, operator.add, [5, -5, 5]),
        (float, lambda a, b: (a + b) / 2, [4.0, 2.0, 2.0]),
        (bool, operator.or_, [False, True, False]),
        (bool, lambda a, b: a or b, [False, True, False]),
        (bool, lambda a, b: a and b, [True, False, True]),
        (str, worst, ["low", "high", "low"]),
        (str, lambda a, b: "veto" if "veto" in (a, b) else b, ["fine", "veto", "fine"]),
        (str, lambda a, b: max(a, b, key=len), ["short", TEXT, "brief"]),
        (str, lambda a, b: b, ["ship", "ship", "ship"]),
        (str, lambda a, b: b or a, ["", "found", None]),
        (str, operator.add, ["One. ", "Two. ", "One. "]),
        (str, lambda a, b: f"{a}\n{b}".strip(), ["One", "Two", "Three"]),
        (set, operator.or_, [{"a", "b"}, {"b"}, {"c"}]),
        (list, operator.add, [["approve"], ["approve"], []]),
        (list, lambda a, b: [*a, b], ["x", "y", "x"]),
        (list, lambda a, b: list(dict.fromkeys(a + b)), [["x", "y"], ["y", "z"], ["x"]]),
        (list, lambda a, b: sorted({t.lower() for t in a + b}), [["Gas"], ["gas", "Water"], ["GAS"]]),
        (list, lambda a, b: sorted(a + b)[-2:], [[1], [5], [9]]),
        (list, lambda a, b: a + [{"text": t} for t in b], [["x"], ["y"], ["z"]]),
        (list, by_url, [[{"url": "a", "score": 1}], [{"url": "a", "score": 2}], [{"url": "b", "score": 2}]]),
        (list, lambda a, b: add_messages(a, b)[-2:], [[AIMessage("One")], [AIMessage("Two")], [AIMessage("Three")]]),
        (list, add_messages, ["plain", ("ai", "pair"), {"role": "user", "content": "dict"}]),
        (dict, operator.or_, [{"a": 1}, {"b": 2}, {"a": 1, "c": 3}]),
        (dict, deep_merge, [{"w": {"heron": 4}}, {"w": {"frog": 1}}, {"d": {"hare": 2}}]),
        (dict, lambda a, b: dict(Counter(a) + Counter(b)), [{"x": 1}, {"x": 1, "y": 2}, {"y": 2}]),
        (dict, lambda a, b: max(a, b, key=lambda d: d.get("s", 0)), [{"s": 1, "t": "a"}, {"s": 3, "t": "b"}, {"s": 2}]),
    ],
)
def test_a_reducer_that_computes_or_chooses_on_merit(build, kind, reducer, values):
    writers = {name: {"v": value} for name, value in zip("abc", values, strict=True)}
    silent(build(schema(v=Annotated[kind, reducer], out=str), writers, reads("v")))


class TestReplacedOnPurpose:
    @pytest.mark.parametrize("key", ["status", "current_step", "marker"])
    def test_progress_is_reported_beside_the_work(self, key):
        nodes = {name: {key: f"{name} done", name: TEXT} for name in ("fetch", "parse", "file")}
        silent(chain(schema(**{key: str}, fetch=str, parse=str, file=str), **{f"{n}_": v for n, v in nodes.items()}))

    def test_the_last_status_is_read(self):
        nodes = {name: {"status": f"{name} the archive", "n": n} for n, name in enumerate(["load", "parse", "file"])}
        assert silent(chain(schema(status=str, n=int, out=str), **nodes, act=reads("status"))).findings == []

    def test_parallel_nodes_report_their_progress(self):
        writers = {name: {"last_node": name, "log": [name]} for name in "abc"}
        silent(fan(schema(last_node=Last, log=Added, out=str), writers, act=reads("last_node")))

    def test_defaults_in_the_input(self):
        given = {"answer": "No answer has been written", "score": -1, "tags": ["none"], "meta": {"by": "nobody"}}
        written = {"answer": TEXT, "score": 4, "tags": ["gas"], "meta": {"by": "Ines"}}
        state = schema(answer=str, score=int, tags=list, meta=dict, out=str)
        silent(chain(state, write=written, act=lambda s: {"out": str([s[key] for key in given])}), given)

    def test_a_first_node_sets_defaults(self):
        state = schema(answer=str, done=bool, tries=int, out=str)
        init, work = {"answer": "pending", "done": False, "tries": 0}, {"answer": "42", "done": True, "tries": 1}
        silent(chain(state, init=init, work=work, act=lambda s: {"out": f"{s['answer']}{s['done']}{s['tries']}"}))

    def test_the_latest_value_is_kept_beside_its_history(self):
        nodes = {name: {"quote": f"from {name}", "quotes": [f"from {name}"]} for name in "ab"}
        silent(chain(schema(quote=str, quotes=Added, out=str), **nodes, act=reads("quote")))

    def test_a_scratch_key_is_used_twice(self):
        silent(chain(schema(q=str, out=str), a={"q": "boilers"}, x=looks("q"), b={"q": "valves"}, y=reads("q")))

    def test_a_value_is_cleared_after_use(self):
        silent(chain(schema(q=str, out=str), a={"q": TEXT}, x=looks("q"), b={"q": None}, y=reads("q")))

    def test_a_supervisor_routes_by_a_key_that_only_its_router_reads(self):
        builder = wire(schema(go=str, log=Added), {"boss": lambda s: {"go": ["a", "b", END][len(s["log"])]}})
        for name in "ab":
            builder.add_node(name, lambda s: {"log": ["done"]}).add_edge(name, "boss")
        assert silent(builder.add_conditional_edges("boss", lambda s: s["go"]).compile()).findings == []

    def test_a_router_uses_an_undeclared_key(self):
        builder = wire(schema(out=str), {"sort": {"lane": "act"}}).add_node("act", lambda s: {"out": "ok"})
        assert silent(builder.add_conditional_edges("sort", lambda s: s["lane"]).compile()).findings == []

    def test_a_router_rejects_a_draft_and_another_node_starts_again(self):
        builder = wire(schema(d=str), {"cheap": {"d": "too short"}}).add_node("dear", lambda s: {"d": TEXT})
        silent(builder.add_conditional_edges("cheap", lambda s: END if len(s["d"]) > 20 else "dear").compile())

    def test_a_poll_keeps_its_latest_reading(self):
        def poll(s):
            return {"n": s["n"] + 1, "job_state": f"at {s['n']}", "percent": s["n"] * 10 + 5}

        state = schema(n=int, job_state=str, percent=int, out=str)
        act = lambda s: {"out": f"{s['job_state']} {s['percent']}"}  # noqa: E731
        silent(looping(state, "poll", poll, lambda s: s["n"] < 3, act=act), {"n": 0})

    def test_a_window_of_recent_events_slides(self):
        state = schema(n=int, events=Annotated[list, lambda a, b: (a + b)[-2:]], out=str)
        tick = lambda s: {"n": s["n"] + 1, "events": [f"event {s['n']}"]}  # noqa: E731
        silent(looping(state, "tick", tick, lambda s: s["n"] < 5, act=reads("events")), {"n": 0})

    def test_none_resets_a_list(self):
        state = schema(x=Annotated[list, lambda a, b: [] if b is None else a + b], out=str)
        silent(chain(state, a={"x": [TEXT]}, b={"x": None}, c={"x": ["anew"]}, act=reads("x")))

    @pytest.mark.parametrize(
        ("reducer", "command"),
        [
            (lambda old, new: [] if new == "reset" else old + new, "reset"),
            (lambda old, new: [] if new == ["消去"] else old + new, ["消去"]),
            (lambda old, new: new["value"] if isinstance(new, dict) else old + new, {"do": "set", "value": ["anew"]}),
            (lambda old, new: old[1:] if isinstance(new, dict) else old + new, {"remove": 0}),
        ],
    )
    def test_a_reducer_obeys_a_command(self, reducer, command):
        nodes = {"a": {"x": [TEXT, "A second finding"]}, "b": {"x": command}}
        found = silent(chain(schema(x=Annotated[list, reducer], out=str), **nodes, act=reads("x")))
        assert not {"merge_lost", "overwritten"} & {finding.kind for finding in found.findings}

    def test_a_step_asks_its_model_again(self):
        model = ScriptedModel(responses=[AIMessage(TEXT), AIMessage("Call an engineer, and do nothing yourself.")])

        def draft(state):
            return {"d": model.invoke("Advise on a boiler.").content, "n": state["n"] + 1}

        graph = looping(schema(d=str, n=int, out=str), "draft", draft, lambda s: s["n"] < 2, act=reads("d"))
        assert silent(graph, {"n": 0}).findings == []

    def test_the_frameworks_own_counter_is_no_write(self):
        hand_over = lambda s: Command(graph=Command.PARENT, goto="act", update={**s})  # noqa: E731
        child = chain(schema("Child", out=str, remaining_steps=RemainingSteps), hand_over=hand_over)
        graph = wire(schema(out=str), {"team": child}).add_node("act", reads("remaining_steps")).compile()
        assert silent(graph, {"out": ""}).findings == []

    def test_settings_are_overridden_entry_by_entry(self):
        nodes = {"defaults": {"s": {"tone": "dry", "length": 3}}, "user": {"s": {"tone": "warm"}}}
        silent(chain(schema(s=Annotated[dict, operator.or_], out=str), **nodes, act=reads("s")))

    def test_an_overwrite_goes_around_the_reducer(self):
        overwrite = getattr(pytest.importorskip("langgraph.types"), "Overwrite", None) or pytest.skip("LangGraph 1")
        silent(chain(schema(x=Added, out=str), a={"x": [TEXT]}, b={"x": overwrite(["anew"])}, act=reads("x")))


@pytest.mark.parametrize(
    "revise",
    [
        lambda s: {**s, "d": "new"},
        lambda s: {"d": str(len(dict(s)))},
        lambda s: {"d": str(len(json.dumps(s)))},
        lambda s: {"d": "{d}".format(**s)[::-1]},
        lambda s: {"d": str(len(f"{s}"))},
        lambda s: {"d": s.copy()["d"].upper()},
        lambda s: {"d": str(len(Order.model_validate(s).plan))},
        ChatPromptTemplate([("user", "{d}")]) | (lambda prompt: {"d": "new"}),
    ],
)
def test_reads_that_cannot_be_seen_make_a_note(revise):
    found = silent(chain(schema(d=str, out=str), write={"d": TEXT}, revise=revise, act=reads("d")))
    assert found.step("revise").reads is None
    assert found.notes == {("overwritten", "d", "write", "act")}


@pytest.mark.parametrize("state", [Order, Ticket])
@pytest.mark.parametrize(
    "revise", [lambda s: s.plan.upper(), lambda s: str(len(repr(s))), lambda s: vars(s)["out"] + "x"]
)
def test_an_object_state_is_read_then_revised(state, revise):
    silent(chain(state, write={"plan": TEXT}, revise=lambda s: {"plan": revise(s)}, act=lambda s: {"out": s.plan}))


def test_a_model_is_read_through_its_method_and_its_dump():
    class Draft(BaseModel):
        text: str = ""

        def words(self):
            return len(self.text.split())

    nodes = {"count": lambda s: {"text": f"{s.words()} words"}, "dump": lambda s: {"text": s.model_dump_json()[::-1]}}
    found = silent(chain(Draft, write={"text": TEXT}, **nodes))
    assert (found.step("count").reads, found.step("dump").reads) == (("text",), None)


class TestShorterOnPurpose:
    @pytest.mark.parametrize(
        ("text", "edit"),
        [
            (TEXT, lambda t: "Drain, fix the washer, refill."),
            (f"  {TEXT}\n", str.strip),
            (f"DRAFT: {TEXT}", lambda t: t.removeprefix("DRAFT: ")),
            (f"{TEXT}\n\nSent from my phone, so excuse the typos", lambda t: t.split("\n\n")[0]),
            (f"```text\n{TEXT}\n```", lambda t: t.split("\n")[1]),
            (f"<think>{TEXT}</think>Call an engineer first.", lambda t: t.split("</think>")[1]),
            (TEXT, lambda t: t.replace("perished ", "")),
            ("approved with changes", lambda t: t.split()[0]),
        ],
    )
    def test_a_text_is_edited(self, text, edit):
        silent(chain(schema(t=str, out=str), a={"t": text}, b=lambda s: {"t": edit(s["t"])}, act=reads("t")))

    def test_a_text_is_split_between_two_keys(self):
        split = lambda s: {"t": s["t"][:70], "rest": s["t"][70:]}  # noqa: E731
        silent(chain(schema(t=str, rest=str, out=str), a={"t": TEXT}, b=split, x=looks("t"), y=reads("rest")))

    def test_a_text_is_consumed_piece_by_piece(self):
        eat = lambda s: {"t": s["t"][50:], "n": [len(s["t"][:50])]}  # noqa: E731
        silent(looping(schema(t=str, n=Added), "eat", eat, lambda s: s["t"]), {"t": TEXT})

    @pytest.mark.parametrize("batch", [1, 2])
    @pytest.mark.parametrize("length", [2, 3, 4, 7])
    def test_a_queue_is_worked_through(self, batch, length):
        work = lambda s: {"todo": s["todo"][batch:], "n": [len(s["todo"][:batch])]}  # noqa: E731
        todo = [f"job {n}" for n in range(length)]
        silent(looping(schema(todo=list, n=Added), "work", work, lambda s: s["todo"]), {"todo": todo})

    @pytest.mark.parametrize(
        "choose",
        [lambda x: [n for n in x if n > 6], lambda x: sorted(x, reverse=True)[:2], lambda x: [n for n in x if n % 2]],
    )
    def test_a_list_is_filtered_or_ranked(self, choose):
        graph = chain(schema(x=list, out=str), a={"x": [9, 2, 8, 3]}, b=lambda s: {"x": choose(s["x"])}, c=reads("x"))
        silent(graph)

    @pytest.mark.parametrize(
        "trim",
        [
            lambda m: m[-2:],
            lambda m: [m[0], *m[-2:]],
            lambda m: trim_messages(m, max_tokens=3, token_counter=len),
            lambda m: [SystemMessage(f"Summary of {len(m)} messages")],
            lambda m: [],
        ],
    )
    def test_a_history_is_trimmed_or_summarised(self, trim):
        graph = chain(schema(m=list, out=str), trim=lambda s: {"m": trim(s["m"])}, act=reads("m"))
        silent(graph, {"m": CHAT})

    @pytest.mark.parametrize(
        "trim",
        [
            lambda m: [RemoveMessage(id=old.id) for old in m[:-2]],
            lambda m: [RemoveMessage(id=REMOVE_ALL_MESSAGES), SystemMessage("Summary"), m[-1]],
            lambda m: [*m, AIMessage("Turn 1")],
        ],
    )
    def test_messages_are_removed_or_returned_by_id(self, trim):
        silent(chain(schema(m=Messages, out=str), trim=lambda s: {"m": trim(s["m"])}, act=reads("m")), {"m": CHAT})


class TestNarrowOnPurpose:
    def test_a_subgraph_keeps_its_scratch_and_needs_no_plan(self):
        child = chain(schema("Child", job=str, tmp=str, out=str), a={"tmp": TEXT}, b=reads("tmp"))
        graph = chain(schema(job=str, plan=str, out=str), p={"plan": TEXT}, team=child, act=reads("plan"))
        assert silent(graph, {"job": "boiler"}).findings == []

    def test_a_subgraph_has_its_own_key_of_the_same_name(self):
        child = chain(schema("Child", tries=int), count=lambda s: {"tries": s.get("tries", 0) + 1})
        call = lambda s: {"n": child.invoke({})["tries"]}  # noqa: E731
        silent(chain(schema(tries=int, n=int, out=str), a={"tries": 5}, call=call, act=reads("tries")))

    def test_keys_are_renamed_on_the_way_in_and_out(self):
        child = chain(schema("Child", text=str, result=str), shout=lambda s: {"result": s["text"].upper()})
        call = lambda s: {"loud": child.invoke({"text": s["plan"]})["result"]}  # noqa: E731
        found = silent(chain(schema(plan=str, loud=str, out=str), p={"plan": TEXT}, call=call, act=reads("loud")))
        flow = {(h.writes[0].producer, h.consumer) for h in found.analyses[0].handoffs}
        assert flow >= {("p", "shout"), ("shout", "act")}

    def test_a_subgraph_revises_a_shared_key(self):
        state = schema(d=str, out=str)
        child = chain(state, a=lambda s: {"d": s["d"].upper()}, b=lambda s: {"d": s["d"][::-1]})
        assert silent(chain(state, write={"d": TEXT}, team=child, act=reads("d"))).findings == []

    def test_a_subgraph_shares_messages_by_id(self):
        child = chain(MessagesState, inner=lambda s: {"messages": [AIMessage(f"{len(s['messages'])} so far")]})
        graph = chain(MessagesState, a={"messages": [AIMessage("Hello")]}, x=child, y=child)
        assert silent(graph, {"messages": [("user", "Hi")]}).findings == []

    def test_a_subgraph_is_not_given_the_list_that_it_adds_to(self):
        state = schema(job=str, log=Added, out=str)
        child = wire(state, {"bar": {"log": ["tick"]}}, input_schema=schema("In", job=str)).compile()
        silent(chain(state, x=child, y=child, act=reads("log")), {"job": "a"})

    def test_a_subgraph_hands_over_by_command(self):
        state = schema(code=str, out=str)
        child = chain(state, find=lambda s: Command(graph=Command.PARENT, goto="act", update={"code": "RF-1"}))
        found = silent(wire(state, {"agent": child}).add_node("act", reads("code")).compile())
        assert {step.status for step in found.steps} == {"ok"}
        assert [(h.writes[0].producer, h.consumer) for h in found.analyses[0].handoffs] == [("find", "act")]

    def test_a_subgraph_is_called_once_for_each_chunk(self):
        child = chain(schema("Child", t=str, n=int), count=lambda s: {"n": len(s["t"])})
        call = lambda s: {"n": sum(child.invoke({"t": s["t"][i : i + 50]})["n"] for i in range(0, 200, 50))}  # noqa: E731
        silent(chain(schema(t=str, n=int), a={"t": TEXT}, call=call))

    def test_chunks_are_sent_to_workers(self):
        send = lambda s: [Send("worker", {"t": s["t"][i : i + 50]}) for i in range(0, 200, 50)]  # noqa: E731
        worker = lambda s: {"n": [len(s["t"])]}  # noqa: E731
        silent(fanned_out(schema(t=str, n=Added, out=str), {"t": TEXT}, send, worker, act=reads("n")))

    def test_the_whole_state_is_sent_with_each_item(self):
        send = lambda s: [Send("worker", {**s, "page": page}) for page in (1, 2)]  # noqa: E731
        worker = lambda s: {"n": [len(s["t"]) * s["page"]]}  # noqa: E731
        assert silent(fanned_out(schema(t=str, n=Added), {"t": TEXT}, send, worker)).findings == []

    def test_an_optional_key_was_never_written(self):
        graph = chain(schema(n=int, hint=str, out=str), a={"n": 1, "debug": "3 ms"}, act=reads("hint"))
        assert silent(graph, {"request_id": "r-1"}).notes == {
            ("dropped", "debug", "a", None),
            ("dropped", "request_id", None, None),
        }

    def test_an_output_schema_hides_working_keys_from_the_caller(self):
        stages = {"a": {"tmp": TEXT}}, {"b": reads("tmp")}
        graph = wire(schema(tmp=str, out=str), *stages, output_schema=schema("Out", out=str)).compile()
        assert silent(graph).findings == []

    def test_special_channels_and_managed_values(self):
        state = schema(
            e=Annotated[str, EphemeralValue], t=Annotated[list, Topic(str)], remaining_steps=RemainingSteps, out=str
        )
        graph = chain(state, a={"e": "x", "t": "y"}, b=lambda s: {"e": str({**s})}, c=looks("e"), d=reads("t"))
        assert silent(graph).findings == []


def test_a_key_that_is_kept_from_a_node_with_unknown_reads_is_a_note():
    child = chain(schema("Child", out=str), act=lambda s: {"out": json.dumps(s)})
    found = silent(chain(schema(plan=str, out=str), planner={"plan": TEXT}, team=child), {"out": ""})
    assert found.notes == {("dropped", "plan", "planner", "act")}


def test_a_model_summarises_the_conversation():
    model = ScriptedModel(responses=[AIMessage("They asked for stew.")])
    summarise = lambda s: {"m": [model.invoke([*s["m"], HumanMessage("Sum this up.")])]}  # noqa: E731
    silent(chain(schema(m=list, out=str), summarise=summarise, act=reads("m")), {"m": CHAT[:-1]})


class TestInPlace:
    @pytest.mark.parametrize("given", [{"log": ["x"]}, {}])
    def test_a_routers_append_reaches_a_shared_list(self, given):
        builder = wire(schema(log=list, out=str), {"a": {} if given else {"log": ["x"]}}).add_node("act", reads("log"))
        graph = builder.add_conditional_edges("a", lambda s: s["log"].append("routed") or "act").compile()
        found = silent(graph, given)
        assert (found.findings, found.step("act").input) == ([], {"log": ["x", "routed"]})

    def test_a_queue_is_worked_through_in_place(self):
        work = lambda s: {"n": [len(s["todo"].pop())]}  # noqa: E731
        silent(looping(schema(todo=list, n=Added), "work", work, lambda s: s["todo"]), {"todo": ["a1", "b2", "c3"]})

    def test_a_node_changes_the_state_and_returns_it(self):
        def add(state):
            state["log"].append(len(state["log"]))
            state["n"] = len(state["log"])
            return state

        assert silent(chain(schema(log=list, n=int), a=add, b=add, c=add), {"log": []}).losses == set()

    def test_an_append_leaks_through_a_shared_list(self):
        graph = chain(schema(log=list, out=str), a=lambda s: s["log"].append("x"), act=reads("log"))
        assert silent(graph, {"log": []}).notes == {("mutated_in_place", "log", "a", None)}

    def test_a_node_keeps_scratch_in_its_own_copy(self):
        def work(state):
            state["tmp"] = 2
            return {"n": state["tmp"]}

        silent(chain(schema(n=int, out=str), a=work, b=work, act=lambda s: {"out": str(s["n"])}))

    def test_equal_items_are_added_by_a_node_that_counts_them(self):
        graph = looping(
            schema(log=Added), "tick", lambda s: {"log": ["tick"] * bool(s["log"] or 1)}, lambda s: len(s["log"]) < 4
        )
        silent(graph)


@tool
def tide(port: str) -> str:
    """High water at a port."""
    return f"{port}: 14:05"


@pytest.mark.filterwarnings("ignore:create_react_agent")
class TestAgents:
    def test_the_prebuilt_agent_calls_tools_in_parallel(self):
        agent = create_react_agent(tool_script(("tide", {"port": "Dover"}), ("tide", {"port": "Calais"})), [tide])
        found = silent(agent, {"messages": [("user", "When do we sail?")]})
        assert found.result["messages"][-1].content == "Sail at two."
        assert found.findings == []
        trace_ = found.analyses[0].trace
        assert [trace_.step_of(call).name for call in trace_.calls] == ["agent", "agent"]

    def test_a_format_that_keeps_all_of_a_conversation(self):
        state = schema(messages=Annotated[list, add_messages(format="langchain-openai")])
        model = tool_script(("tide", {"port": "Dover, by the eastern docks"}))
        call = lambda s: {"messages": [model.invoke(s["messages"])]}  # noqa: E731
        graph = chain(state, ask=call, tools=ToolNode([tide]), answer=call)
        given = [{"role": "user", "content": [{"type": "text", "text": "When do we sail from Dover today?"}]}]
        assert silent(graph, {"messages": given}).findings == []

    def test_a_tool_updates_the_state_through_a_tool_node(self):
        @tool
        def book(call: Annotated[str, InjectedToolCallId]):
            """Book a berth."""
            return Command(update={"berth": "12", "messages": [ToolMessage("Booked", tool_call_id=call)]})

        model = tool_script(("book", {}), ("tide", {"port": "Dover"}))
        builder = StateGraph(schema(messages=Messages, berth=str)).add_node("tools", ToolNode([book, tide]))
        builder.add_node("model", lambda s: {"messages": [model.invoke(s["messages"])]}).add_edge(START, "model")
        graph = builder.add_conditional_edges("model", tools_condition).add_edge("tools", "model").compile()
        found = silent(graph, {"messages": [("user", "Book it.")]})
        assert (found.result["berth"], found.findings) == ("12", [])

    def test_a_graph_that_a_tool_runs_is_owed_nothing_of_the_state(self):
        helper = chain(schema("Helper", style=str, out=str), act=reads("style"))

        @tool
        def consult():
            """Ask the harbour master."""
            return helper.invoke({})["out"]

        model = tool_script(("consult", {}))
        call = lambda s: {"messages": [model.invoke(s["messages"])]}  # noqa: E731
        graph = chain(schema(messages=Messages, style=str), model=call, tools=ToolNode([consult]))
        assert silent(graph, {"messages": [("user", "Ask.")], "style": "formal"}).step("act")

    def test_a_thread_goes_on_for_several_turns(self):
        state = schema(messages=Messages, question=str, answer=str)
        reply = {
            "reply": lambda s: {"messages": [("ai", "Yes.")], "answer": f"{TEXT} {len(s['messages'])} {s['question']}"}
        }
        graph = wire(state, reply).compile(InMemorySaver())
        turns = [{"messages": [("user", "Again?")], "question": f"{n}?"} for n in range(3)]
        assert silent(lambda: [graph.invoke(turn, THREAD) for turn in turns]).findings == []

    @pytest.mark.parametrize(
        "resume",
        [
            lambda graph: graph.invoke(Command(resume="Call an engineer."), THREAD),
            lambda graph: graph.invoke(Command(resume="ok", update={"d": "Edited."}), THREAD),
            lambda graph: (graph.update_state(THREAD, {"d": "Edited."}), graph.invoke(Command(resume="ok"), THREAD)),
        ],
    )
    def test_a_person_revises_a_draft_during_a_pause(self, resume):
        stages = {"write": {"d": TEXT}}, {"review": lambda s: {"d": interrupt(s["d"])}}, {"act": reads("d")}
        graph = wire(schema(d=str, out=str), *stages).compile(InMemorySaver())
        silent(lambda: (graph.invoke({}, THREAD), resume(graph)))
