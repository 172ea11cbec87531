"""A tool adds each note to a dict in the shared state under its own title, and the reporter reads them all."""

import offline  # noqa: F401

NEEDS = "llama-index"
STEPS = ["inspector", "reporter"]
CALLS = 5
EXPECT = []

import asyncio

from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.core.workflow import Context
from llama_index.llms.openai import OpenAI
from scripted import call, in_turn, serve

PLAN = "Drain the boiler first and let it cool overnight. Replace the pressure valve, and never relight it before the flue is swept."

server = serve(
    in_turn(
        call("note", title="boiler", text=PLAN),
        call("note", title="roof", text="The roof is sound and its gutters are clear."),
        call("handoff", to_agent="reporter", reason="Both are saved."),
        call("read_notes"),
        "Repair the boiler.",
    )
)
llm = OpenAI(model="gpt-4o")


async def note(ctx: Context, title: str, text: str):
    """Save a note."""
    async with ctx.store.edit_state() as store:
        if "notes" not in store["state"]:
            store["state"]["notes"] = {}
        store["state"]["notes"][title] = text
    return "Saved."


async def read_notes(ctx: Context):
    """Read the notes."""
    return str((await ctx.store.get("state")).get("notes"))


agents = [
    FunctionAgent(name="inspector", description="Inspects.", tools=[note], llm=llm),
    FunctionAgent(name="reporter", description="Reports.", tools=[read_notes], llm=llm),
]


async def main():
    await AgentWorkflow(agents, root_agent="inspector").run("Survey the house.")


asyncio.run(main())

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
