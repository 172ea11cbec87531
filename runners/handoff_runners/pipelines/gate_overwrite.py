"""Three workers judge a release in turn, and each overwrites a verdict that nobody has read."""

from functools import partial
from itertools import pairwise
from typing import TypedDict

from langgraph.graph import START, StateGraph

from handoff_runners.pipelines.gate_workers import AREAS, Verdict, judge, sections


class Overwriting(TypedDict, total=False):
    report: dict[str, str]
    verdict: Verdict
    decision: str


def work(state: Overwriting, area: str) -> Overwriting:
    return {"verdict": judge(area, state["report"][area])}


def decide(state: Overwriting) -> Overwriting:
    return {"decision": state["verdict"]["verdict"]}


def gate(report: str) -> dict[str, str]:
    graph = StateGraph(Overwriting)
    graph.add_node(decide)
    for area in AREAS:
        graph.add_node(area, partial(work, area=area))
    for before, after in pairwise([START, *AREAS, "decide"]):
        graph.add_edge(before, after)
    return {"decision": graph.compile(name="gate").invoke({"report": sections(report)})["decision"]}
