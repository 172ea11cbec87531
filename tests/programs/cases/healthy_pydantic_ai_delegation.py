"""A parent delegates through a tool and a second agent continues from its whole history, so nothing is lost."""

NEEDS = "pydantic-ai"
STEPS = ["guide", "tide_reader", "notice_writer"]
CALLS = 4
EXPECT = []

import os

os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
from pydantic import BaseModel
from pydantic_ai import Agent, RunContext
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from scripted import call, in_turn, serve, text_of

ADVICE = "The causeway is dry for about two hours on either side of low water."
PLAN = "Cross at 10:00 and start back by 13:00, well inside the dry period."
server = serve(
    in_turn(
        call("read_tides", place="the island causeway"),
        call("final_result", low_water="11:35", advice=ADVICE),
        PLAN,
        "Island walk: leave 10:00, return from 13:00.",
    )
)
model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=f"{server.url}/v1", api_key="scripted"))


class Tide(BaseModel):
    low_water: str
    advice: str


tide_reader = Agent(model, name="tide_reader", output_type=Tide)
guide = Agent(model, name="guide", instructions="Plan walks.")
notice_writer = Agent(model, name="notice_writer", instructions="Write one-line notices.")


@guide.tool
async def read_tides(ctx: RunContext, place: str) -> Tide:
    return (await tide_reader.run(f"Saturday's tide at {place}.", usage=ctx.usage)).output


planned = guide.run_sync("Plan Saturday's walk over the island causeway.")
notice_writer.run_sync("Write the notice.", message_history=planned.all_messages())
assert all(text in text_of(server.requests[-1]) for text in (ADVICE, PLAN, "11:35"))
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
