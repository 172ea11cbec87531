"""An editing model is shown a whole draft and told to delete its sales pitch, and does so; no code cut anything."""

NEEDS = "langchain"
STEPS = ["draft", "edit", "translate"]
CALLS = 3
EXPECT = []

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

from typing import TypedDict

from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from scripted import in_turn, serve, text_of

FACTS = (
    "The reading room reopens on the first of March after its roof repairs.\n\n"
    "Opening hours are unchanged, and reserved volumes can be collected from the front desk."
)
PITCH = "\n\nIt is surely the finest reading room in the whole region, and no visitor could ever wish to study anywhere else."
server = serve(in_turn(FACTS + PITCH, FACTS, "La salle de lecture rouvre le premier mars."))
model = ChatOpenAI(model="scripted")


class Notice(TypedDict):
    topic: str
    text: str
    french: str


def draft(state: Notice):
    return {"text": model.invoke("Draft a notice about " + state["topic"]).content}


def edit(state: Notice):
    return {"text": model.invoke("Delete any promotional paragraph and change nothing else:\n" + state["text"]).content}


def translate(state: Notice):
    return {"french": model.invoke("Translate into French:\n" + state["text"]).content}


graph = StateGraph(Notice).add_sequence([draft, edit, translate]).add_edge(START, "draft").compile()
graph.invoke({"topic": "the reopening of the reading room"})
assert "finest" in text_of(server.requests[1]) and FACTS in text_of(server.requests[2])
assert len(server.requests) == CALLS
print("ok")
