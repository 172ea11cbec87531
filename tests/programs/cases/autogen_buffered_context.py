"""The last speaker's BufferedChatCompletionContext holds two messages, so the first speaker's limit is missing from its prompt and its plan breaks it."""

NEEDS = "autogen"
STEPS = ["conservator", "designer", "electrician", "installer"]
CALLS = 4
EXPECT = [
    {
        "kind": "dropped",
        "also": ["truncated"],
        "producer": "conservator",
        "severity": "note",
        "lost": "no more than 50 lux",
    }
]

import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core.model_context import BufferedChatCompletionContext
from autogen_ext.models.openai import OpenAIChatCompletionClient
from scripted import in_turn, serve, text_of

server = serve(
    in_turn(
        "The silk banner fades quickly and may receive no more than 50 lux at any time.",
        "Hang the banner on the east wall, facing the entrance, with two spotlights on it.",
        "The east track has room for two spotlights, each dimmable up to 400 lux.",
        "I see no limit from the conservator, so both spotlights will be set to 400 lux.",
    )
)
model = OpenAIChatCompletionClient(model="gpt-4o-2024-08-06", base_url=f"{server.url}/v1", api_key="scripted")
speakers = [AssistantAgent(name, model, system_message=f"You are the museum's {name}.") for name in STEPS[:3]]
installer = AssistantAgent(
    "installer",
    model,
    system_message="Set the lights within the conservator's limit.",
    model_context=BufferedChatCompletionContext(buffer_size=2),
)
asyncio.run(RoundRobinGroupChat([*speakers, installer], max_turns=4).run(task="Plan the display of the silk banner."))

assert "50 lux" in text_of(server.requests[2]) and "50 lux" not in text_of(server.requests[3])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
