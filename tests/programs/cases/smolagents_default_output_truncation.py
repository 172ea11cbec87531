"""A tool returns over 20,000 characters and smolagents cuts out the middle by default, which held the only fault in the log."""

NEEDS = "smolagents"
STEPS = ["log_reader"]
CALLS = 2
EXPECT = [{"kind": "truncated", "producer": "read_log", "severity": "loss", "lost": "compressor tripped"}]

import os

os.environ.update(HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
from scripted import in_turn, serve, text_of
from smolagents import CodeAgent, OpenAIServerModel, tool

lines = [f"Reading {n:04}: the cold room held at {2 + n % 7 / 10:.1f} C with the door shut." for n in range(500)]
lines[250] = "Reading 0250: FAULT, the compressor tripped and the room reached 14.8 C."
server = serve(
    in_turn(
        "Thought: read it.\n<code>\nread_log()\n</code>",
        "Thought: all normal.\n<code>\nfinal_answer('The log shows no faults.')\n</code>",
    )
)
model = OpenAIServerModel("gpt-4o", api_base=f"{server.url}/v1", api_key="scripted")


@tool
def read_log() -> str:
    """Return the cold room's whole log."""
    return "\n".join(lines)


CodeAgent(tools=[read_log], model=model, name="log_reader", verbosity_level=-1).run(
    "Does the cold room's log show a fault?"
)
last = text_of(server.requests[-1])
assert lines[0] in last and lines[-1] in last and "compressor tripped" not in last
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
