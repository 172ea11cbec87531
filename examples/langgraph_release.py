"""Three checks vote on a release in parallel, and the reducer keeps one vote.

handoff-trace exec -- python examples/langgraph_release.py            the bug: ships despite two objections
handoff-trace exec -- python examples/langgraph_release.py --fixed    the fix: every vote is gathered
handoff-trace audit examples/langgraph_release.py:buggy               the same bug, without running it
"""

import operator
import sys
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph


class Buggy(TypedDict, total=False):
    # Added to silence InvalidUpdateError. It keeps the vote of whichever node's name sorts last.
    votes: Annotated[list[str], lambda old, new: new]
    decision: str


class Fixed(TypedDict, total=False):
    votes: Annotated[list[str], operator.add]
    decision: str


def licences(state):
    return {"votes": ["hold: a new dependency has no licence"]}


def security(state):
    return {"votes": ["hold: the signing key has expired"]}


def tests(state):
    return {"votes": ["ship"]}


def decide(state):
    return {"decision": "ship" if all(vote == "ship" for vote in state["votes"]) else "hold"}


def build(state):
    graph = StateGraph(state).add_node(decide)
    for check in (licences, security, tests):
        graph.add_node(check).add_edge(START, check.__name__)
    return graph.add_edge(["licences", "security", "tests"], "decide").compile(name="release")


buggy, fixed = build(Buggy), build(Fixed)

if __name__ == "__main__":
    print((fixed if "--fixed" in sys.argv else buggy).invoke({})["decision"])
