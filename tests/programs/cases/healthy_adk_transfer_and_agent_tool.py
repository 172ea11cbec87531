"""An agent hands over, and the next asks an expert and counts the call in the session's state."""

import offline  # noqa: F401

NEEDS = "adk"
STEPS = ["desk", "fitter", "expert"]
CALLS = 5
EXPECT = []

import asyncio

from google.adk.agents import LlmAgent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.adk.tools import AgentTool, ToolContext
from scripted import call, in_turn, serve

PLAN = "Drain the boiler first and let it cool overnight. Replace the pressure valve, and never relight it before the flue is swept."
server = serve(
    in_turn(
        call("transfer_to_agent", agent_name="fitter"),
        call("count"),
        call("expert", request="How is a boiler repaired?"),
        PLAN,
        "It will be done on Friday.",
    )
)
model = Gemini(model="gemini-2.5-flash", base_url=server.url)


def count(tool_context: ToolContext):
    """Count this job."""
    tool_context.state["jobs"] = tool_context.state.get("jobs", 0) + 1
    return {"status": "counted"}


fitter = LlmAgent(
    name="fitter", model=model, tools=[count, AgentTool(LlmAgent(name="expert", model=model, output_key="advice"))]
)
root = LlmAgent(name="desk", model=model, sub_agents=[fitter])
asyncio.run(InMemoryRunner(root).run_debug("Repair the boiler in flat 4.", quiet=True))

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
