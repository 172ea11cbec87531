"""Plain async code calls a LangChain retriever inside `asyncio.gather`, keeps 120 characters of each document, and then prompts a model. No chain or graph encloses the two."""

NEEDS = "langchain"
STEPS = ["plan", "reply"]
CALLS = 2
EXPECT = [{"kind": "truncated", "severity": "loss", "lost": "not refundable", "at": "[:120]"}]

import asyncio
import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_openai import ChatOpenAI
from scripted import in_turn, serve, text_of

server = serve(in_turn("cabin cancellation deposit rules", "Yes, you can cancel the cabin and get your money back."))
model = ChatOpenAI(model="gpt-4o", base_url=f"{server.url}/v1", api_key="scripted")
PAGES = [
    "Cabins can be cancelled online or by telephone until noon on the day before arrival, and the booking office confirms each cancellation by email. Deposits for the Christmas week are not refundable.",
    "Arrival is from four in the afternoon, when the keys can be collected from the box beside the boathouse with the code from the booking. Dogs are welcome in the three lakeside cabins only.",
]


class Handbook(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return [Document(page) for page in PAGES]


async def gather_context(question):
    documents = await asyncio.to_thread(Handbook().invoke, question)
    return "\n".join(document.page_content[:120] for document in documents)


async def reply(question, context):
    return (await model.ainvoke(f"Handbook:\n{context}\n\nQuestion: {question}")).content


async def plan(question):
    return (await model.ainvoke(f"Give a search query for: {question}")).content.splitlines()


async def main(question):
    contexts = await asyncio.gather(*(gather_context(query) for query in await plan(question)))
    return await reply(question, "\n".join(contexts))


asyncio.run(main("Can I get my deposit back for a cabin in the Christmas week?"))
assert "cancelled online" in text_of(server.requests[1]) and "not refundable" not in text_of(server.requests)
assert len(server.requests) == CALLS, len(server.requests)
print("ok")
