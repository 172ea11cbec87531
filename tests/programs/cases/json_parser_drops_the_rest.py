"""The lenient JSON parser stops at a missing quote and returns the fields before it, so the next node gets no warning."""

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
from typing import TypedDict

from langchain_core.output_parsers import JsonOutputParser
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from scripted import in_turn, serve, text_of

NEEDS = "langchain"
STEPS = ["extract", "write_label"]
CALLS = 2
EXPECT = [
    {
        "kind": "truncated",
        "also": ["dropped"],
        "producer": "extract",
        "severity": "loss",
        "lost": "contains sesame and walnuts",
    }
]

REPLY = '{"product": "seeded rye loaf", "weight": "800 grams", warning": "contains sesame and walnuts", "keeps": "five days in paper"}'
server = serve(in_turn(REPLY, "Seeded rye loaf, 800 g."))
model = ChatOpenAI(model="scripted")


class Label(TypedDict, total=False):
    sheet: str
    fields: dict
    label: str


def extract(state):
    return {"fields": (model | JsonOutputParser()).invoke(f"Give the label's fields as JSON for {state['sheet']}.")}


def write_label(state):
    return {"label": model.invoke(f"Write a shelf label from these fields: {state['fields']}").content}


StateGraph(Label).add_sequence([extract, write_label]).add_edge(START, "extract").compile().invoke(
    {"sheet": "recipe 14"}
)
last = text_of(server.requests[-1])
assert "seeded rye loaf" in last and "sesame" not in last, last
print("ok")
