"""local-deep-researcher through its LM Studio client. DuckDuckGo is a stub, and its pages are served on loopback."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from kit import absent, phrase, prose, seed, serve, stub


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        """One page of the three is longer than the app allows."""
        self.send_response(200)
        self.end_headers()
        self.wfile.write(prose(self.path, 60 if self.path.endswith("/2") else 12).encode())

    def log_message(self, *_):
        pass


def answer(request, text):
    key = seed(text)
    if "Generate a query for web search" in text:
        return "query writer", json.dumps({"query": phrase(key), "rationale": prose(key, 1)})
    if "Reflect on our existing knowledge" in text:
        return "reflection", json.dumps({"knowledge_gap": prose(key, 1), "follow_up_query": phrase(key)})
    return "summariser", f"<think>{prose([key, 'thought'], 2)}</think>{prose(key, 10)}"


def main():
    pages = ThreadingHTTPServer(("127.0.0.1", 0), Pages)
    threading.Thread(target=pages.serve_forever, daemon=True).start()

    def search(query, max_results):
        site = f"http://127.0.0.1:{pages.server_port}/{seed(query)}"
        return [
            {"href": f"{site}/{n}", "title": phrase([query, n]), "body": prose([query, n], 2)}
            for n in range(max_results)
        ]

    address = f"{serve(answer).url}/v1"
    absent("langchain_ollama", "tavily", "langchain_community", "langchain_community.utilities")
    stub("markdownify", markdownify=str)
    stub("duckduckgo_search", DDGS=lambda: contextlib.nullcontext(SimpleNamespace(text=search)))
    from ollama_deep_researcher.graph import graph

    settings = {"llm_provider": "lmstudio", "lmstudio_base_url": address, "max_web_research_loops": 2}
    topic = f"Grid storage, given this: {prose('request', 3)}"
    print(graph.invoke({"research_topic": topic}, {"configurable": settings})["running_summary"])
