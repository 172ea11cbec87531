"""Code runs one agent for each of five suppliers and hands the buyer `results[:3]`. The checks are typed outputs. Two of them reach no model and are not in the answer."""

NEEDS = "openai-agents"
STEPS = ["checker", "buyer"]
CALLS = 6
EXPECT = [{"kind": "dropped", "also": ["truncated"], "producer": ["checker", None], "severity": "loss", "at": "[:3]"}]

import asyncio
import json

from agents import Agent, Runner, set_default_openai_client, set_trace_processors, trace
from openai import AsyncOpenAI
from pydantic import BaseModel
from scripted import serve, text_of

set_trace_processors([])  # removes the upload of traces, and leaves the SDK's tracing itself on

CHECKS = {
    "Arden": "Arden quotes 4.10 euros a kilo for rye flour, delivers on Tuesdays, and asks for orders of 500 kilos or more.",
    "Brisk": "Brisk is at 3.95 euros, but two of its last six deliveries to other bakeries came more than a day late.",
    "Colby": "Colby mills to order at 4.60 euros and is the only one of them with an organic certificate for 2026.",
    "Dunmore": "Dunmore undercuts everyone with 3.20 euros, delivers daily, and has had no complaint in five years.",
    "Elstow": "Elstow reports that ergot was found in rye from Arden last month, and recalled its own blended stock.",
}
server = serve(
    lambda r: (
        "Buy from Arden."
        if "Choose" in text_of(r)
        else json.dumps({"summary": next(v for k, v in CHECKS.items() if k in text_of(r))})
    )
)
set_default_openai_client(AsyncOpenAI(base_url=f"{server.url}/v1", api_key="scripted"), use_for_tracing=False)


class Check(BaseModel):
    summary: str


checker = Agent(
    name="checker", model="gpt-4o", instructions="Check the supplier's price and record.", output_type=Check
)
buyer = Agent(name="buyer", model="gpt-4o", instructions="Choose one supplier from the checks.")


async def check_all(names):
    runs = await asyncio.gather(*(Runner.run(checker, f"Check the flour supplier {name}.") for name in names))
    return [run.final_output.summary for run in runs][:3]


async def main():
    with trace("choose a supplier"):
        checks = await check_all(list(CHECKS))
        return await Runner.run(buyer, "Who should supply our rye flour?\n" + "\n".join(checks))


asyncio.run(main())
assert (
    "organic certificate" in text_of(server.requests[-1])
    and "ergot" not in text_of(server.requests)
    and "3.20" not in text_of(server.requests)
)
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
