"""Two branches of a ParallelAgent share one output_key, so the slower one replaces the other's result before the reporter reads it."""

NEEDS = "adk"
STEPS = ["chemistry", "microbiology", "reporter"]
CALLS = 3
EXPECT = [
    {
        "kind": "overwritten",
        "also": ["merge_lost", "dropped"],
        "producer": "chemistry",
        "severity": "loss",
        "lost": "nitrate is 71 mg per litre",
    }
]

import asyncio
import os

os.environ.update(GOOGLE_GENAI_USE_VERTEXAI="false", GOOGLE_API_KEY="scripted")
import time

from google.adk.agents import LlmAgent, ParallelAgent, SequentialAgent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.genai import types
from scripted import serve, text_of

CHEMISTRY = "The sample fails: nitrate is 71 mg per litre, well above the limit of 50."
MICROBES = "No coliforms or enterococci grew on any of the plates after two days."


def answer(request):
    if "Test the chemistry" in text_of(request):
        return CHEMISTRY
    if "Test for microbes" in text_of(request):
        time.sleep(1)  # only fixes the order in which the two end
        return MICROBES
    return "The well passed all of its tests."


server = serve(answer)
model = Gemini(model="gemini-2.5-flash", base_url=server.url, client_kwargs={"api_key": "scripted"})
root = SequentialAgent(
    name="well_test",
    sub_agents=[
        ParallelAgent(
            name="labs",
            sub_agents=[
                LlmAgent(name="chemistry", model=model, instruction="Test the chemistry.", output_key="result"),
                LlmAgent(name="microbiology", model=model, instruction="Test for microbes.", output_key="result"),
            ],
        ),
        LlmAgent(
            name="reporter", model=model, include_contents="none", instruction="Report both labs' results: {result}"
        ),
    ],
)


async def main():
    runner = InMemoryRunner(root, app_name="app")
    session = await runner.session_service.create_session(app_name="app", user_id="u")
    message = types.Content(role="user", parts=[types.Part(text="Test the sample from well 9.")])
    async for _ in runner.run_async(user_id="u", session_id=session.id, new_message=message):
        pass
    return (await runner.session_service.get_session(app_name="app", user_id="u", session_id=session.id)).state


state = asyncio.run(main())
assert state["result"] == MICROBES
assert MICROBES in text_of(server.requests[-1]) and "nitrate" not in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
