"""Four of six results are cut off. That the key holds the letters of 'turns' must not excuse it."""

from typing import TypedDict

from langgraph.graph import START, StateGraph

NEEDS = "langchain"
STEPS = ["first", "second", "third"]
CALLS = 0
EXPECT = [{"kind": "truncated", "producer": "first", "severity": "loss", "lost": "parcel one came back"}]


class State(TypedDict, total=False):
    returns: object
    checked_by: str
    result: str


def first(state):
    return {
        "returns": [
            f"parcel {n} came back with a broken seal and a wet label"
            for n in ["one", "two", "three", "four", "five", "six"]
        ],
        "checked_by": "first desk",
    }


def second(state):
    return {"returns": state["returns"][-2:]}


def third(state):
    return {"result": f"Acted on {state['returns']}"}


StateGraph(State).add_sequence([first, second, third]).add_edge(START, "first").compile().invoke({})
print("ok")
