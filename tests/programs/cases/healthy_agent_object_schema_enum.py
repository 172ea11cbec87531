"""A function is handed an agent object whose tool schema lists five actions. The schema is sent whole; the prompt's prose happens to name the first three."""

NEEDS = "clients"
STEPS = []
CALLS = 2
EXPECT = []

from dataclasses import dataclass, field

from openai import OpenAI
from scripted import in_turn, serve

server = serve(
    in_turn(
        "Bay four holds twelve pallets of tinned tomatoes, all received on Monday.",
        "Two pallets in bay nine are past their date and should be written off.",
    )
)
client = OpenAI(base_url=f"{server.url}/v1", api_key="scripted")
ACTIONS = ["list_pallets", "count_stock", "move_pallet", "write_off", "reprint_label"]
TOOL = {
    "type": "function",
    "function": {
        "name": "warehouse",
        "parameters": {"type": "object", "properties": {"action": {"type": "string", "enum": ACTIONS}}},
    },
}


@dataclass
class Clerk:
    rules: str = "You keep the warehouse books. Use list_pallets first, then count_stock, and move_pallet only when a bay is full."
    tools: list = field(default_factory=lambda: [TOOL])


def carry_out(clerk, job):
    messages = [{"role": "system", "content": clerk.rules}, {"role": "user", "content": job}]
    return (
        client.chat.completions.create(model="gpt-4o", messages=messages, tools=clerk.tools).choices[0].message.content
    )


clerk = Clerk()
carry_out(clerk, "Say what is stored in bay four and when it came in.")
carry_out(clerk, "Say whether anything in bay nine is out of date.")
assert all(r["tools"][0]["function"]["parameters"]["properties"]["action"]["enum"] == ACTIONS for r in server.requests)
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
