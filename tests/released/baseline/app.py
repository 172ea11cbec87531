"""An unmarked program that cuts a plan, on a scripted model. Commit 85dc92e saved known.json from a run of it."""

import json
import sys

import httpx

PLAN = "Start with the connection pool, which ran dry at noon. Then look at the feature flag that opened the cache."
LIMIT = int(sys.argv[1])


def model(request):
    prompt = json.loads(request.content)["messages"][-1]["content"]
    reply = PLAN if prompt.startswith("Plan") else "It was the pool." if "pool" in prompt else "Nobody knows."
    reason = "length" if prompt.startswith("Carry") else "stop"
    choice = {"message": {"role": "assistant", "content": reply}, "finish_reason": reason}
    return httpx.Response(200, json={"model": "scripted", "choices": [choice]})


def ask(prompt):
    body = {"model": "scripted", "messages": [{"role": "user", "content": prompt}]}
    with httpx.Client(transport=httpx.MockTransport(model)) as client:
        return client.post("http://127.0.0.1/v1/chat/completions", json=body).json()["choices"][0]["message"]["content"]


def planner(report):
    return ask(f"Plan how to find the cause of this: {report}")


def executor(plan):
    return ask(f"Carry out this plan: {plan[:LIMIT]}")


executor(planner("The shop's pages took nine seconds to load all afternoon."))
