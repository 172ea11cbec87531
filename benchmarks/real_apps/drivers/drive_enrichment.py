"""data-enrichment on Anthropic's API: a search, a page, and a result that is sent back once. Tavily is a stub."""

import asyncio
import os

from kit import phrase, prose, report, seed, serve, stub, turn
from scripted import call

SCHEMA = {"type": "object", "properties": {"findings": {"type": "array", "items": {"type": "string"}}}}


class TavilySearchResults:
    def __init__(self, max_results):
        pass

    async def ainvoke(self, given):
        return [{"url": f"https://site{n}.example/{seed(given)}", "content": prose([given, n], 3)} for n in range(3)]


def answer(request, text):
    if "You just scraped" in text:
        return "note taker", prose(turn("note taker"), 6)
    if "InfoIsSatisfactory" in text:
        role, number = key = turn("checker")
        reasons = [prose([key, n], 1) for n in range(3)]
        verdict = {"reason": reasons, "is_satisfactory": number > 1, "improvement_instructions": prose(key, 3)}
        return role, call("InfoIsSatisfactory", **verdict)
    role, number = key = turn("agent")
    if number == 1:
        return role, call("search", query=phrase(key))
    if number == 2:
        return role, call("scrape_website", url=f"{os.environ['ANTHROPIC_BASE_URL']}/page")
    return role, call("Info", findings=[prose([key, n], 2) for n in range(3)])


def main():
    server = serve(answer, lambda path: report(path, 2))
    os.environ.update(ANTHROPIC_BASE_URL=server.url, ANTHROPIC_API_KEY="scripted")
    stub("langchain_community.tools.tavily_search", TavilySearchResults=TavilySearchResults)
    from enrichment_agent.graph import graph

    print(asyncio.run(graph.ainvoke({"topic": prose("request", 3), "extraction_schema": SCHEMA}))["info"])
