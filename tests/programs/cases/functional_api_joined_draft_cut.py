"""Two @task results are joined and a third task cuts the whole to 200 characters, so the end of the second task's text is not checked."""

NEEDS = "langchain"
STEPS = ["describe", "warn", "proofread"]
CALLS = 3
EXPECT = [
    {
        "kind": "truncated",
        "producer": "warn",
        "severity": "loss",
        "lost": "keep children off the sluice gate",
        "at": "leaflet[:200]",
    }
]

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

from langchain_openai import ChatOpenAI
from langgraph.func import entrypoint, task
from scripted import in_turn, serve, text_of

server = serve(
    in_turn(
        "The watermill was rebuilt in brick after a fire, and its breastshot wheel still drives two pairs of stones.",
        "Floors are uneven and the ladders are steep, so sturdy shoes are advisable throughout. Machinery starts without "
        "warning on milling days. Above all, keep children off the sluice gate.",
        "No mistakes found.",
    )
)
model = ChatOpenAI(model="scripted")


@task
def describe(site):
    return model.invoke("Describe " + site).content


@task
def warn(site):
    return model.invoke("Write the safety notes for " + site).content


@task
def proofread(leaflet):
    return model.invoke("Proofread this whole leaflet:\n" + leaflet[:200]).content


@entrypoint()
def leaflet(site):
    return proofread(describe(site).result() + "\n\n" + warn(site).result()).result()


leaflet.invoke("the old watermill")
assert "Floors are uneven" in text_of(server.requests[2]) and "sluice" not in text_of(server.requests[2])
assert len(server.requests) == CALLS
print("ok")
