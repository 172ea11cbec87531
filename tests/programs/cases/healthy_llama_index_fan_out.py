"""Workers run in parallel, each in a workflow of its own with the same key, and a step collects their answers."""

import offline  # noqa: F401

NEEDS = "llama-index"
STEPS = ["ask", "collect"]
CALLS = 3
EXPECT = []

import asyncio

from llama_index.core.workflow import Context, Event, StartEvent, StopEvent, Workflow, step
from llama_index.llms.openai import OpenAI
from scripted import serve, text_of

PLAN = "Drain the boiler first and let it cool overnight. Replace the pressure valve, and never relight it before the flue is swept."

FOUND = {"boiler": PLAN, "roof": "The roof is sound and its gutters are clear."}
server = serve(
    lambda request: next(
        (text for part, text in FOUND.items() if f"Inspect the {part}" in text_of(request)), "Repair the boiler."
    )
)
llm = OpenAI(model="gpt-4o")


class Part(Event):
    name: str


class Found(Event):
    text: str


class Inspection(Workflow):
    @step
    async def look(self, ctx: Context, ev: StartEvent) -> Found:
        await ctx.store.set("found", str(await llm.acomplete(f"Inspect the {ev.part}.")))
        await asyncio.sleep(0.3)
        return Found(text="")

    @step
    async def tell(self, ctx: Context, ev: Found) -> StopEvent:
        return StopEvent(await ctx.store.get("found"))


class Survey(Workflow):
    @step
    async def split(self, ctx: Context, ev: StartEvent) -> Part | None:
        for name in FOUND:
            ctx.send_event(Part(name=name))

    @step(num_workers=2)
    async def ask(self, ev: Part) -> Found:
        return Found(text=await Inspection().run(part=ev.name))

    @step
    async def collect(self, ctx: Context, ev: Found) -> StopEvent | None:
        if found := ctx.collect_events(ev, [Found, Found]):
            return StopEvent(str(await llm.acomplete("Sum up: " + " ".join(each.text for each in found))))


async def main():
    await Survey().run()


asyncio.run(main())

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
