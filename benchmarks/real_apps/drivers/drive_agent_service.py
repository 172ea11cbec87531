"""agent-service-toolkit's FastAPI service, with three users on three of its agents. Search and Chroma are stubs."""

import json
import os
import sys

from fastapi.testclient import TestClient
from kit import absent, phrase, prose, seed, serve, stub
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from scripted import call

UNUSED = """
    langchain_aws langchain_community langchain_community.utilities langchain_google_vertexai langchain_ollama numexpr
    langchain_mcp_adapters langchain_mcp_adapters.client langchain_mcp_adapters.sessions langfuse langfuse.langchain
    langgraph.checkpoint.mongodb langgraph.checkpoint.mongodb.aio langgraph.checkpoint.postgres psycopg psycopg.rows
    langgraph.checkpoint.postgres.aio langgraph.store.postgres psycopg_pool
"""
ROUTES = {"ana": "research-assistant/stream", "ben": "rag-assistant/invoke", "cho": "chatbot/stream"}


class Chroma(BaseRetriever):
    def as_retriever(self, search_kwargs):
        return self

    def _get_relevant_documents(self, query, *, run_manager):
        return [Document(prose([query, n], 6)) for n in range(4)]


def web_search(name):
    @tool(name)
    def search(query: str):
        """Search the web."""
        hits = (f"snippet: {prose([query, n], 2)}, link: https://site{n}.example/{seed(query)}" for n in range(4))
        return ", ".join(hits)

    return search


def answer(request, text):
    key = seed([message["content"] for message in request["messages"]])
    if "Prompt Injection Detection Policy" in text:
        return "safeguard", json.dumps({"violation": 0, "category": None, "rationale": "An ordinary request."})
    tools = [each["function"]["name"] for each in request.get("tools", [])]
    if tools and request["messages"][-1]["role"] != "tool":
        return tools[0], call(tools[0], query=phrase(key))
    return tools[0] if tools else "chatbot", prose(key, 6)


def main():
    serve(answer)
    os.environ.update(GROQ_API_KEY="dummy", SQLITE_DB_PATH=":memory:")
    absent(*UNUSED.split())
    sys.modules["langchain_aws"].AmazonKnowledgeBasesRetriever = Chroma
    stub("langchain_community.tools", DuckDuckGoSearchResults=web_search, OpenWeatherMapQueryRun=None)
    stub("langchain_community.chat_models", FakeListChatModel=type("FakeListChatModel", (), {}))
    stub("langchain_chroma", Chroma=Chroma)
    stub("langchain_groq", ChatGroq=ChatOpenAI)
    from service import app

    with TestClient(app) as client:
        for turn in range(3):
            for user, route in ROUTES.items():
                message = f"What do you make of this?\n\n{prose([user, turn], 3)}"
                reply = client.post(f"/{route}", json={"message": message, "thread_id": user, "user_id": user})
                if reply.is_error or '"type": "error"' in reply.text:
                    sys.exit(reply.text)
                print(reply.text)
