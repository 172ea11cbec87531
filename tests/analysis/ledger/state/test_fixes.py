"""Each fix that is printed for a fault in shared state is applied, and the finding goes."""

import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.graph import END
from langgraph.graph.message import add_messages
from langgraph.managed import RemainingSteps
from langgraph.prebuilt import create_react_agent
from langgraph.types import Command, Send

from tests.analysis.ledger.state.graphs import Added, deep_merge, fanned_out
from tests.integrations.langgraph.programs import TEXT, ScriptedModel, chain, fan, reads, schema, trace, wire

VERDICTS = {"legal": {"ok": False, "why": "The licence forbids it"}, "sales": {"ok": True, "why": "It will sell well"}}
CASES = []


def fix(advice):
    """The function builds the faulty graph, and with `fixed` the graph as the advice would have it."""
    return lambda build: CASES.append(pytest.param(build, advice, id=build.__name__))


def state(**fields):
    return schema(**fields, out=str)


def gathering(fixed, build, kind, values=VERDICTS):
    writers = {name: {"v": [value] if fixed else value} for name, value in values.items()}
    return build(state(v=Added if fixed else kind), writers, act=reads("v"))


def in_turn(state, writers, act):
    return chain(state, **writers, act=act)


def routed(builder, after, router):
    return builder.add_conditional_edges(after, router).compile()


GATHER = "as `Annotated[list, operator.add]`, write a list of one"
fix(GATHER)(lambda fixed: gathering(fixed, in_turn, dict))
fix(GATHER)(lambda fixed: gathering(fixed, fan, Annotated[dict, lambda old, new: new]))
fix(GATHER)(lambda fixed: gathering(fixed, fan, Annotated[str, operator.add], {"a": "hold", "b": "ship"}))
fix(GATHER)(lambda fixed: gathering(fixed, fan, dict))


@fix("give each writer a key of its own")
def a_key_each(fixed):
    writers = {name: {name + "_v" if fixed else "v": value} for name, value in VERDICTS.items()}
    act = lambda s: {"out": str([s.get(key) for key in ("v", "legal_v", "sales_v")])}  # noqa: E731
    return chain(state(v=dict, legal_v=dict, sales_v=dict), **writers, act=act)


@fix("as `Annotated[list, operator.add]`.")
def a_list_without_a_reducer(fixed):
    return chain(state(v=Added if fixed else list), a={"v": ["roof"]}, b={"v": ["damp"]}, act=reads("v"))


@fix("as `Annotated[list, operator.add]`.")
def a_list_whose_last_write_wins(fixed):
    kind = Added if fixed else Annotated[list, lambda old, new: new]
    return fan(state(v=kind), {"a": {"v": ["roof"]}, "b": {"v": ["damp"]}}, act=reads("v"))


@fix("as `Annotated[list, add_messages]`")
def a_history_without_a_reducer(fixed):
    turns = {"a": {"m": [HumanMessage("No nuts.")]}, "b": {"m": [AIMessage("Stew.")]}}
    return chain(state(m=Annotated[list, add_messages] if fixed else list), **turns, act=reads("m"))


@fix("and `Annotated` the outermost type")
def an_ignored_reducer(fixed):
    return chain(state(v=Added if fixed else Added | None), a={"v": ["x"]}, b={"v": ["y"]}, act=reads("v"))


@fix("Give each item an id of its own")
def messages_with_one_id(fixed):
    writers = {name: {"m": [AIMessage(f"{name} is free", id=name if fixed else "reply")]} for name in "ab"}
    return fan(state(m=Annotated[list, add_messages]), writers, act=reads("m"))


@fix("without a `format`")
def a_format_that_strips_a_field(fixed):
    kind = Annotated[list, add_messages if fixed else add_messages(format="langchain-openai")]
    found = {"m": [ToolMessage("1 page", tool_call_id="c", artifact={"page": TEXT})]}
    return chain(state(m=kind), search=found, cite=lambda s: {"out": str(s["m"][-1].artifact)})


