"""deepagents moves a large tool result to a file and shows a preview; the model then pages through all of it, so every line arrives."""

NEEDS = "langchain"
STEPS = []
CALLS = 5
EXPECT = []

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

import re

from deepagents import create_deep_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from scripted import call, serve, text_of

WORDS = ["gull", "tern", "heron", "plover", "dunlin", "curlew", "avocet", "egret", "knot", "sanderling", "turnstone"]
LINES = [
    f"Transect {n}: "
    + ", ".join(f"{(n * 31 + k * k * 7) % 97} {WORDS[(n + k * 3) % 11]} at post {k}" for k in range(16))
    for n in range(280)
]


def answer(request):
    turn = sum(message["role"] == "assistant" for message in request["messages"])
    if turn == 0:
        return call("bird_counts")
    path = re.search(r"/large_tool_results/[\w-]+", text_of(request["messages"][1:]))[0]
    return (
        call("read_file", file_path=path, offset=100 * (turn - 1), limit=100)
        if turn < 4
        else "All 280 transects were walked."
    )


@tool
def bird_counts() -> str:
    """Return the estuary's bird counts."""
    return "\n".join(LINES)


server = serve(answer)
create_deep_agent(ChatOpenAI(model="scripted"), [bird_counts]).invoke(
    {"messages": [("user", "Were all transects walked?")]}
)
preview, last = text_of(server.requests[1]), text_of(server.requests[-1])
assert LINES[140] not in preview and all(line in last for line in LINES)
assert len(server.requests) == CALLS
print("ok")
