"""An agent used as a tool replies with a warning that its output_type has no field for."""

import offline  # noqa: F401

NEEDS = "openai-agents"
STEPS = ["buyer", "pricer"]
CALLS = 3
EXPECT = [{"kind": "dropped", "producer": ["pricer", "price"], "severity": "loss", "lost": "recalled by the maker"}]

from agents import Agent, Runner
from pydantic import BaseModel
from scripted import call, in_turn, serve, text_of

server = serve(
    in_turn(
        call("price", input="The oak ladder?"),
        '{"crowns": 85, "warning": "This ladder was recalled by the maker in March."}',
        "Buy it for 85.",
    )
)


class Price(BaseModel):
    crowns: int


pricer = Agent(name="pricer", model="m", output_type=Price)
Runner.run_sync(
    Agent(name="buyer", model="m", tools=[pricer.as_tool("price", "Price a thing.")]), "Should we buy the oak ladder?"
)
assert "recalled" not in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
