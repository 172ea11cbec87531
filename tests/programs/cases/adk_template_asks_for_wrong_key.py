"""The fitter's instruction names an optional key that nobody wrote, so the plan never reaches it."""

import offline  # noqa: F401

NEEDS = "adk"
STEPS = ["planner", "fitter"]
CALLS = 3
EXPECT = [{"kind": "dropped", "severity": "loss", "lost": ""}]

import asyncio

from google.adk.agents import LlmAgent, SequentialAgent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from scripted import in_turn, serve, text_of

PLAN = "Drain the boiler first and let it cool overnight. Replace the pressure valve, and never relight it before the flue is swept."
server = serve(in_turn(PLAN, "Friday is free.", "I have no plan."))
model = Gemini(model="gemini-2.5-flash", base_url=server.url)
root = SequentialAgent(
    name="job",
    sub_agents=[
        LlmAgent(name="planner", model=model, output_key="plan"),
        LlmAgent(name="booker", model=model),
        LlmAgent(name="fitter", model=model, include_contents="none", instruction="Follow this: {repair_plan?}"),
    ],
)
asyncio.run(InMemoryRunner(root).run_debug("Repair the boiler in flat 4.", quiet=True))
assert "flue" not in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
