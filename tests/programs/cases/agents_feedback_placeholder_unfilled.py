"""A string lacks its `f`, so the reviser is sent the literal `{audit.final_output}`. The auditor's objections reach no model."""

NEEDS = "openai-agents"
STEPS = ["writer", "auditor", "reviser"]
CALLS = 3
EXPECT = [{"kind": "dropped", "producer": ["auditor", None], "severity": "loss"}]

import asyncio

from agents import Agent, Runner, set_default_openai_client, set_trace_processors, trace
from openai import AsyncOpenAI
from scripted import in_turn, serve, text_of

set_trace_processors([])  # removes the upload of traces, and leaves the SDK's tracing itself on

server = serve(
    in_turn(
        "The charity raised 82,000 pounds this year and spent 9 percent of it on administration. It housed 140 families, a record.",
        "The accounts show 28,000 pounds raised, not 82,000: two digits are swapped. The figure of 140 counts people and not families.",
        "This year the charity raised a splendid 82,000 pounds and found homes for 140 families.",
    )
)
set_default_openai_client(AsyncOpenAI(base_url=f"{server.url}/v1", api_key="scripted"), use_for_tracing=False)
writer = Agent(name="writer", model="gpt-4o", instructions="Write the paragraph that is asked for.")
auditor = Agent(name="auditor", model="gpt-4o", instructions="List every error in the paragraph.")
reviser = Agent(name="reviser", model="gpt-4o", instructions="Correct the paragraph as the audit says.")


async def main():
    with trace("annual report"):
        draft = await Runner.run(writer, "Write the opening paragraph of the housing charity's annual report.")
        audit = await Runner.run(auditor, draft.final_output)
        return await Runner.run(reviser, f"Paragraph:\n{draft.final_output}\n" "Audit:\n{audit.final_output}")  # fmt: skip


asyncio.run(main())
assert "{audit.final_output}" in text_of(server.requests[2]) and "digits are swapped" not in text_of(server.requests)
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
