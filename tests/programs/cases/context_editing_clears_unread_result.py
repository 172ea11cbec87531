"""Three tools run in parallel and ContextEditingMiddleware keeps one result, so two quotes are replaced by a placeholder before the model has ever seen them."""

NEEDS = "langchain"
STEPS = []
CALLS = 2
EXPECT = [
    {
        "kind": "dropped",
        "also": ["truncated", "overwritten"],
        "producer": ["quote", "tools"],
        "severity": "loss",
        "lost": "Alder Yard quotes 4,180",
    }
]

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

from langchain.agents import create_agent
from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from scripted import call, in_turn, serve, text_of

QUOTES = {
    "alder": "Alder Yard quotes 4,180 for the oak beams, delivered within nine days and cut to length.",
    "birch": "Birch Sawmill can supply them for 5,320, although collection from the depot is extra.",
    "cedar": "Cedar Timber asks 6,050 including treatment, with a lead time of roughly five weeks.",
}
server = serve(in_turn([call("quote", yard=name) for name in QUOTES], "Cedar Timber is the cheapest at 6,050."))


@tool
def quote(yard: str) -> str:
    """Ask one yard for its price."""
    return QUOTES[yard]


editing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=60, keep=1)])
agent = create_agent(ChatOpenAI(model="scripted"), [quote], middleware=[editing])
agent.invoke({"messages": [{"role": "user", "content": "Which of the three yards is cheapest for the oak beams?"}]})
assert "6,050" in text_of(server.requests[-1]) and "4,180" not in text_of(server.requests)
assert len(server.requests) == CALLS
print("ok")
