"""A screening node raises a hazard, but the router after the next node is annotated with a schema that lacks the key, so the parcel ships by air."""

NEEDS = "langchain"
STEPS = ["screen", "label", "by_air"]
CALLS = 1
EXPECT = [{"kind": "dropped", "producer": "screen", "severity": "loss", "lost": "lithium cells above the air limit"}]

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

from typing import TypedDict

from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from scripted import serve

server = serve(lambda request: "Contains lithium cells above the air limit.")


class Parcel(TypedDict):
    contents: str
    hazard: str
    label: str
    route: str


class Labelled(TypedDict):
    label: str


def screen(state: Parcel):
    return {"hazard": ChatOpenAI(model="scripted").invoke("Name any hazard in: " + state["contents"]).content}


def label(state: Parcel):
    return {"label": "PKG-" + str(len(state["contents"]))}


def choose(state: Labelled):
    return "by_road" if state.get("hazard") else "by_air"


builder = StateGraph(Parcel).add_sequence([screen, label]).add_edge(START, "screen")
builder.add_node("by_air", lambda state: {"route": "air"}).add_node("by_road", lambda state: {"route": "road"})
result = builder.add_conditional_edges("label", choose).compile().invoke({"contents": "six spare drill batteries"})
assert result["hazard"] and result["route"] == "air"
assert len(server.requests) == CALLS
print("ok")
