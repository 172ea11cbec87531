"""A stock langgraph-supervisor uses one tool before it delegates, and every message arrives; `remaining_steps` is a counter that LangGraph computes, and nobody's data."""

NEEDS = "langchain"
STEPS = ["supervisor", "baker"]
CALLS = 4
EXPECT = []

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph_supervisor import create_supervisor
from scripted import call, in_turn, serve, text_of

ORDERS, ANSWER = "Tomorrow's orders come to forty rye loaves.", "Forty rye loaves need 22 kilograms of flour."
server = serve(in_turn(call("order_book"), call("transfer_to_baker"), ANSWER, "Order 22 kilograms of flour."))


@tool
def order_book() -> str:
    """Return tomorrow's orders."""
    return ORDERS


model = ChatOpenAI(model="scripted")
team = create_supervisor([create_agent(model, [], name="baker")], model=model, tools=[order_book]).compile()
team.invoke({"messages": [("user", "How much flour is needed for tomorrow?")]})
assert (
    ORDERS in text_of(server.requests[2])
    and ORDERS in text_of(server.requests[3])
    and ANSWER in text_of(server.requests[3])
)
assert len(server.requests) == CALLS
print("ok")
