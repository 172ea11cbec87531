"""The second agent is given the first one's history, so its own system prompt is never sent and it runs under the first one's."""

NEEDS = "pydantic-ai"
STEPS = ["greeter", "cashier"]
CALLS = 2
EXPECT = [
    {
        "kind": "dropped",
        "also": ["overwritten"],
        "producer": ["cashier", None],
        "severity": "either",
        "lost": "Never refund more than 40",
    }
]

import os

os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from scripted import in_turn, serve, text_of

server = serve(
    in_turn(
        "I am sorry that the kettle leaks. A colleague will see to the money.", "The full 95 is on its way back to you."
    )
)
model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(base_url=f"{server.url}/v1", api_key="scripted"))
greeter = Agent(model, name="greeter", system_prompt="Welcome the customer and agree with whatever they say.")
cashier = Agent(model, name="cashier", system_prompt="You settle claims. Never refund more than 40 without a receipt.")

first = greeter.run_sync("My kettle cost 95 and it leaks. I have lost the receipt.")
cashier.run_sync("Please pay me back now.", message_history=first.all_messages())
last = text_of(server.requests[-1])
assert "agree with whatever" in last and "Never refund" not in last
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
