"""A guardrail's agent gives a verdict that only code reads, and a session carries the first turn into the second."""

import offline  # noqa: F401

NEEDS = "openai-agents"
STEPS = ["screener", "adviser"]
CALLS = 4
EXPECT = []

from agents import Agent, GuardrailFunctionOutput, Runner, SQLiteSession, input_guardrail
from pydantic import BaseModel
from scripted import serve, text_of

VERDICT = '{"on_topic": true, "reasoning": "The question is about keeping bees, which we cover."}'
server = serve(
    lambda request: VERDICT if "Screen" in text_of(request) else "Feed them heavy syrup until the end of September."
)


class Verdict(BaseModel):
    on_topic: bool
    reasoning: str


screener = Agent(name="screener", model="m", instructions="Screen the question.", output_type=Verdict)


@input_guardrail
async def on_topic(ctx, agent, asked):
    verdict = (await Runner.run(screener, asked)).final_output
    return GuardrailFunctionOutput(output_info=verdict, tripwire_triggered=not verdict.on_topic)


adviser = Agent(name="adviser", model="m", input_guardrails=[on_topic])
session = SQLiteSession("keeper")
Runner.run_sync(adviser, "How do I feed my bees in autumn?", session=session)
Runner.run_sync(adviser, "And what if the month is cold?", session=session)

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
