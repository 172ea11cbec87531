"""A streamed run uses a tool and an agent as a tool, then hands over with no filter, so everything arrives."""

NEEDS = "openai-agents"
STEPS = ["intake", "converter", "scheduler"]
CALLS = 5
EXPECT = []

import asyncio

from agents import Agent, Runner, function_tool, set_default_openai_client, set_trace_processors
from openai import AsyncOpenAI
from scripted import call, in_turn, serve, text_of

set_trace_processors([])  # removes the upload of traces, and leaves the SDK's tracing itself on

SCHEDULE = (
    "Glaze firing for stoneware: climb to 2232 F over nine hours, hold for ten minutes, and cool with the lid shut."
)
CONVERTED = "2232 F is 1222 C, which the small electric kiln can reach with some margin."
server = serve(
    in_turn(
        call("firing_schedule", clay="stoneware"),
        call("convert", input="Give 2232 F in Celsius."),
        CONVERTED,
        call("transfer_to_scheduler"),
        "The small kiln is reserved from 08:00 for a nine hour climb to 1222 C.",
    )
)
set_default_openai_client(AsyncOpenAI(base_url=f"{server.url}/v1", api_key="scripted"), use_for_tracing=False)


@function_tool
def firing_schedule(clay: str) -> str:
    """The firing schedule of a clay."""
    return SCHEDULE


converter = Agent(name="converter", model="gpt-4o", instructions="Convert units.")
scheduler = Agent(name="scheduler", model="gpt-4o", instructions="Reserve a kiln.")
intake = Agent(
    name="intake",
    model="gpt-4o",
    instructions="Gather the facts, then hand over.",
    handoffs=[scheduler],
    tools=[firing_schedule, converter.as_tool("convert", "Convert units.")],
)


async def main():
    async for _ in Runner.run_streamed(intake, "Reserve a kiln for a stoneware glaze firing.").stream_events():
        pass


asyncio.run(main())
assert SCHEDULE in text_of(server.requests[-1]) and CONVERTED in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
