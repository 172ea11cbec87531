"""The SDK's ToolOutputTrimmer cuts an agent-as-tool's report to a preview just before the turn that asks about its end."""

NEEDS = "openai-agents"
STEPS = ["coordinator", "surveyor"]
CALLS = 4
EXPECT = [
    {
        "kind": "truncated",
        "producer": ["surveyor", "survey"],
        "severity": "either",
        "lost": "limit axle loads to 7 tonnes",
    }
]

import asyncio

from agents import Agent, RunConfig, Runner, set_default_openai_client, set_trace_processors
from agents.extensions import ToolOutputTrimmer
from openai import AsyncOpenAI
from scripted import call, in_turn, serve, text_of

set_trace_processors([])  # removes the upload of traces, and leaves the SDK's tracing itself on

REPORT = (
    "The deck of the mill lane bridge was examined from both banks in dry weather. The surfacing is worn near the "
    "northern joint and two drains are blocked with silt. The parapets are sound, although their paint has failed "
    "along the downstream face. The bearings move freely and show only light staining. Under the second span the outer "
    "girder has lost about a fifth of its lower flange to corrosion, which is worse than at the previous visit. "
    "Scour around the central pier is unchanged. Until that girder is plated, limit axle loads to 7 tonnes."
)
server = serve(
    in_turn(
        call("survey", input="Survey the mill lane bridge."),
        REPORT,
        "The survey is complete.",
        "The part of the survey that I can see gives no load limit.",
    )
)
set_default_openai_client(AsyncOpenAI(base_url=f"{server.url}/v1", api_key="scripted"), use_for_tracing=False)
surveyor = Agent(name="surveyor", model="gpt-4o", instructions="Report on the structure.")
coordinator = Agent(
    name="coordinator",
    model="gpt-4o",
    instructions="Answer from surveys.",
    tools=[surveyor.as_tool("survey", "Have a structure surveyed.")],
)
config = RunConfig(call_model_input_filter=ToolOutputTrimmer(recent_turns=1))


async def main():
    first = await Runner.run(coordinator, "Have the mill lane bridge surveyed.", run_config=config)
    question = {"role": "user", "content": "What load limit did the survey set?"}
    await Runner.run(coordinator, [*first.to_input_list(), question], run_config=config)


asyncio.run(main())
last = text_of(server.requests[-1])
assert REPORT[:100] in last and "7 tonnes" not in last
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
