"""Only the user's messages are added to the list that each run is given."""

import offline  # noqa: F401

NEEDS = "openai-agents"
STEPS = ["adviser"]
CALLS = 2
EXPECT = [{"kind": "dropped", "severity": "note", "lost": "cold room"}]

from agents import Agent, Runner
from scripted import in_turn, serve

server = serve(
    in_turn(
        "Move the cold room first, as it takes two days to chill.",
        "Young drivers raise the premium by about 610 a year.",
    )
)
adviser, history = Agent(name="adviser", model="m"), []
for question in ("Plan the move of our bakery before the spring fair.", "What would it cost to insure the van?"):
    history.append({"role": "user", "content": question})
    Runner.run_sync(adviser, history)

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
