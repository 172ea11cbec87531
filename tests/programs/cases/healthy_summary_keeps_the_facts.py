"""SummarizationMiddleware shows the summariser every old message, and the summary keeps the task and each figure."""

NEEDS = "langchain"
STEPS = []
CALLS = 4
EXPECT = []

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from scripted import call, in_turn, serve, text_of

TASK = "Add up the seats in the stalls and the balcony."
SEATS = {"stalls": "After a recount of every row, the stalls have 412 seats.", "balcony": "The balcony has 168 seats."}
server = serve(
    in_turn(
        call("seats", area="stalls"),
        call("seats", area="balcony"),
        "The user wants the seats in the stalls and the balcony added up. A recount of every row gave the stalls 412 seats.",
        "There are 580 seats in all.",
    )
)


@tool
def seats(area: str) -> str:
    """Count the seats in one area of the theatre."""
    return SEATS[area]


model = ChatOpenAI(model="scripted")
agent = create_agent(
    model, [seats], middleware=[SummarizationMiddleware(model, trigger=("messages", 5), keep=("messages", 2))]
)
agent.invoke({"messages": [("user", TASK)]})
summariser, last = text_of(server.requests[2]), text_of(server.requests[3])
assert TASK in summariser and SEATS["stalls"] in summariser and "412" in last and "168" in last
assert len(server.requests) == CALLS
print("ok")
