"""Middleware returns a prompt of its own, so the agent's `system_prompt` is never sent."""

import offline  # noqa: F401

NEEDS = "langchain"
STEPS = ["adviser"]
CALLS = 1
EXPECT = [{"kind": "dropped", "severity": "note", "lost": "Never promise"}]

from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt
from langchain_openai import ChatOpenAI
from scripted import in_turn, serve, text_of

server = serve(in_turn("Move the cold room first, as it takes two days to chill."))


@dynamic_prompt
def today(request):
    return "Today is Monday 3 February, and the user is in Bristol."


model = ChatOpenAI(model="m", base_url=f"{server.url}/v1", api_key="scripted")
agent = create_agent(
    model, name="adviser", system_prompt="Never promise a date before the inspection is booked.", middleware=[today]
)
agent.invoke({"messages": [("user", "Plan the move of our bakery before the spring fair.")]})
assert "Never promise" not in text_of(server.requests[0])

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
