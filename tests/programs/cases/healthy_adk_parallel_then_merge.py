"""Parallel branches write separate output keys, and the last agent's instruction has both whole."""

NEEDS = "adk"
STEPS = ["weigher", "forager", "keeper"]
CALLS = 4
EXPECT = []

import asyncio
import os

os.environ.update(GOOGLE_GENAI_USE_VERTEXAI="false", GOOGLE_API_KEY="scripted")
from google.adk.agents import LlmAgent, ParallelAgent, SequentialAgent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.genai import types
from scripted import call, serve, text_of

WEIGHT = "Hive 3 weighs 41 kg, which is 6 kg more than it did a week ago."
FORAGE = "Lime trees are in flower along the avenue and should last another ten days."


def weigh(hive: int) -> dict:
    """Read a hive's scale."""
    return {"kg": 41, "kg_last_week": 35}


def answer(request):
    text = text_of(request)
    if "Advise the keeper" in text:
        return "Add another super to hive 3 this week."
    if "Weigh the hive" in text:
        return WEIGHT if "kg_last_week" in str(request) else call("weigh", hive=3)
    return FORAGE


server = serve(answer)
model = Gemini(model="gemini-2.5-flash", base_url=server.url, client_kwargs={"api_key": "scripted"})
root = SequentialAgent(
    name="apiary",
    sub_agents=[
        ParallelAgent(
            name="survey",
            sub_agents=[
                LlmAgent(
                    name="weigher", model=model, instruction="Weigh the hive.", tools=[weigh], output_key="weight"
                ),
                LlmAgent(name="forager", model=model, instruction="Say what is in flower.", output_key="forage"),
            ],
        ),
        LlmAgent(
            name="keeper", model=model, include_contents="none", instruction="Advise the keeper.\n{weight}\n{forage}"
        ),
    ],
)


async def main():
    runner = InMemoryRunner(root, app_name="app")
    session = await runner.session_service.create_session(app_name="app", user_id="u")
    message = types.Content(role="user", parts=[types.Part(text="Does hive 3 need more room?")])
    async for _ in runner.run_async(user_id="u", session_id=session.id, new_message=message):
        pass
    return (await runner.session_service.get_session(app_name="app", user_id="u", session_id=session.id)).state


state = asyncio.run(main())
assert WEIGHT in text_of(server.requests[-1]) and FORAGE in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
