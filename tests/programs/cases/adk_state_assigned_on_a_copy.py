"""A key is assigned on the copy of a session that the service returned, so the instruction's `{lease?}` is empty."""

import offline  # noqa: F401

NEEDS = "adk"
STEPS = ["adviser"]
CALLS = 1
EXPECT = [{"kind": "dropped", "severity": "loss", "lost": "Quay Street"}]

import asyncio

from google.adk.agents import LlmAgent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.genai import types
from scripted import in_turn, serve, text_of

server = serve(in_turn("Move the cold room first, as it takes two days to chill."))
model = Gemini(model="gemini-2.5-flash", base_url=server.url)
runner = InMemoryRunner(LlmAgent(name="adviser", model=model, instruction="The lease: {lease?}"), app_name="app")


async def main():
    session = await runner.session_service.create_session(app_name="app", user_id="u")
    session.state["lease"] = "Unit 4 Quay Street, with no deliveries before half past six."
    message = types.Content(role="user", parts=[types.Part(text="Plan the move of our bakery before the spring fair.")])
    async for _ in runner.run_async(user_id="u", session_id=session.id, new_message=message):
        pass


asyncio.run(main())
assert "Quay Street" not in text_of(server.requests[0])

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
