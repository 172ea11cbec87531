"""The delegate's model returns a restriction that its output_type has no field for, so validation silently discards it before the parent reads the quote."""

NEEDS = "pydantic-ai"
STEPS = ["shipper", "quoter"]
CALLS = 3
EXPECT = [
    {"kind": "dropped", "producer": ["quoter", "get_quote"], "severity": "loss", "lost": "lithium cells are refused"}
]

import os

os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
from pydantic import BaseModel
from pydantic_ai import Agent, RunContext
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from scripted import call, in_turn, serve, text_of

server = serve(
    in_turn(
        call("get_quote", goods="12 cartons of lithium cells"),
        call(
            "final_result",
            service="overnight air freight",
            price=410,
            restriction="Loose lithium cells are refused on this service and must travel by road.",
        ),
        "Send the cells by overnight air freight for 410. There are no restrictions.",
    )
)
model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=f"{server.url}/v1", api_key="scripted"))


class Quote(BaseModel):
    service: str
    price: int


quoter = Agent(model, name="quoter", output_type=Quote, instructions="Quote a service, with any restriction.")
shipper = Agent(model, name="shipper", instructions="Recommend a service and state its restrictions.")


@shipper.tool
async def get_quote(ctx: RunContext, goods: str) -> Quote:
    return (await quoter.run(f"Quote for {goods}.", usage=ctx.usage)).output


shipper.run_sync("How should 12 cartons of lithium cells be sent?")
last = text_of(server.requests[-1])
assert "overnight air freight" in last and "refused" not in last
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
