"""A judge's score is read by code, and its feedback goes back to the writer whole."""

import offline  # noqa: F401

NEEDS = "openai-agents"
STEPS = ["writer", "judge"]
CALLS = 4
EXPECT = []

from agents import Agent, Runner, trace
from pydantic import BaseModel
from scripted import in_turn, serve

server = serve(
    in_turn(
        "The harbour fair opens on Saturday with boats and stalls.",
        '{"passed": false, "feedback": "Give the opening hour and say that entry is free."}',
        "The harbour fair opens at ten on Saturday, and entry is free.",
        '{"passed": true, "feedback": "It now has everything that a visitor needs."}',
    )
)


class Mark(BaseModel):
    passed: bool
    feedback: str


writer, judge = Agent(name="writer", model="m"), Agent(name="judge", model="m", output_type=Mark)
items = [{"role": "user", "content": "Announce the harbour fair."}]
with trace("notice"):
    while True:
        items = Runner.run_sync(writer, items).to_input_list()
        mark = Runner.run_sync(judge, items).final_output
        if mark.passed:
            break
        items.append({"role": "user", "content": f"Feedback: {mark.feedback}"})

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
