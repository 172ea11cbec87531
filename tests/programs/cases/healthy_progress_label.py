"""Every node rewrites a label for whoever watches the stream. No node ever reads it."""

from typing import TypedDict

from langgraph.graph import START, StateGraph

NEEDS = "langchain"
STEPS = []
CALLS = 0
EXPECT = []


class State(TypedDict, total=False):
    status: str
    pages: int


LABELS = ["searching the archive", "drafting", "checking the draft", "done"]
nodes = [
    (f"node{n}", lambda state, label=label: {"status": label, "pages": state["pages"] + 3})
    for n, label in enumerate(LABELS)
]
graph = StateGraph(State).add_sequence(nodes).add_edge(START, "node0").compile()
assert [values.get("status") for values in graph.stream({"pages": 0}, stream_mode="values")][1:] == LABELS
print("ok")
