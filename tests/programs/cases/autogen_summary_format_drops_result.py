"""tool_call_summary_format leaves the result out, so no model ever reads what the tool found."""

import offline  # noqa: F401

NEEDS = "autogen"
STEPS = ["clerk", "skipper"]
CALLS = 2
EXPECT = [{"kind": "dropped", "producer": ["tides", "clerk"], "severity": "loss", "lost": "closed after 15:10"}]

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
from scripted import call, in_turn, serve, text_of


def tides() -> str:
    """Today's tides."""
    return "High water is at 11:42, and the bar is closed after 15:10 to any boat drawing over a metre."


server = serve(in_turn(call("tides"), "Leave whenever you like."))
model = OpenAIChatCompletionClient(model="gpt-4o-2024-08-06")

clerk = AssistantAgent("clerk", model, tools=[tides], tool_call_summary_format="Called {tool_name}.")
asyncio.run(
    RoundRobinGroupChat([clerk, AssistantAgent("skipper", model)], max_turns=2).run(task="When should the ketch leave?")
)
assert "15:10" not in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