@fix("a reducer that merges nested dicts too")
def a_shallow_merge(fixed):
    writers = {"a": {"r": {"user": {"name": "Ines"}}}, "b": {"r": {"user": {"tier": "gold"}}}}
    return fan(state(r=Annotated[dict, deep_merge if fixed else operator.or_]), writers, act=reads("r"))


@fix("use an entry of its own in `r`")
def one_entry_for_two(fixed):
    writers = {name: {"r": {name: 1, f"{name} says" if fixed else "says": name * 3}} for name in "ab"}
    return fan(state(r=Annotated[dict, operator.or_]), writers, act=reads("r"))


@fix("Raise or remove the limit in the reducer")
def a_capped_list(fixed):
    limit, writers = 9 if fixed else 2, {name: {"v": [f"fault found by {name}"]} for name in "abc"}
    return fan(state(v=Annotated[list, lambda old, new: (old + new)[:limit]]), writers, act=reads("v"))


@fix("Raise or remove the limit in the reducer")
def a_capped_text(fixed):
    limit = None if fixed else 50
    return chain(state(v=Annotated[str, lambda old, new: new[:limit]]), a={"v": TEXT}, act=reads("v"))


@fix("reconcile every item")
def a_list_of_which_one_is_used(fixed):
    writers = {name: {"v": [f"{name} has looked at the boiler"]} for name in "ab"}
    return fan(state(v=Added), writers, act=lambda s: {"out": " ".join(s["v"]) if fixed else s["v"][0]})


@fix("give only what is new")
def a_list_returned_whole(fixed):
    return chain(state(v=Added), a={"v": ["room"]}, b=lambda s: {"v": ([] if fixed else s["v"]) + ["bar"]})


@fix("an input schema without `v`")
def a_subgraph_hands_back_a_list(fixed):
    options = {"input_schema": schema("In", out=str)} if fixed else {}
    return chain(
        state(v=Added), a={"v": ["room"]}, team=wire(state(v=Added), {"b": {"v": ["bar"]}}, **options).compile()
    )


@fix("Return a new list from the reducer")
def a_reducer_that_works_in_place(fixed):
    builder = wire(state(v=Annotated[list, operator.add if fixed else operator.iadd]), {"a": {"v": ["x"]}})
    return routed(builder, "a", lambda s: END)


@fix("work on a copy of `v`")
def an_item_popped(fixed):
    peek = lambda s: {"n": len((list(s["v"]) if fixed else s["v"]).pop())}  # noqa: E731
    return chain(state(v=list, n=int), a={"v": ["roof", "damp"]}, peek=peek, act=reads("v"))


@fix("Return `v` from a.")
def an_assignment(fixed):
    return chain(state(v=str), a=lambda s: s.update(v=TEXT) or ({"v": TEXT} if fixed else None), act=reads("v"))


@fix("a router cannot write")
def an_assignment_in_a_router(fixed):
    builder = wire(state(v=str), {"a": {"v": TEXT} if fixed else {}}).add_node("act", reads("v"))
    return routed(builder, "a", lambda s: (not fixed and s.update(v=TEXT)) or "act")


def maybe(fixed):
    return {"v": str} if fixed else {}


@fix("Add `v` to `State`")
def an_undeclared_key(fixed):
    return chain(state(**maybe(fixed)), a={"v": TEXT}, act=reads("v"))


@fix("Write `summary` instead")
def a_misspelt_key(fixed):
    return chain(state(summary=str), a={"summary" if fixed else "sumary": TEXT}, act=reads("summary"))


@fix("Add `v` to `Narrow`")
def a_nodes_schema(fixed):
    builder = wire(state(v=str), {"a": {"v": TEXT}}).add_edge("a", "act")
    return builder.add_node("act", reads("v"), input_schema=schema("Narrow", out=str, **maybe(fixed))).compile()


