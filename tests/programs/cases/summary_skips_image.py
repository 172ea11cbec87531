"""The history is summarised from its text alone, so the photo that the user sent reaches neither the summariser nor any later prompt."""

NEEDS = "langchain"
STEPS = []
CALLS = 4
EXPECT = [{"kind": "dropped", "also": ["omitted", "truncated"], "producer": [None, "model"], "severity": "either"}]

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from scripted import call, in_turn, serve, text_of

PIXELS = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
ASK = "Order a new seal for the pump whose rating plate is in this photo."
STOCK = {"north": "The north depot has seals of 22 mm and 28 mm.", "south": "The south depot has seals of 35 mm only."}
server = serve(
    in_turn(
        call("seals", depot="north"),
        call("seals", depot="south"),
        f"The user asked: {ASK} {STOCK['north']}",
        "I will guess at the 28 mm seal.",
    )
)


@tool
def seals(depot: str) -> str:
    """List one depot's seals."""
    return STOCK[depot]


model = ChatOpenAI(model="scripted")
condense = SummarizationMiddleware(model, trigger=("messages", 5), keep=("messages", 2))
content = [
    {"type": "text", "text": ASK},
    {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXELS}"}},
]
create_agent(model, [seals], middleware=[condense]).invoke({"messages": [{"role": "user", "content": content}]})
assert (
    PIXELS in text_of(server.requests[1])
    and ASK in text_of(server.requests[2])
    and PIXELS not in text_of(server.requests[2:])
)
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
