"""Two users' nearly identical requests run at once in separate sessions; one's texts are prefixes of the other's, but each gets its own whole."""

NEEDS = "adk"
STEPS = ["tracker", "replier"]
CALLS = 6
EXPECT = []

import asyncio
import os
import threading

os.environ.update(GOOGLE_GENAI_USE_VERTEXAI="false", GOOGLE_API_KEY="scripted")
from google.adk.agents import LlmAgent, SequentialAgent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.genai import types
from scripted import call, serve, text_of

ASK = (
    "My suitcase did not come out on the belt after the morning flight. Could you tell me where it is now? The tag is "
)
SCAN = "The bag missed its connection at the hub and was loaded on the evening flight, which lands at 19:05."
STATUS = "The suitcase missed its connection and is on the evening flight, landing at 19:05. A courier will deliver it tomorrow before noon."
EXTRA = {"550192": "", "550871": " Its handle was found broken, so a damage claim has been opened."}
together = threading.Barrier(2, timeout=10)


def locate_bag(tag: str) -> dict:
    """The last scan of a bag."""
    return {"scan": SCAN + EXTRA[tag]}


def answer(request):
    together.wait()  # keeps the two users' calls overlapping
    text = text_of(request)
    tag = next(tag for tag in EXTRA if tag in text)
    if "Write to the passenger" in text:
        return f"We are sorry about bag {tag}. It arrives at 19:05 tonight and will be with you by noon tomorrow.{EXTRA[tag]}"
    return STATUS + EXTRA[tag] if SCAN in text else call("locate_bag", tag=tag)


server = serve(answer)
model = Gemini(model="gemini-2.5-flash", base_url=server.url, client_kwargs={"api_key": "scripted"})
runner = InMemoryRunner(
    app_name="app",
    agent=SequentialAgent(
        name="baggage",
        sub_agents=[
            LlmAgent(
                name="tracker",
                model=model,
                instruction="Locate the bag. Late bags go by courier before noon next day.",
                tools=[locate_bag],
                output_key="status",
            ),
            LlmAgent(name="replier", model=model, instruction="Write to the passenger."),
        ],
    ),
)


async def handle(tag):
    session = await runner.session_service.create_session(app_name="app", user_id=f"user-{tag}")
    message = types.Content(role="user", parts=[types.Part(text=ASK + tag)])
    events = [
        event async for event in runner.run_async(user_id=session.user_id, session_id=session.id, new_message=message)
    ]
    return events[-1].content.parts[0].text


async def main():
    print(*await asyncio.gather(*map(handle, EXTRA)), sep="\n")


asyncio.run(main())
for tag, extra in EXTRA.items():
    mine = [text_of(request) for request in server.requests if tag in text_of(request)]
    assert (
        len(mine) == 3
        and ASK + tag in mine[-1]
        and STATUS + extra in mine[-1]
        and ("broken" in mine[-1]) == bool(extra)
    )
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
