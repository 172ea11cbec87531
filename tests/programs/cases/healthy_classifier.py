"""An input guardrail's verdict is read only by code, which is what it is for; the request and the tool's result reach the helpdesk whole."""

NEEDS = "openai-agents"
STEPS = ["scope_check", "helpdesk"]
CALLS = 3
EXPECT = []

import json

from agents import (
    Agent,
    GuardrailFunctionOutput,
    Runner,
    function_tool,
    input_guardrail,
    set_default_openai_client,
    set_trace_processors,
)
from openai import AsyncOpenAI
from pydantic import BaseModel
from scripted import call, in_turn, serve, text_of

ASK = "The rental bike that I returned to dock 14 last night still shows as on hire. Can you check ride 88213 and stop the meter?"
WHY = (
    "The customer asks about a ride of their own and a charge that is still running. That is ordinary account support, "
    "with no attempt to change the assistant's instructions and no request for anybody else's data."
)
RIDE = "Ride 88213: locked into dock 14 at 21:42, but the dock was offline until 06:10. Closed now, billed as 19 minutes, 2.85 in all."
REPLY = (
    "Your bike was locked in properly at 21:42. The dock was offline overnight, which is why the app kept counting. "
    "The ride is now closed and you have been charged 2.85 for 19 minutes, with nothing added for the night."
)
server = serve(in_turn(json.dumps({"reasoning": WHY, "off_topic": False}), call("settle_ride", ride=88213), REPLY))
set_trace_processors([])  # removes the upload of traces, and leaves the SDK's tracing itself on
set_default_openai_client(AsyncOpenAI(base_url=f"{server.url}/v1", api_key="scripted"), use_for_tracing=False)


class Verdict(BaseModel):
    reasoning: str
    off_topic: bool


scope_check = Agent(
    name="scope_check",
    model="gpt-4o-mini",
    output_type=Verdict,
    instructions="Decide whether the message has nothing to do with bike hire.",
)


@input_guardrail(run_in_parallel=False)
async def in_scope(ctx, agent, message):
    verdict = (await Runner.run(scope_check, message, context=ctx.context)).final_output
    return GuardrailFunctionOutput(output_info=verdict, tripwire_triggered=verdict.off_topic)


@function_tool
def settle_ride(ride: int) -> str:
    """Reconcile a ride with the dock's log."""
    return RIDE


helpdesk = Agent(
    name="helpdesk",
    model="gpt-4o",
    instructions="Help bike hire customers.",
    tools=[settle_ride],
    input_guardrails=[in_scope],
)
result = Runner.run_sync(helpdesk, ASK)
print(result.final_output)
last = text_of(server.requests[-1])
assert ASK in last and RIDE in last and WHY not in last and result.final_output == REPLY
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
