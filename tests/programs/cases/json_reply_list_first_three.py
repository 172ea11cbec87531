"""A model returns six findings as a JSON list, with no limit asked of it. The parser keeps the first three, and the report is written without the rest."""

NEEDS = "clients"
STEPS = ["extract", "write"]
CALLS = 2
EXPECT = [
    {
        "kind": "truncated",
        "also": ["dropped"],
        "producer": ["extract", None],
        "severity": "loss",
        "lost": "brake",
        "at": "[:limit]",
    }
]

import json

from openai import OpenAI
from scripted import in_turn, serve, text_of

FINDINGS = [
    "The van has covered 84,000 kilometres and was serviced on time in each of the last four years.",
    "Its rear tyres have three millimetres of tread left and will need replacing before the winter.",
    "The side door sticks when cold, which a new roller would cure for about sixty euros.",
    "A brake line above the rear axle is corroded almost through, and the van must not be driven.",
    "The odometer reading is lower than the one recorded at the inspection two years ago.",
    "A finance company still has a claim of 5,400 euros registered against the vehicle.",
]
server = serve(
    in_turn(
        json.dumps({"findings": [{"text": text, "page": n + 1} for n, text in enumerate(FINDINGS)]}),
        "A well-kept van with minor wear. Buy it.",
    )
)
client = OpenAI(base_url=f"{server.url}/v1", api_key="scripted")


def ask(prompt):
    return (
        client.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": prompt}])
        .choices[0]
        .message.content
    )


def parse(reply, limit=3):
    return [finding["text"] for finding in json.loads(reply)["findings"]][:limit]


def extract(vehicle):
    return parse(ask(f"List the findings of the inspection of {vehicle} as JSON."))


def write(findings):
    return ask("Advise the buyer from these findings:\n" + "\n".join(findings))


write(extract("the white delivery van"))
assert FINDINGS[2] in text_of(server.requests[1]) and "brake line" not in text_of(server.requests[1])
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
