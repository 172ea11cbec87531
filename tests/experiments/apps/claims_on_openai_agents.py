"""The handoff's filter takes the tool's result away from the agent that decides."""

import json
from pathlib import Path

from agents import Agent, Runner, function_tool, handoff, set_default_openai_client, set_trace_processors
from agents.extensions.handoff_filters import remove_all_tools
from claims import assessment, note, server
from openai import AsyncOpenAI

set_trace_processors([])
set_default_openai_client(AsyncOpenAI(base_url=f"{server.url}/v1", api_key="scripted"), use_for_tracing=False)


@function_tool
def fetch_assessment(policy: str) -> str:
    """The assessor's report."""
    note("tool")
    return assessment(policy)


decider = Agent(name="decider", model="gpt-4o", instructions="Decide the claim.")
desk = Agent(
    name="desk",
    model="gpt-4o",
    instructions="Fetch the assessment, then hand over.",
    tools=[fetch_assessment],
    handoffs=[handoff(decider, input_filter=remove_all_tools)],
)
for line in Path("claims.jsonl").read_text().splitlines():
    print(Runner.run_sync(desk, json.loads(line)["input"]).final_output)
