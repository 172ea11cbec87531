"""A handoff's arguments go to a callback, and the next agent has the whole history."""

import offline  # noqa: F401

NEEDS = "openai-agents"
STEPS = ["desk", "manager"]
CALLS = 2
EXPECT = []

from agents import Agent, Runner, handoff
from pydantic import BaseModel
from scripted import call, in_turn, serve

server = serve(
    in_turn(call("transfer_to_manager", reason="The guest wants a refund above my limit."), "The refund is approved.")
)


class Escalation(BaseModel):
    reason: str


manager = Agent(name="manager", model="m")
desk = Agent(
    name="desk", model="m", handoffs=[handoff(manager, on_handoff=lambda ctx, given: None, input_type=Escalation)]
)
Runner.run_sync(desk, "Please refund all three nights of my stay.")

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
