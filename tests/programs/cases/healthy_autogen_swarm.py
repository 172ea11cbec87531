"""An agent reflects on its tool's result and hands over, and the next one has what it said."""

import offline  # noqa: F401

NEEDS = "autogen"
STEPS = ["clerk", "skipper"]
CALLS = 4
EXPECT = []

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import Swarm
from autogen_ext.models.openai import OpenAIChatCompletionClient
from scripted import call, in_turn, serve


def tides() -> str:
    """Today's tides."""
    return "High water is at 11:42, and the bar is closed after 15:10 to any boat drawing over a metre."


server = serve(
    in_turn(
        call("tides"),
        "High water is at 11:42; the bar is closed after 15:10 to any boat drawing over a metre.",
        call("transfer_to_skipper"),
        "Leave at noon. DONE",
    )
)
model = OpenAIChatCompletionClient(model="gpt-4o-2024-08-06")

clerk = AssistantAgent("clerk", model, tools=[tides], handoffs=["skipper"], reflect_on_tool_use=True)
asyncio.run(
    Swarm([clerk, AssistantAgent("skipper", model)], termination_condition=TextMentionTermination("DONE")).run(
        task="When should the ketch leave?"
    )
)

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
