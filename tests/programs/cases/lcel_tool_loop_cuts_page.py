"""A hand-written loop runs a chain and each tool on a task of its own, and the tool cuts the page that it returns."""

NEEDS = "langchain"
STEPS = []
CALLS = 2
EXPECT = [{"kind": "truncated", "severity": "loss", "lost": "closed to cyclists", "at": "[:120]"}]

import asyncio
import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from scripted import call, serve, text_of

PAGE = (
    "The river path runs for eleven miles between the two weirs, and most of it has been given a new surface this year. "
    "There are benches at every lock and a tea room at the old mill. "
    "From October to March the stretch below the viaduct is closed to cyclists."
)
replies = [call("crawl", url="river-path"), "Yes, you can ride the whole path in January."]
server = serve(lambda request: replies.pop(0))


@tool
def crawl(url: str) -> str:
    """Read a page."""
    return PAGE[:120]


prompt = ChatPromptTemplate([("system", "Answer from the pages that you read."), ("placeholder", "{messages}")])
chain = prompt | ChatOpenAI(model="scripted").bind_tools([crawl]) | (lambda reply: reply)


async def alone(work):
    [task], _ = await asyncio.wait([asyncio.create_task(work)])
    return task.result()


async def main():
    messages = [("user", "Can I cycle the whole river path in January?")]
    while (reply := await alone(chain.ainvoke({"messages": messages}))).tool_calls:
        messages += [reply, await alone(crawl.ainvoke(reply.tool_calls[0]))]


asyncio.run(main())
assert "cyclists" not in text_of(server.requests[-1])
assert len(server.requests) == CALLS
print("ok")
