"""A step in the middle slices a long value before the step that needs it."""

from typing import TypedDict

from langgraph.graph import START, StateGraph

CHECKLIST = (
    "Confirm the marquee is pegged on all sides and that both exits are clear. "
    "Test the generator under load. Count the chairs against the guest list. "
    "Do not sign off unless the fire extinguishers are in date."
)


class State(TypedDict, total=False):
    event: str
    checklist: str
    checks_fire_safety: bool


def prepare(state):
    return {"checklist": CHECKLIST}


def compact(state):
    return {"checklist": state["checklist"][:80]}


def sign_off(state):
    return {"checks_fire_safety": "extinguishers" in state["checklist"]}


def build():
    g = StateGraph(State)
    g.add_sequence([prepare, compact, sign_off])
    g.add_edge(START, "prepare")
    return g.compile()


INPUT = {"event": "summer fair"}
EXPECT = [
    {"kind": "truncated", "key": "checklist", "producer": "prepare", "consumer": "sign_off"},
]

if __name__ == "__main__":
    out = build().invoke(INPUT)
    assert len(out["checklist"]) == 80 and not out["checks_fire_safety"], out
    print("ok")
