"""A hand-written tool loop clips each tool result to 150 characters, which removes the clause that the question was about."""

NEEDS = "clients"
STEPS = ["answer"]
CALLS = 2
EXPECT = [{"kind": "truncated", "producer": ["read_terms", "answer", None], "severity": "loss", "at": "result[:150]"}]

import json

from openai import OpenAI
from scripted import call, in_turn, serve, text_of

server = serve(in_turn(call("read_terms", plan="standard"), "Yes, the standard plan covers the stored goods."))
client = OpenAI(base_url=f"{server.url}/v1", api_key="scripted")
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "read_terms",
            "parameters": {"type": "object", "properties": {"plan": {"type": "string"}}},
        },
    }
]


def read_terms(plan):
    return (
        f"The {plan} plan covers goods kept in a locked storage unit against fire, theft and impact, up to the value "
        "declared when the unit was rented. Claims must be made within thirty days. In basement units, "
        "flood damage is not covered."
    )


def answer(question):
    messages = [{"role": "user", "content": question}]
    while True:
        message = client.chat.completions.create(model="gpt-4o", messages=messages, tools=TOOLS).choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for asked in message.tool_calls:
            result = read_terms(**json.loads(asked.function.arguments))
            messages.append({"role": "tool", "tool_call_id": asked.id, "content": result[:150] + "... [truncated]"})


answer("Does the standard plan cover a flood in a basement unit?")
assert "locked storage unit" in text_of(server.requests[1]) and "not covered" not in text_of(server.requests[1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
