"""Each Responses request carries only what is new and names the previous response, so the server holds the request, tool result and replies."""

NEEDS = "clients"
STEPS = ["diagnose", "follow_up"]
CALLS = 4
EXPECT = []

import json

from openai import OpenAI
from scripted import call, in_turn, serve, text_of

ASK = (
    "Greenhouse 2 was far too humid this morning and the cucumbers have grey patches. Find out what happened overnight."
)
LOG = "22:00 vents closed on schedule. 01:15 circulation fan tripped on overload. 04:00 humidity 97 percent. 06:30 vents opened."
REPLIES = [
    "The circulation fan tripped at 01:15 with the vents shut, and humidity reached 97 percent by 04:00. Still, wet air like that favours grey mould.",
    "Cut off the marked leaves and carry them out in a bag. Then check that the fan's blades turn freely before you reset its overload switch.",
    "Night shift: the fan in house 2 tripped at 01:15 yesterday. Check that it is running at midnight and at 03:00, and crack the vents if it is not.",
]
server = serve(in_turn(call("climate_log", house=2), *REPLIES))
client = OpenAI(base_url=f"{server.url}/v1", api_key="scripted")
TOOLS = [
    {
        "type": "function",
        "name": "climate_log",
        "description": "Last night's events.",
        "parameters": {"type": "object", "properties": {"house": {"type": "integer"}}, "required": ["house"]},
    }
]


def climate_log(house):
    return LOG


def diagnose(question):
    response = client.responses.create(model="gpt-4o", input=question, tools=TOOLS, store=True)
    while calls := [item for item in response.output if item.type == "function_call"]:
        outputs = [
            {"type": "function_call_output", "call_id": c.call_id, "output": climate_log(**json.loads(c.arguments))}
            for c in calls
        ]
        response = client.responses.create(model="gpt-4o", input=outputs, tools=TOOLS, previous_response_id=response.id)
    return response


def follow_up(previous, question):
    return client.responses.create(model="gpt-4o", input=question, previous_response_id=previous.id)


response = diagnose(ASK)
for question in ("What should I do about it today?", "Now write a note about all that for the night shift."):
    response = follow_up(response, question)
print(response.output_text)
assert len({request["previous_response_id"] for request in server.requests[1:]}) == 3 and LOG in text_of(
    server.requests[1]
)
assert not any(text in text_of(server.requests[2:]) for text in (ASK, LOG, *REPLIES))
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
