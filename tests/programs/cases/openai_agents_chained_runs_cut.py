"""The program hands one agent's plan to the next, cut to 50 characters."""

import offline  # noqa: F401

NEEDS = "openai-agents"
STEPS = ["planner", "fitter"]
CALLS = 2
EXPECT = [{"kind": "truncated", "producer": "planner", "severity": "loss", "lost": "before the flue is swept"}]

from agents import Agent, Runner
from scripted import in_turn, serve, text_of

PLAN = "Drain the boiler first and let it cool overnight. Replace the pressure valve, and never relight it before the flue is swept."

server = serve(in_turn(PLAN, "Drained, cooled and relit."))
plan = Runner.run_sync(Agent(name="planner", model="m"), "Plan the boiler's repair.").final_output
Runner.run_sync(Agent(name="fitter", model="m"), f"Do this: {plan[:50]}")
assert "flue" not in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
