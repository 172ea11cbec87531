"""A validator asks again, and the validated fields then go whole to a second agent."""

import offline  # noqa: F401

NEEDS = "pydantic-ai"
STEPS = ["extractor", "booker"]
CALLS = 3
EXPECT = []

from pydantic import BaseModel
from pydantic_ai import Agent, ModelRetry
from scripted import call, in_turn, serve

server = serve(
    in_turn(
        call("final_result", town="somewhere on the northern coast", nights=0),
        call("final_result", town="Berwick upon Tweed", nights=2),
        "Booked for two nights.",
    )
)


class Trip(BaseModel):
    town: str
    nights: int


extractor, booker = Agent("openai-chat:gpt-4o", output_type=Trip), Agent("openai-chat:gpt-4o")


@extractor.output_validator
def positive(trip: Trip):
    if not trip.nights:
        raise ModelRetry("Count the nights again.")
    return trip


trip = extractor.run_sync("A weekend in the border town with the three bridges, please.").output
booker.run_sync(f"Book {trip.nights} nights in {trip.town}.")

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
