"""rag-research-agent-template on OpenAI's API: a general question, then one to research. Elasticsearch is a stub."""

import asyncio
import json
import os

from kit import phrase, prose, report, seed, serve, stub
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever


class Search(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        sources = [f"https://site{n}.example/{seed(query)}" for n in range(2)]
        return [Document(prose(source, 6), metadata={"source": source}) for source in sources]


class ElasticsearchStore:
    def __init__(self, **_):
        pass

    def as_retriever(self, search_kwargs):
        return Search()


def answer(request, text):
    key = seed(text)
    match request.get("response_format", {}).get("json_schema", {}).get("name"):
        case "Router":
            kind = "langchain" if "How do I" in text else "general"
            return "router", json.dumps({"logic": prose(key, 3, per=2), "type": kind})
        case "Plan":
            return "planner", json.dumps({"steps": [prose([key, n], 2) for n in range(3)]})
        case "Response":
            return "query writer", json.dumps({"queries": [phrase([key, n]) for n in range(2)]})
    return ("responder", report(key, 2)) if "expert programmer" in text else ("general", prose(key, 3))


def main():
    address = serve(answer).url
    os.environ.update(ELASTICSEARCH_USER="dummy", ELASTICSEARCH_PASSWORD="dummy", ELASTICSEARCH_URL=address)
    stub("langchain_elasticsearch", ElasticsearchStore=ElasticsearchStore)
    from retrieval_graph.graph import graph

    settings = {"configurable": {"query_model": "openai/gpt-4o", "response_model": "openai/gpt-4o"}}
    for opening in ("What do you make of this?", "How do I index these reports with LangChain?"):
        asked = {"role": "user", "content": f"{opening}\n\n{prose(opening, 3)}"}
        print(asyncio.run(graph.ainvoke({"messages": [asked]}, settings))["messages"][-1].content)
