"""The handoff's remove_all_tools filter strips the looked-up booking, so the next agent has to say that it cannot see it."""

NEEDS = "openai-agents"
STEPS = ["desk", "rebooker"]
CALLS = 3
EXPECT = [{"kind": "dropped", "producer": ["find_booking", "desk"], "severity": "either", "lost": "booking FRY-20418"}]

import asyncio

from agents import Agent, Runner, function_tool, handoff, set_default_openai_client, set_trace_processors
from agents.extensions.handoff_filters import remove_all_tools
from openai import AsyncOpenAI
from scripted import call, in_turn, serve, text_of

set_trace_processors([])  # removes the upload of traces, and leaves the SDK's tracing itself on

server = serve(
    in_turn(
        call("find_booking", plate="KT 552"),
        call("transfer_to_rebooker"),
        "I cannot see any booking details. Please send the booking reference.",
    )
)
set_default_openai_client(AsyncOpenAI(base_url=f"{server.url}/v1", api_key="scripted"), use_for_tracing=False)


@function_tool
def find_booking(plate: str) -> str:
    """Find the ferry booking of a vehicle."""
    return "Found booking FRY-20418 on the 06:40 sailing, a refrigerated lorry that needs a powered deck space."


rebooker = Agent(
    name="rebooker", model="gpt-4o", instructions="Move the booking that the desk found to the next sailing."
)
desk = Agent(
    name="desk",
    model="gpt-4o",
    instructions="Find the booking, then hand over.",
    tools=[find_booking],
    handoffs=[handoff(rebooker, input_filter=remove_all_tools)],
)
result = asyncio.run(Runner.run(desk, "The lorry with plate KT 552 will miss its ferry. Move it to a later one."))

assert result.last_agent is rebooker
assert "FRY-20418" in text_of(server.requests[1]) and "FRY-20418" not in text_of(server.requests[2])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
