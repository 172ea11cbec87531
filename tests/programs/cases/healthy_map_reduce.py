"""Code cuts a report into overlapping chunks, but every chunk goes to a mapper and every summary to the reducer, so nothing is lost or doubled."""

NEEDS = "langchain"
STEPS = ["load", "summarise", "combine"]
CALLS = 4
EXPECT = []

import operator
import os
from typing import Annotated, TypedDict

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langchain_text_splitters import RecursiveCharacterTextSplitter
from langgraph.graph import START, StateGraph
from langgraph.types import Send
from scripted import serve, text_of

REPORT = (
    "The footbridge was inspected on a dry morning from both banks and from a boat. The timber deck is sound, although nine boards near "
    "the east end have lost their grit strips and are slippery when wet. The handrails are firm and of the right height throughout. "
    "Below the deck, paint has failed along the downstream girder and surface rust covers about a fifth of its lower flange, with no "
    "measurable loss of section. Both bearings move freely but are packed with leaves and silt that hold water against the steel. "
    "At the west abutment the river has scoured a hollow forty centimetres deep, which does not yet reach the footing. Stone should be "
    "placed there before the winter floods, and the depth measured again in spring."
)
NOTES = {
    "dry morning": "Deck and handrails are sound; nine boards at the east end need new grit strips.",
    "about a fifth": "The downstream girder has surface rust on a fifth of its lower flange, and both bearings are clogged.",
    "again in spring": "A 40 cm scour hollow at the west abutment needs stone before winter and a new measurement in spring.",
}
FINAL = "Fill the 40 cm scour hollow before winter and remeasure in spring. Then regrit nine boards, clear both bearings and repaint the downstream girder."
server = serve(
    lambda r: FINAL if "Combine" in text_of(r) else next(note for cue, note in NOTES.items() if cue in text_of(r))
)
model = ChatOpenAI(model="gpt-4o", base_url=f"{server.url}/v1", api_key="scripted")
splitter = RecursiveCharacterTextSplitter(chunk_size=300, chunk_overlap=60)


@tool
def read_report(structure: str) -> str:
    """The latest inspection report."""
    return REPORT


class State(TypedDict, total=False):
    structure: str
    report: str
    notes: Annotated[list, operator.add]
    summary: str


def load(state: State):
    return {"report": read_report.invoke(state["structure"])}


def summarise(task: dict):
    return {"notes": [model.invoke(f"List the defects in this excerpt:\n{task['chunk']}").content]}


def combine(state: State):
    return {
        "summary": model.invoke(
            f"Combine into a work list for the {state['structure']}:\n" + "\n".join(state["notes"])
        ).content
    }


graph = (
    StateGraph(State)
    .add_node(load)
    .add_node(summarise)
    .add_node(combine)
    .add_edge(START, "load")
    .add_edge("summarise", "combine")
)
graph.add_conditional_edges(
    "load", lambda state: [Send("summarise", {"chunk": c}) for c in splitter.split_text(state["report"])], ["summarise"]
)
print(graph.compile().invoke({"structure": "mill lane footbridge"})["summary"])
chunks = splitter.split_text(REPORT)
assert sum(map(len, chunks)) > len(REPORT) and REPORT.startswith(chunks[0]) and REPORT.endswith(chunks[-1])
assert all(chunk in text_of(server.requests[:-1]) for chunk in chunks) and all(
    n in text_of(server.requests[-1]) for n in NOTES.values()
)
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
