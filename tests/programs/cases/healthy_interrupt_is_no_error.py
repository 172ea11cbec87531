"""A graph pauses for approval and resumes; the pause is control flow, and neither a failure nor a loss."""

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from scripted import call, in_turn, serve

NEEDS = "langchain"
STEPS = []
CALLS = 2
EXPECT = []

server = serve(in_turn(call("order_wax", kilos=12), "Twelve kilos of beeswax are on order."))


def order_wax(kilos: int):
    """Order beeswax for the candle shop."""
    return f"Ordered {kilos} kilos of beeswax, due on the ninth."


agent = create_agent(
    ChatOpenAI(model="scripted"),
    [order_wax],
    checkpointer=InMemorySaver(),
    middleware=[HumanInTheLoopMiddleware({"order_wax": True})],
)
thread = {"configurable": {"thread_id": "wax"}}
assert agent.invoke({"messages": [("user", "Restock the beeswax for the winter fair.")]}, thread)["__interrupt__"]
result = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), thread)
assert "on order" in result["messages"][-1].content and len(server.requests) == 2
print("ok")
