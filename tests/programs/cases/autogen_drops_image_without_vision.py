"""The client is told that its model has no vision, so the user's image is taken out."""

import offline  # noqa: F401

NEEDS = "autogen"
STEPS = ["adviser"]
CALLS = 1
EXPECT = [{"kind": "dropped", "severity": "loss", "lost": "media"}]

import asyncio

import PIL.Image
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import MultiModalMessage
from autogen_core import Image
from autogen_ext.models.openai import OpenAIChatCompletionClient
from scripted import in_turn, serve

server = serve(in_turn("Move the cold room first, as it takes two days to chill."))
info = {"vision": False, "function_calling": True, "json_output": True, "family": "unknown", "structured_output": True}
model = OpenAIChatCompletionClient(model="m", base_url=f"{server.url}/v1", api_key="scripted", model_info=info)
task = MultiModalMessage(
    source="user", content=["Plan the move of our bakery before the spring fair.", Image(PIL.Image.new("RGB", (8, 8)))]
)
asyncio.run(AssistantAgent("adviser", model).run(task=task))
assert "image_url" not in str(server.requests)

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
