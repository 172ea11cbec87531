"""A long tool result overfills the workflow's memory, which then gives only the last message, so the agent that takes over never sees the request."""

NEEDS = "llama-index"
STEPS = ["fetcher", "auditor"]
CALLS = 3
EXPECT = [
    {
        "kind": "dropped",
        "also": ["truncated", "context_overflow"],
        "producer": [None, "fetcher"],
        "severity": "loss",
        "lost": "ignore the boiler room",
    }
]

import asyncio
import os

os.environ.update(HF_HUB_OFFLINE="1")  # the tokenizer that is used comes inside llama-index-core
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.llms.openai import OpenAI
from scripted import call, in_turn, serve, text_of

server = serve(
    in_turn(
        call("meter_log"), call("handoff", to_agent="auditor", reason="The log is fetched."), "What should I audit?"
    )
)
llm = OpenAI(
    model="gpt-4", api_base=f"{server.url}/v1", api_key="scripted"
)  # a window of 8,192, and the default memory is three quarters of it


def meter_log() -> str:
    """Fetch the meter readings."""
    return "\n".join(f"Meter {n} on floor {n % 7} used {n * 53 % 389} units." for n in range(520))


workflow = AgentWorkflow(
    root_agent="fetcher",
    agents=[
        FunctionAgent(
            name="fetcher",
            description="Fetches logs.",
            system_prompt="Fetch the log, then hand off.",
            tools=[meter_log],
            llm=llm,
        ),
        FunctionAgent(name="auditor", description="Audits.", system_prompt="Do the audit that was asked for.", llm=llm),
    ],
)


async def main():
    await workflow.run(user_msg="Find the three greediest meters, and ignore the boiler room on floor 0.")


asyncio.run(main())
last = text_of(server.requests[-1])
assert "Do the audit" in last and "boiler room" not in last and "Meter 12 " not in last
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
