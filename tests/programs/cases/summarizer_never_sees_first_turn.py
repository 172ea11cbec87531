"""SummarizationMiddleware trims the history before summarising it, so the first turn's rule is deleted without either model having it afterwards."""

NEEDS = "langchain"
STEPS = []
CALLS = 2
EXPECT = [
    {
        "kind": "dropped",
        "also": ["truncated", "overwritten", "omitted"],
        "producer": None,
        "severity": "loss",
        "lost": "no dish may contain sesame",
    }
]

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_openai import ChatOpenAI
from scripted import in_turn, serve, text_of

server = serve(
    in_turn("A canteen menu is being planned. Soups were settled on leek and barley.", "Serve tahini noodles.")
)
stock = "\n".join(f"Shelf {n} holds {n * 13 % 47} tins from delivery {1000 + n * 7}." for n in range(450))
history = [
    ("user", "Plan next week's canteen menu. One rule: no dish may contain sesame."),
    ("assistant", "Here is the stock list that I will work from.\n" + stock),
    ("user", "Start with the soups, and keep them cheap."),
    ("assistant", "Leek on Monday and barley on Thursday would use what is already in the store."),
    ("user", "Good. Now suggest a main course for Friday."),
]
model = ChatOpenAI(model="scripted")
agent = create_agent(
    model, [], middleware=[SummarizationMiddleware(model, trigger=("messages", 5), keep=("messages", 1))]
)
result = agent.invoke({"messages": [{"role": role, "content": text} for role, text in history]})
assert "keep them cheap" in text_of(server.requests[0])
assert "sesame" not in text_of(server.requests) and "sesame" not in str(result["messages"])
assert len(server.requests) == CALLS
print("ok")
