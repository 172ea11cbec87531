"""The relay as a LangGraph graph. The child graph's schema has no `plan`, so the executor asks for it in vain."""

from collections.abc import Sequence
from inspect import unwrap
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph

from handoff_runners.pipelines import relay


class Child(TypedDict, total=False):
    report: str
    fields: list[str]
    answer: str


class Parent(Child, total=False):
    plan: str


# Each node is a step already, so it calls the relay's function without its own mark.
def planner(state: Parent) -> Parent:
    return {"plan": unwrap(relay.planner)(state["report"], state["fields"])}


def executor(state: Any) -> Child:
    return {"answer": unwrap(relay.executor)(state.get("plan", ""), state["fields"], state["report"])}


def reviewer(state: Parent) -> Parent:
    return {"answer": unwrap(relay.reviewer)(state["answer"], state["fields"], state["report"])}


def subgraph(report: str, fields: Sequence[str], share_plan: bool = False) -> str:
    """`share_plan` is the remedy: it gives the child the parent's schema."""
    child: StateGraph[Any] = StateGraph(Parent if share_plan else Child)
    child.add_node(executor).add_edge(START, "executor")
    parent = StateGraph(Parent)
    parent.add_node(planner).add_node("execution", child.compile(name="child")).add_node(reviewer)
    parent.add_edge(START, "planner").add_edge("planner", "execution").add_edge("execution", "reviewer")
    return str(parent.compile(name="relay").invoke({"report": report, "fields": list(fields)})["answer"])
