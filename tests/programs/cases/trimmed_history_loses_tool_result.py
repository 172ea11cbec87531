"""A node trims the conversation to its last two messages before each call, so the dose limit that a tool returned is in no prompt at all."""

NEEDS = "langchain"
STEPS = ["lookup", "answer"]
CALLS = 1
EXPECT = [
    {
        "kind": "dropped",
        "also": ["truncated"],
        "producer": ["lookup"],
        "severity": "loss",
        "lost": "no more than 40 ml per hundred litres",
    }
]

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

from langchain_core.messages import AIMessage, trim_messages
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from scripted import serve, text_of

server = serve(lambda request: "About 100 ml per hundred litres is usual for a pond of that size.")


def lookup(state: MessagesState):
    return {
        "messages": [
            AIMessage("Label: with fish present, use no more than 40 ml per hundred litres of pond water."),
            AIMessage("Stock: two unopened bottles are on the lower shelf of the pump shed."),
            AIMessage("Forecast: mild and overcast, with light rain expected after dusk."),
        ]
    }


def answer(state: MessagesState):
    recent = trim_messages(state["messages"], max_tokens=2, token_counter=len, strategy="last")
    question = state["messages"][0]
    return {"messages": [ChatOpenAI(model="scripted").invoke([*recent, question])]}


graph = StateGraph(MessagesState).add_sequence([lookup, answer]).add_edge(START, "lookup").compile()
graph.invoke({"messages": [("user", "How much algae treatment should go into the carp pond?")]})
assert "Forecast" in text_of(server.requests[0]) and "40 ml" not in text_of(server.requests[0])
assert len(server.requests) == CALLS
print("ok")
