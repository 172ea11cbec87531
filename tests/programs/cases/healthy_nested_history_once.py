"""Nested handoff history once showed a tool result twice; this version of the SDK shows it once, so nothing is wrong."""

import os

os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
from agents import Agent, RunConfig, Runner, function_tool, set_default_openai_api
from scripted import call, in_turn, serve, text_of

NEEDS = "openai-agents"
STEPS = ["reception", "workshop", "cashier"]
CALLS = 4
EXPECT = []

server = serve(
    in_turn(call("find_ticket"), call("transfer_to_workshop"), call("transfer_to_cashier"), "That comes to 46 crowns.")
)
set_default_openai_api("chat_completions")


@function_tool
def find_ticket():
    """Look up the repair ticket."""
    return "Ticket 88: rear wheel trued, two spokes replaced, brake pads worn but left as the owner asked."


cashier = Agent(name="cashier", instructions="Price the repair.", model="scripted")
workshop = Agent(name="workshop", instructions="Confirm the work.", model="scripted", handoffs=[cashier])
reception = Agent(
    name="reception", instructions="Find the ticket.", model="scripted", tools=[find_ticket], handoffs=[workshop]
)
Runner.run_sync(
    reception,
    "Is the green touring bicycle ready, and what does it cost?",
    run_config=RunConfig(nest_handoff_history=True),
)
for request in server.requests[2:]:
    assert "CONVERSATION HISTORY" in text_of(request) and text_of(request).count("two spokes replaced") == 1
print("ok")
