"""A loop revises one key, reading it each time, and asks for an optional key that a later round fills."""

import offline  # noqa: F401

NEEDS = "adk"
STEPS = ["writer", "critic"]
CALLS = 4
EXPECT = []

import asyncio

from google.adk.agents import LlmAgent, LoopAgent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.adk.tools import exit_loop
from scripted import call, in_turn, serve

PLAN = "Drain the boiler first and let it cool overnight. Replace the pressure valve, and never relight it before the flue is swept."
server = serve(
    in_turn(
        PLAN,
        "Say which size of valve is needed here.",
        "Drain and cool the boiler, fit a 15 mm valve, and sweep the flue before relighting.",
        call("exit_loop"),
    )
)
model = Gemini(model="gemini-2.5-flash", base_url=server.url)
root = LoopAgent(
    name="job",
    max_iterations=3,
    sub_agents=[
        LlmAgent(
            name="writer",
            model=model,
            include_contents="none",
            instruction="Write or revise the plan: {plan?} {remarks?}",
            output_key="plan",
        ),
        LlmAgent(
            name="critic",
            model=model,
            include_contents="none",
            instruction="Criticise: {plan}",
            tools=[exit_loop],
            output_key="remarks",
        ),
    ],
)
asyncio.run(InMemoryRunner(root).run_debug("Repair the boiler in flat 4.", quiet=True))

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
