"""A model picks each speaker by name, and every speaker sees the whole chat."""

import offline  # noqa: F401

NEEDS = "autogen"
STEPS = ["clerk", "skipper"]
CALLS = 4
EXPECT = []

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import SelectorGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
from scripted import call, in_turn, serve


def tides() -> str:
    """Today's tides."""
    return "High water is at 11:42, and the bar is closed after 15:10 to any boat drawing over a metre."


server = serve(
    in_turn(
        "I think that clerk should speak next, to fetch the tides.",
        call("tides"),
        "skipper",
        "Leave at noon, well before the bar closes.",
    )
)
model = OpenAIChatCompletionClient(model="gpt-4o-2024-08-06")

team = [AssistantAgent("clerk", model, tools=[tides]), AssistantAgent("skipper", model)]
asyncio.run(
    SelectorGroupChat(team, model, max_turns=2, allow_repeated_speaker=True).run(task="When should the ketch leave?")
)

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
