"""A template's optional placeholder is `chat_history`, and the messages come as `history`."""

import offline  # noqa: F401

NEEDS = "langchain"
STEPS = []
CALLS = 1
EXPECT = [{"kind": "dropped", "severity": "loss", "lost": "cold room", "at": "chain.invoke"}]

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI
from scripted import in_turn, serve, text_of

server = serve(in_turn("Young drivers raise the premium by about 610 a year."))
template = ChatPromptTemplate.from_messages([("placeholder", "{chat_history}"), ("human", "{input}")])
chain = template | ChatOpenAI(model="m", base_url=f"{server.url}/v1", api_key="scripted")
history = [
    HumanMessage("Plan the move of our bakery before the spring fair."),
    AIMessage("Move the cold room first, as it takes two days to chill."),
]
chain.invoke({"input": "What would it cost to insure the van?", "history": history})
assert "cold room" not in text_of(server.requests[0])

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