@fix("Add `v` to `Narrow`")
def a_routers_schema(fixed):
    Narrow = TypedDict("Narrow", {"out": str, **maybe(fixed)})

    def route(given: Narrow):
        return END if given.get("v") else []

    return routed(wire(state(v=str), {"a": {"v": TEXT}}), "a", route)


@fix("Add `v` to `Inner`")
def a_subgraphs_input_schema(fixed):
    return chain(state(v=str), a={"v": TEXT}, team=chain(schema("Inner", out=str, **maybe(fixed)), act=reads("v")))


@fix("Add `v` to `Out`")
def a_subgraphs_output_schema(fixed):
    team = wire(state(v=str), {"a": {"v": TEXT}}, output_schema=schema("Out", out=str, **maybe(fixed)))
    return chain(state(v=str), team=team.compile(), act=reads("v"))


@fix("Put `v` into that `Send`")
def a_send(fixed):
    return fanned_out(state(v=str), {"v": TEXT}, lambda s: [Send("worker", {"v": s["v"]} if fixed else {})], reads("v"))


@fix("Put `v` into that input")
def a_hand_built_input(fixed):
    child = chain(state(v=str), act=reads("v"))
    return chain(state(v=str), a={"v": TEXT}, call=lambda s: child.invoke({"v": s["v"]} if fixed else {"out": ""}))


@fix("Return `v` from call")
def a_hand_built_result(fixed):
    child = chain(state(v=str), a={"v": TEXT})
    call = lambda s: {key: value for key, value in child.invoke({}).items() if fixed or key != "v"}  # noqa: E731
    return chain(state(v=str), call=call, act=reads("v"))


def handing_over(kind, **nodes):
    return wire(state(v=kind), {"team": chain(state(v=kind), **nodes)}).add_node("act", reads("v")).compile()


def to_parent(**update):
    return Command(graph=Command.PARENT, goto="act", update=update)


@fix("Put `v` into that command's update")
def a_parent_command(fixed):
    return handing_over(str, a={"v": TEXT}, leave=lambda s: to_parent(**({"v": s["v"]} if fixed else {})))


@fix("Return one `Command.PARENT`")
def two_parent_commands(fixed):
    both = [to_parent(v=["flight"]), to_parent(v=["hotel"])]
    return handing_over(Added, book=lambda s: to_parent(v=["flight", "hotel"]) if fixed else both)


@fix("a `goto` that lists every node")
def two_handovers(fixed):
    targets = [["act", "file"]] if fixed else ["act", "file"]
    team = chain(state(v=str), book=lambda s: [Command(graph=Command.PARENT, goto=each) for each in targets])
    return wire(state(v=str), {"team": team}).add_node("act", reads("v")).add_node("file", lambda s: None).compile()


@pytest.mark.filterwarnings("ignore:create_react_agent")
def test_a_key_that_an_agent_lacks_is_added_to_its_state_schema():
    def build(**options):
        prompt = lambda s: [("system", f"Tier: {s.get('tier')}"), *s["messages"]]  # noqa: E731
        agent = create_react_agent(ScriptedModel(responses=[AIMessage("Hello.")]), [], prompt=prompt, **options)
        return chain(schema(messages=list, tier=str), lookup={"tier": "vip"}, helper=agent)

    (finding,) = trace(build(), {"messages": [("user", "Hi")]}).findings
    assert (finding.is_loss, finding.consumer, finding.fix) == (
        True,
        "helper",
        "Add `tier` to the agent's `state_schema`.",
    )
    wider = schema(messages=Annotated[list, add_messages], remaining_steps=RemainingSteps, tier=str)
    assert trace(build(state_schema=wider), {"messages": [("user", "Hi")]}).findings == []


@pytest.mark.parametrize(("build", "advice"), CASES)
def test_the_printed_fix_removes_the_finding(build, advice):
    (finding,) = trace(build(False), raises=Exception).findings
    assert advice in finding.fix
    assert finding.step
    assert finding.source
    assert trace(build(True)).findings == []
