"""A subgraph that never touches a tally hands it back, so the parent's reducer adds the weighed crates a second time."""

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph

NEEDS = "langchain"
STEPS = ["weigh", "labelling", "invoice"]
CALLS = 0
EXPECT = [{"kind": "duplicated", "producer": ["weigh", "labelling"], "severity": "loss"}]


class Dock(TypedDict, total=False):
    kilos: Annotated[int, operator.add]
    label: str
    bill: str


inner = StateGraph(Dock).add_node("print_label", lambda state: {"label": "pallet for the north depot"})
inner.add_edge(START, "print_label")
graph = StateGraph(Dock).add_sequence(
    [
        ("weigh", lambda state: {"kilos": 340}),
        ("labelling", inner.compile()),
        ("invoice", lambda state: {"bill": f"{state['label']}: {state['kilos']} kg"}),
    ]
)
graph.add_edge(START, "weigh")
assert graph.compile().invoke({"kilos": 0})["bill"].endswith("680 kg")
print("ok")
