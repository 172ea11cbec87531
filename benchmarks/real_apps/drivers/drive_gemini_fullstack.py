"""The graph of gemini-fullstack-langgraph-quickstart. The scripted model grounds its search replies as Gemini does."""

import json
import os

import scripted
from kit import phrase, prose, report, seed, serve


def grounded(request, text, *rest, generate=scripted.ROUTES[":generateContent"]):
    response = generate(request, text, *rest)
    if "googleSearch" in json.dumps(request.get("tools")):
        paragraphs = text.split("\n\n")
        spans = [(text.index(each), text.index(each) + len(each)) for each in paragraphs]
        response["candidates"][0]["groundingMetadata"] = {
            "groundingChunks": [
                {"web": {"uri": f"https://site{n}.example/{seed(text)}", "title": f"site{n}.example"}}
                for n in range(len(spans))
            ],
            "groundingSupports": [
                {"segment": {"startIndex": start, "endIndex": end}, "groundingChunkIndices": [n]}
                for n, (start, end) in enumerate(spans)
            ],
        }
    return response


def answer(request, text):
    key = seed(text)
    if "diverse web search queries" in text:
        return "query writer", json.dumps({"rationale": prose(key, 2), "query": [phrase([key, n]) for n in range(3)]})
    if "Conduct targeted Google Searches" in text:
        return "searcher", prose(key, 10)
    if "analyzing summaries" in text:
        follow_ups = [phrase([key, n]) for n in range(2)]
        verdict = {"is_sufficient": False, "knowledge_gap": prose(key, 2), "follow_up_queries": follow_ups}
        return "reflection", json.dumps(verdict)
    return "writer", report(key, 2)


def main():
    scripted.ROUTES[":generateContent"] = grounded
    os.environ.update(GEMINI_API_KEY="dummy", GOOGLE_GEMINI_BASE_URL=serve(answer).url)
    from agent.graph import graph

    asked = f"Research the market for grid storage. Take this into account:\n\n{prose('request', 4)}"
    print(graph.invoke({"messages": [{"role": "user", "content": asked}]})["messages"][-1].content)
