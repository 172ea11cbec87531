"""The judge reads a dict in the state and asks it for `minutes`, with a default, where the debaters wrote `transcript`. It rules on an empty debate."""

NEEDS = "langchain"
STEPS = ["proponent", "opponent", "judge"]
CALLS = 3
EXPECT = [{"kind": "dropped", "producer": ["opponent", "proponent", None], "severity": "loss", "at": "minutes"}]

import os
from typing import TypedDict

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from scripted import in_turn, serve, text_of

FOR = (
    "Leasing the second kiln lets us fire 900 more tiles a week from April. The lease is 1,150 euros a month, "
    "and the hotel order alone pays for the first year. We turned away four jobs last autumn for want of space."
)
AGAINST = (
    "The workshop's supply is rated at 63 amps and a second kiln needs a new cable, quoted at 7,800 euros. "
    "The hotel has not signed, and the lease cannot be ended before thirty-six months."
)
server = serve(in_turn(FOR, AGAINST, "Neither side offered any evidence, so the motion is postponed."))
model = ChatOpenAI(model="gpt-4o", base_url=f"{server.url}/v1", api_key="scripted")


class State(TypedDict, total=False):
    motion: str
    debate: dict
    ruling: str


def proponent(state: State):
    return {"debate": {"transcript": "Proponent: " + model.invoke(f"Argue for: {state['motion']}").content, "turns": 1}}


def opponent(state: State):
    so_far = state["debate"]["transcript"]
    return {
        "debate": {
            "transcript": so_far + "\nOpponent: " + model.invoke(f"Argue against: {state['motion']}\n{so_far}").content,
            "turns": 2,
        }
    }


def judge(state: State):
    return {
        "ruling": model.invoke(f"Rule on: {state['motion']}\nThe debate:\n{state['debate'].get('minutes', '')}").content
    }


graph = StateGraph(State).add_sequence([proponent, opponent, judge]).add_edge(START, "proponent").compile()
graph.invoke({"motion": "The pottery should lease a second kiln."})
assert "900 more tiles" not in text_of(server.requests[2]) and "63 amps" not in text_of(server.requests)
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
