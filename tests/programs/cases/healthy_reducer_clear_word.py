"""A reducer takes the word 'reset' as an order to empty the list, which is what happens; nothing is discarded against anyone's will."""

NEEDS = "langchain"
STEPS = ["begin", "search", "reply"]
CALLS = 1
EXPECT = []

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

from typing import Annotated, TypedDict

from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from scripted import serve, text_of

server = serve(lambda request: "The last ferry to the island leaves at 21:40.")


def gather(held, update):
    return [] if update == "reset" else held + update


class Enquiry(TypedDict):
    question: str
    hits: Annotated[list, gather]
    answer: str


def begin(state: Enquiry):
    return {"hits": "reset"}


def search(state: Enquiry):
    return {"hits": ["Ferries leave the south pier hourly from 06:40.", "The last sailing of the day is at 21:40."]}


def reply(state: Enquiry):
    return {"answer": ChatOpenAI(model="scripted").invoke("\n".join([*state["hits"], state["question"]])).content}


graph = StateGraph(Enquiry).add_sequence([begin, search, reply]).add_edge(START, "begin").compile()
result = graph.invoke({"question": "When is the last ferry to the island?"})
assert all(hit in text_of(server.requests[0]) for hit in result["hits"]) and len(result["hits"]) == 2
assert len(server.requests) == CALLS
print("ok")
