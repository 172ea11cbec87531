"""ReActAgent puts its own header in the place of the history's system message."""

import offline  # noqa: F401

NEEDS = "llama-index"
STEPS = ["adviser"]
CALLS = 1
EXPECT = [{"kind": "dropped", "severity": "note", "lost": "Never promise"}]

import asyncio

from llama_index.core.agent.workflow import ReActAgent
from llama_index.core.llms import ChatMessage
from llama_index.llms.openai import OpenAI
from scripted import in_turn, serve, text_of

server = serve(in_turn("Move the cold room first, as it takes two days to chill."))
agent = ReActAgent(name="adviser", llm=OpenAI(model="gpt-4o", api_base=f"{server.url}/v1", api_key="scripted"))


async def main():
    await agent.run(
        "Plan the move of our bakery before the spring fair.",
        chat_history=[ChatMessage(role="system", content="Never promise a date before the inspection is booked.")],
    )


asyncio.run(main())
assert "Never promise" not in text_of(server.requests[0])

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
