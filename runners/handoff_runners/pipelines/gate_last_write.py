"""Three workers judge a release in parallel, and the merge keeps one verdict."""

import operator
from functools import partial
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, StateGraph

import handoff_trace as ht
from handoff_runners.pipelines.gate_workers import AREAS, Verdict, judge, sections
from handoff_trace.errors import InputError


def last_write(old: Verdict, new: Verdict) -> Verdict:
    return new


def first(verdicts: list[Verdict]) -> Verdict:
    return verdicts[0]


class Release(TypedDict, total=False):
    report: dict[str, str]
    decision: str


class LastWrite(Release, total=False):
    verdict: Annotated[Verdict, last_write]


class NoReducer(Release, total=False):
    verdict: Verdict


class Appended(Release, total=False):
    verdict: Annotated[list[Verdict], operator.add]


STATES = {"last": LastWrite, "none": NoReducer, "append": Appended}


def gate(report: str, reducer: str = "last") -> dict[str, str]:
    """With no reducer LangGraph refuses the parallel writes. With `append` all arrive, and only the first is used."""
    if reducer not in STATES:
        raise InputError(f'--set reducer takes {", ".join(STATES)}, not "{reducer}".')

    def work(state: Any, area: str) -> dict[str, Any]:
        verdict = judge(area, state["report"][area])
        return {"verdict": [verdict] if reducer == "append" else verdict}

    def decide(state: Any) -> dict[str, str]:
        chosen = state["verdict"]
        if reducer == "append":
            # A tracer sees that the list was read, not which items. Declaring the choice puts it in the trace.
            chosen = ht.merge({each["worker"]: each for each in chosen}, first, consumer="decide", key="verdict")
        return {"decision": chosen["verdict"]}

    graph: StateGraph[Any] = StateGraph(STATES[reducer])
    graph.add_node(decide)
    for area in AREAS:
        graph.add_node(area, partial(work, area=area))
        graph.add_edge(START, area)
    graph.add_edge(list(AREAS), "decide")
    return {"decision": graph.compile(name="gate").invoke({"report": sections(report)})["decision"]}
