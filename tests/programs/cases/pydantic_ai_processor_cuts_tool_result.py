"""A history processor clips every tool result, so the model never reads the end of the lease."""

import offline  # noqa: F401

NEEDS = "pydantic-ai"
STEPS = ["reader"]
CALLS = 2
EXPECT = [{"kind": "truncated", "producer": "lease", "severity": "loss", "lost": "no pets"}]

from pydantic_ai import Agent
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.messages import ToolReturnPart
from scripted import call, in_turn, serve, text_of

server = serve(in_turn(call("lease"), "Nothing forbids a dog."))


def clip(messages):
    for part in messages[-1].parts:
        if isinstance(part, ToolReturnPart):
            part.content = part.content[:60]
    return messages


reader = Agent("openai-chat:gpt-4o", capabilities=[ProcessHistory(clip)])


@reader.tool_plain
def lease():
    return "The flat is let for twelve months from the first of May, at 900 a month. The tenant shall keep no pets of any kind."


reader.run_sync("May I keep a dog in the flat?")
assert "no pets" not in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
