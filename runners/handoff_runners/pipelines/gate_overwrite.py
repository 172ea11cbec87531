"""Three workers judge a release in turn, and each overwrites a verdict that nobody has read."""

from functools import partial
from typing import TypedDict

from langgraph.graph import START, StateGraph

from handoff_runners.pipelines.gate_workers import AREAS, Verdict, judge, sections


class Release(TypedDict, total=False):
    report: dict[str, str]
    verdict: Verdict
    decision: str


def work(state: Release, area: str) -> Release:
    return {"verdict": judge(area, state["report"][area])}


def decide(state: Release) -> Release:
    return {"decision": state["verdict"]["verdict"]}


def gate(report: str) -> dict[str, str]:
    graph = StateGraph(Release)
    graph.add_sequence([*((area, partial(work, area=area)) for area in AREAS), ("decide", decide)])
    graph.add_edge(START, AREAS[0])
    return {"decision": graph.compile().invoke({"report": sections(report)})["decision"]}
