"""A tool call has malformed arguments; it is never run or answered, and the agent ends with an empty reply."""

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
import scripted
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from scripted import call, in_turn, serve

NEEDS = "langchain"
STEPS = []
CALLS = 1
EXPECT = [
    {
        "kind": "dropped",
        "also": ["contract_violation"],
        "severity": "loss",
        "lost": "close the east vents before the frost",
    }
]

chat = scripted.ROUTES["/chat/completions"]


def malformed(*args):
    body = chat(*args)
    for item in body["choices"][0]["message"].get("tool_calls", []):
        item["function"]["arguments"] = item["function"]["arguments"].replace('": "', '" "')
    return body


scripted.ROUTES["/chat/completions"] = malformed
server = serve(in_turn(call("schedule", job="close the east vents before the frost"), "Scheduled."))
jobs = []


def schedule(job: str):
    """Put a job on the greenhouse's list."""
    jobs.append(job)
    return "listed"


result = create_agent(ChatOpenAI(model="scripted"), [schedule]).invoke(
    {"messages": [("user", "Frost is forecast tonight.")]}
)
assert not jobs and len(server.requests) == 1, (jobs, len(server.requests))
assert result["messages"][-1].invalid_tool_calls and not result["messages"][-1].content
print("ok")
