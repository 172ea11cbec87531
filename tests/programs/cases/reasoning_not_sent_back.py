"""A compatible server returns its plan as reasoning_content beside a tool call; ChatOpenAI discards that field, so the model resumes without its plan."""

NEEDS = "langchain"
STEPS = []
CALLS = 2
EXPECT = [{"kind": "dropped", "also": ["truncated"], "severity": "either", "lost": "subtract the 340 kg"}]

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

import scripted
from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from scripted import call, in_turn, serve, text_of

PLAN = "The weighbridge gives a gross figure. Once I have it I must subtract the 340 kg of the trailer and only then compare it with the limit."
plain = scripted.ROUTES["/chat/completions"]


def thinking(request, text, calls, tokens):
    body = plain(request, text, calls, tokens)
    if calls:
        body["choices"][0]["message"]["reasoning_content"] = PLAN
    return body


scripted.ROUTES["/chat/completions"] = thinking
server = serve(in_turn(call("weigh"), "At 1,190 kg the load is over the limit."))


@tool
def weigh() -> str:
    """Read the weighbridge."""
    return "The weighbridge shows 1,190 kg on bay two."


create_agent(ChatOpenAI(model="deepseek-reasoner"), [weigh]).invoke(
    {"messages": [("user", "Is the load of gravel under one tonne?")]}
)
assert "1,190" in text_of(server.requests[1]) and "340 kg" not in text_of(server.requests[1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
