"""A page given as input is split into documents and a retriever returns the one relevant chunk, which happens to be the page's last."""

NEEDS = "langchain"
STEPS = ["index", "generate"]
CALLS = 1
EXPECT = []

import os

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", DO_NOT_TRACK="1")

from typing import TypedDict

from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI
from langchain_text_splitters import RecursiveCharacterTextSplitter
from langgraph.graph import START, StateGraph
from scripted import serve, text_of

PAGE = (
    "Hives should face south-east and stand clear of damp ground, on a stand that can be levelled.\n\n"
    "Inspect the brood frames every nine days in early summer, looking for queen cells along the lower edge.\n\n"
    "Harvest only capped combs, and leave the colony at least eighteen kilograms of stores.\n\n"
    "In winter, fit a mouse guard across the entrance and heft the hive monthly to judge its weight."
)
server = serve(lambda request: "Fit a mouse guard and heft the hive once a month.")


class Seasons(Embeddings):
    def embed_query(self, text):
        return [float("winter" in text), 0.1]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


class Rag(TypedDict):
    page: str
    question: str
    answer: str


store = InMemoryVectorStore(Seasons())


def index(state: Rag):
    store.add_documents(
        RecursiveCharacterTextSplitter(chunk_size=120, chunk_overlap=0).create_documents([state["page"]])
    )


def generate(state: Rag):
    best = store.as_retriever(search_kwargs={"k": 1}).invoke(state["question"])[0]
    prompt = f"Context:\n{best.page_content}\n\nQuestion: {state['question']}"
    return {"answer": ChatOpenAI(model="scripted").invoke(prompt).content}


graph = StateGraph(Rag).add_sequence([index, generate]).add_edge(START, "index").compile()
graph.invoke({"page": PAGE, "question": "What does a hive need in winter?"})
assert len(store.store) == 4 and "mouse guard" in text_of(server.requests[0])
assert len(server.requests) == CALLS
print("ok")
