"""A step puts only the start of its model's plan into the event for the next."""

import offline  # noqa: F401

NEEDS = "llama-index"
STEPS = ["plan", "repair"]
CALLS = 2
EXPECT = [{"kind": "truncated", "producer": "plan", "severity": "loss", "lost": "before the flue is swept"}]

import asyncio

from llama_index.core.workflow import Event, StartEvent, StopEvent, Workflow, step
from llama_index.llms.openai import OpenAI
from scripted import in_turn, serve, text_of

PLAN = "Drain the boiler first and let it cool overnight. Replace the pressure valve, and never relight it before the flue is swept."

server = serve(in_turn(PLAN, "Drained, cooled and relit."))
llm = OpenAI(model="gpt-4o")


class Planned(Event):
    text: str


class Job(Workflow):
    @step
    async def plan(self, ev: StartEvent) -> Planned:
        return Planned(text=(await llm.acomplete(f"Plan the repair of {ev.thing}.")).text[:50])

    @step
    async def repair(self, ev: Planned) -> StopEvent:
        return StopEvent(str(await llm.acomplete(f"Do this: {ev.text}")))


async def main():
    await Job().run(thing="the boiler")


asyncio.run(main())
assert "flue" not in text_of(server.requests[-1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
