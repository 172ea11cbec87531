"""Three workers append their findings, one writer reconciles them all, and a person approves the decision."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Annotated, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from handoff_runners.pipelines.gate_workers import AREAS, Verdict, judge, sections


class Gathering(TypedDict, total=False):
    report: dict[str, str]
    findings: Annotated[list[Verdict], operator.add]
    decision: str
    reasons: str
    approved: bool


def work(state: Gathering, area: str) -> Gathering:
    return {"findings": [judge(area, state["report"][area])]}


def reconcile(state: Gathering) -> Gathering:
    """The only writer of the decision. Any worker can hold the release."""
    findings = state["findings"]
    return {
        "decision": "ship" if all(each["verdict"] == "ship" for each in findings) else "hold",
        "reasons": "\n".join(f"{each['worker']} says {each['verdict']}: {each['reason']}" for each in findings),
    }


def approval(state: Gathering) -> Gathering:
    return {"approved": interrupt(f"{state['reasons']}\nApprove the decision to {state['decision']}?") == "yes"}


def gate(report: str, approve: Callable[[str], bool], step_limit: int = 10) -> dict[str, str]:
    graph = StateGraph(Gathering)
    graph.add_sequence([reconcile, approval])
    for area in AREAS:
        graph.add_node(area, partial(work, area=area))
        graph.add_edge(START, area)
    graph.add_edge(list(AREAS), "reconcile")
    app = graph.compile(InMemorySaver(), name="gate")
    config: RunnableConfig = {"recursion_limit": step_limit, "configurable": {"thread_id": "release"}}
    paused = app.invoke({"report": sections(report)}, config)
    state = app.invoke(Command(resume="yes" if approve(paused["__interrupt__"][0].value) else "no"), config)
    return {"decision": state["decision"] if state["approved"] else "hold"}
