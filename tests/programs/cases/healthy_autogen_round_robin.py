"""A round robin with a tool and unbounded contexts, in which every speaker sees every earlier message whole."""

NEEDS = "autogen"
STEPS = ["observer", "planner", "reviewer"]
CALLS = 3
EXPECT = []

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
from scripted import call, in_turn, serve, text_of

SKY = "Clear from 21:00 until 02:00, with the moon setting at 22:15 and a light wind from the west."
PLAN = "Open the dome at 21:30, start with the double cluster, and take the faint galaxies after moonset."
server = serve(in_turn(call("sky_forecast", night="Friday"), PLAN, "The plan fits the forecast."))
model = OpenAIChatCompletionClient(model="gpt-4o-2024-08-06", base_url=f"{server.url}/v1", api_key="scripted")


def sky_forecast(night: str) -> str:
    """The forecast for a night."""
    return SKY


team = RoundRobinGroupChat(
    [
        AssistantAgent("observer", model, tools=[sky_forecast], system_message="Fetch the forecast."),
        AssistantAgent("planner", model, system_message="Plan the night."),
        AssistantAgent("reviewer", model, system_message="Review the plan."),
    ],
    max_turns=3,
)
asyncio.run(team.run(task="Plan Friday night at the observatory."))

assert SKY in text_of(server.requests[2]) and PLAN in text_of(server.requests[2])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
