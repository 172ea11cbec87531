"""With default settings SummarizationMiddleware finds no user turn in the last 4,000 tokens, calls no model, and replaces the task and results with a one-line apology."""

NEEDS = "langchain"
STEPS = []
CALLS = 3
EXPECT = [
    {
        "kind": "dropped",
        "also": ["overwritten", "truncated", "omitted"],
        "producer": [None, "tools", "model"],
        "severity": "loss",
        "lost": "Leave out the north orchard",
    }
]

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from scripted import call, in_turn, serve, text_of

server = serve(in_turn(call("harvest_log", year=2021), call("weather", year=2021), "What would you like me to do?"))


@tool
def harvest_log(year: int) -> str:
    """Return the crates picked in each row."""
    return "\n".join(f"Row {n} gave {n * 37 % 91} crates of grade {'ABC'[n % 3]} fruit in {year}." for n in range(450))


@tool
def weather(year: int) -> str:
    """Return the season's weather."""
    return "A late frost in April was followed by a dry, warm summer."


model = ChatOpenAI(model="scripted")
condense = SummarizationMiddleware(model, trigger=("messages", 5), keep=("messages", 2))
agent = create_agent(model, [harvest_log, weather], middleware=[condense])
agent.invoke(
    {"messages": [{"role": "user", "content": "Total the 2021 harvest by grade. Leave out the north orchard."}]}
)
last = text_of(server.requests[-1]["messages"])
assert "too long to summarize" in last and "north orchard" not in last and "Row 12 " not in last
assert len(server.requests) == CALLS
print("ok")
