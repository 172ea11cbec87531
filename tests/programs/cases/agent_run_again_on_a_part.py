"""A writer drafts from the whole brief. A second run of it, which remembers nothing, revises from the brief's start."""

import offline  # noqa: F401

NEEDS = "openai-agents"
STEPS = ["writer"]
CALLS = 2
EXPECT = [{"kind": "truncated", "severity": "loss", "lost": "closed to dogs", "at": "BRIEF[:90]"}]

from agents import Agent, Runner, trace
from scripted import serve, text_of

BRIEF = (
    "Write a leaflet for the coast path between the harbour and the old lighthouse, for families. "
    "The northern steps are being rebuilt until October. The beach is closed to dogs from May onwards."
)
DRAFT = "Walk from the harbour to the old lighthouse in about an hour, with the sea on your left all the way."
server = serve(
    lambda request: "A gentle hour beside the sea, from boats to beacon." if "Revise" in text_of(request) else DRAFT
)
writer = Agent(name="writer", model="m", instructions="You write short leaflets.")

with trace("leaflet"):
    draft = Runner.run_sync(writer, BRIEF).final_output
    print(Runner.run_sync(writer, f"Revise this draft: {draft}\nThe brief: {BRIEF[:90]}").final_output)

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
