"""An after_tool_callback clips the manual that a tool returned."""

import offline  # noqa: F401

NEEDS = "adk"
STEPS = ["fitter"]
CALLS = 2
EXPECT = [{"kind": "truncated", "producer": "manual", "severity": "loss", "lost": "before the flue is swept"}]

import asyncio

from google.adk.agents import LlmAgent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from scripted import call, in_turn, serve, text_of

PLAN = "Drain the boiler first and let it cool overnight. Replace the pressure valve, and never relight it before the flue is swept."
server = serve(in_turn(call("manual"), "Relight it."))
model = Gemini(model="gemini-2.5-flash", base_url=server.url)


def manual():
    """The boiler's manual."""
    return {"text": PLAN}


def clip(tool, args, tool_context, tool_response):
    return {"text": tool_response["text"][:50]}


root = LlmAgent(name="fitter", model=model, tools=[manual], after_tool_callback=clip)
asyncio.run(InMemoryRunner(root).run_debug("Repair the boiler in flat 4.", quiet=True))
assert "flue" not in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
