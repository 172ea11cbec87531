"""A verdict is replaced unread. Its key's name and its wording must not excuse that."""

from typing import TypedDict

from langgraph.graph import START, StateGraph

NEEDS = "langchain"
STEPS = ["first", "second", "third"]
CALLS = 0
EXPECT = [{"kind": "overwritten", "producer": "first", "severity": "loss", "lost": "vetoed by legal"}]


class State(TypedDict, total=False):
    current_verdict: object
    checked_by: str
    result: str


def first(state):
    return {"current_verdict": "vetoed by legal", "checked_by": "first desk"}


def second(state):
    return {"current_verdict": "ship it"}


def third(state):
    return {"result": f"Acted on {state['current_verdict']}"}


StateGraph(State).add_sequence([first, second, third]).add_edge(START, "first").compile().invoke({})
print("ok")
