"""An answer given with the resume goes to the parent's state; the paused subgraph asks for it and sees nothing."""

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
from typing import TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

NEEDS = "langchain"
STEPS = ["framing", "ask_size", "cut_glass"]
CALLS = 0
EXPECT = [{"kind": "dropped", "producer": None, "severity": "loss", "lost": "48 by 61 centimetres"}]


class Job(TypedDict, total=False):
    item: str
    size: str
    cut: str


def ask_size(state):
    interrupt("What size?")
    return {}


def cut_glass(state):
    return {"cut": f"glass for {state['item']}: {state.get('size', 'stock size')}"}


framing = StateGraph(Job).add_sequence([ask_size, cut_glass]).add_edge(START, "ask_size").compile()
graph = StateGraph(Job).add_node("framing", framing).add_edge(START, "framing").compile(checkpointer=InMemorySaver())
thread = {"configurable": {"thread_id": "frame"}}
graph.invoke({"item": "a harbour chart"}, thread)
result = graph.invoke(Command(resume="done", update={"size": "48 by 61 centimetres"}), thread)
assert result["size"] == "48 by 61 centimetres" and result["cut"].endswith("stock size"), result
print("ok")
