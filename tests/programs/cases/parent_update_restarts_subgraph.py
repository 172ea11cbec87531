"""Editing the parent's state while a subgraph is paused throws away the subgraph's progress, and with it a held slot."""

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
from typing import TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

NEEDS = "langchain"
STEPS = ["booking", "hold_slot", "confirm"]
CALLS = 0
EXPECT = [
    {
        "kind": "dropped",
        "also": ["overwritten"],
        "producer": "hold_slot",
        "severity": "either",
        "lost": "kiln 2, Monday morning",
    }
]

free = iter(["kiln 2, Monday morning", "kiln 5, Friday evening"])


class Firing(TypedDict, total=False):
    glaze: str
    slot: str
    receipt: str


booking = StateGraph(Firing).add_sequence(
    [
        ("hold_slot", lambda state: {"slot": next(free)}),
        ("confirm", lambda state: {"receipt": f"{state['glaze']} in {state['slot']}"}),
    ]
)
booking.add_edge(START, "hold_slot")
graph = StateGraph(Firing).add_node("booking", booking.compile(interrupt_before=["confirm"])).add_edge(START, "booking")
graph = graph.compile(checkpointer=InMemorySaver())
thread = {"configurable": {"thread_id": "firing"}}
graph.invoke({"glaze": "celadon"}, thread)
assert graph.get_state(thread, subgraphs=True).tasks[0].state.values["slot"] == "kiln 2, Monday morning"
graph.update_state(thread, {"glaze": "tenmoku"})
while graph.get_state(thread).next:
    result = graph.invoke(None, thread)
assert result["receipt"] == "tenmoku in kiln 5, Friday evening", result
print("ok")
