"""A tool saves each note under the same key of the workflow's state, so the second replaces the first before the reporter's tool reads them."""

NEEDS = "llama-index"
STEPS = ["inspector", "reporter"]
CALLS = 5
EXPECT = [
    {
        "kind": "overwritten",
        "also": ["dropped"],
        "producer": ["inspect", "inspector"],
        "severity": "loss",
        "lost": "the swing's left chain is worn through",
    }
]

import asyncio
import os

os.environ.update(HF_HUB_OFFLINE="1")  # the tokenizer that is used comes inside llama-index-core
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.core.workflow import Context
from llama_index.llms.openai import OpenAI
from scripted import call, in_turn, serve, text_of

FOUND = {
    "swing": "Urgent: the swing's left chain is worn through to half of its thickness at the top link.",
    "slide": "The slide is firmly fixed, and its surface and handrails are in good condition.",
}
server = serve(
    in_turn(
        call("inspect", item="swing"),
        call("inspect", item="slide"),
        call("handoff", to_agent="reporter", reason="Both notes are saved."),
        call("read_notes"),
        "The playground needs no repairs.",
    )
)
llm = OpenAI(model="gpt-4o", api_base=f"{server.url}/v1", api_key="scripted")


async def inspect(ctx: Context, item: str) -> str:
    """Inspect an item and save the note."""
    async with ctx.store.edit_state() as store:
        store["state"]["notes"] = FOUND[item]
    return "Saved."


async def read_notes(ctx: Context) -> str:
    """Read all saved notes."""
    return (await ctx.store.get("state"))["notes"]


workflow = AgentWorkflow(
    root_agent="inspector",
    initial_state={"notes": ""},
    agents=[
        FunctionAgent(
            name="inspector", description="Inspects.", system_prompt="Inspect, then hand off.", tools=[inspect], llm=llm
        ),
        FunctionAgent(
            name="reporter",
            description="Reports.",
            system_prompt="List repairs from the notes.",
            tools=[read_notes],
            llm=llm,
        ),
    ],
)


async def main():
    await workflow.run(user_msg="Inspect the playground's swing and slide, and list the repairs.")


asyncio.run(main())
assert FOUND["slide"] in text_of(server.requests[-1])
assert not any("left chain" in text_of(request) for request in server.requests)
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
