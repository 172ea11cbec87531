"""A retriever's two passages reach the prompt of a query engine, whose answer an agent reads."""

import offline  # noqa: F401

NEEDS = "llama-index"
STEPS = ["adviser"]
CALLS = 3
EXPECT = []

import asyncio

from llama_index.core import Document, MockEmbedding, VectorStoreIndex
from llama_index.core.agent.workflow import ReActAgent
from llama_index.llms.openai import OpenAI
from scripted import in_turn, serve

PLAN = "Drain the boiler first and let it cool overnight. Replace the pressure valve, and never relight it before the flue is swept."

from llama_index.core.tools import QueryEngineTool

server = serve(
    in_turn(
        'Thought: look it up.\nAction: manuals\nAction Input: {"input": "How is a boiler repaired?"}',
        "Drain it, cool it, replace the valve and sweep the flue.",
        "Thought: I know.\nAnswer: Call a fitter.",
    )
)
llm = OpenAI(model="gpt-4o")
pages = [
    Document(text=PLAN, metadata={"book": "boilers"}),
    Document(text="Bleed each radiator from the top floor down, once a year."),
]
engine = VectorStoreIndex.from_documents(pages, embed_model=MockEmbedding(embed_dim=2)).as_query_engine(llm=llm)
adviser = ReActAgent(name="adviser", tools=[QueryEngineTool.from_defaults(engine, name="manuals")], llm=llm)


async def main():
    await adviser.run("My boiler leaks. What now?")


asyncio.run(main())

assert len(server.requests) == CALLS, len(server.requests)
print("ok")
