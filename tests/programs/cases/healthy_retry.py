"""The first structured reply fails validation and is replaced by a nearly identical valid one, which the next agent gets whole."""

NEEDS = "pydantic-ai"
STEPS = ["extractor", "confirmer"]
CALLS = 3
EXPECT = []

import datetime
import os

os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from scripted import call, in_turn, serve, text_of

MAIL = (
    "We would like the small hall on the ninth of May 2031 for a chess tournament with about forty players. Please set out twenty "
    "tables in rows, keep the side room quiet for analysis, and leave the urn in the kitchen switched on."
)
NEEDED = "Twenty tables set out in rows, the side room kept quiet for analysis, and the kitchen urn left switched on."
LETTER = (
    "The small hall is yours on 9 May 2031 for forty players. We will set out twenty tables in rows, reserve the side room "
    "as a quiet space, and have the urn hot when you arrive."
)
server = serve(
    in_turn(
        call(
            "final_result",
            room="small hall",
            day="the ninth of May 2031",
            people="about forty players",
            requirements=NEEDED,
        ),
        call("final_result", room="small hall", day="2031-05-09", people=40, requirements=NEEDED),
        LETTER,
    )
)


class Booking(BaseModel):
    room: str
    day: datetime.date
    people: int
    requirements: str


model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=f"{server.url}/v1", api_key="scripted"))
extractor = Agent(model, name="extractor", output_type=Booking, retries=2, instructions="Extract the booking.")
confirmer = Agent(model, name="confirmer", instructions="Write a short confirmation of this booking.")

booking = extractor.run_sync(MAIL).output
print(confirmer.run_sync(booking.model_dump_json(indent=2)).output)
assert MAIL in text_of(server.requests[1]) and "valid integer" in text_of(server.requests[1])
assert (
    NEEDED in text_of(server.requests[2])
    and "2031-05-09" in text_of(server.requests[2])
    and "about forty" not in text_of(server.requests[2])
)
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
