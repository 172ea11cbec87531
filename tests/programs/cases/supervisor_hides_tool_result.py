"""langgraph-supervisor's default passes on only a worker's last message, so the writer never sees the surveyor's tool result; that is documented, and worth a note."""

NEEDS = "langchain"
STEPS = ["supervisor", "surveyor", "writer"]
CALLS = 6
EXPECT = [
    {
        "kind": "dropped",
        "producer": ["surveyor", "soil_test", "tools"],
        "severity": "note",
        "lost": "sampled at thirty centimetres",
    }
]

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph_supervisor import create_supervisor
from scripted import call, in_turn, serve, text_of

server = serve(
    in_turn(
        call("transfer_to_surveyor"),
        call("soil_test", plot="7"),
        "Plot 7 is acidic, with a pH of 5.1.",
        call("transfer_to_writer"),
        "Lime plot 7 in autumn to raise its pH from 5.1.",
        "The advice is ready.",
    )
)


@tool
def soil_test(plot: str) -> str:
    """Return a plot's soil test."""
    return "Plot 7 has a pH of 5.1. It was sampled at thirty centimetres in four places along the hedge."


model = ChatOpenAI(model="scripted")
team = [create_agent(model, [soil_test], name="surveyor"), create_agent(model, [], name="writer")]
create_supervisor(team, model=model).compile().invoke({"messages": [("user", "Test plot 7 and write advice for it.")]})
assert "thirty centimetres" in text_of(server.requests[2]) and "thirty centimetres" not in text_of(server.requests[3:])
assert len(server.requests) == CALLS
print("ok")
