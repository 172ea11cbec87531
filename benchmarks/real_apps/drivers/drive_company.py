"""company-researcher on Anthropic's API. The first reflection asks for more research. Tavily is a stub."""

import asyncio
import os
from types import SimpleNamespace

from kit import phrase, prose, role_in, seed, serve, stub, turn
from scripted import call

SIGNS = {
    "query writer": "search query generator",
    "note taker": "You are doing web research",
    "extractor": "take notes gathered from web research",
    "reviewer": "You are a research analyst",
}


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    queries = [phrase([key, n]) for n in range(2)]
    if role == "query writer":
        return role, call("Queries", queries=queries)
    if role == "extractor":
        texts = {name: prose([key, name], 2) for name in ("product_description", "funding_summary")}
        return role, call("CompanyInfo", company_name="Norvolt", **texts)
    if role == "reviewer":
        verdict = {"is_satisfactory": number > 1, "missing_fields": [], "reasoning": prose(key, 2)}
        return role, call("ReflectionOutput", search_queries=queries if number == 1 else [], **verdict)
    return role, prose(key, 8)


async def search(query, **_):
    urls = [f"https://site{n}.example/{seed(query)}" for n in range(2)]
    pages = [{"url": url, "title": phrase(url), "content": prose(url, 2)} for url in urls]
    return {"results": [page | {"raw_content": prose(page, 9)} for page in pages]}


def main():
    os.environ.update(ANTHROPIC_BASE_URL=serve(answer).url, ANTHROPIC_API_KEY="scripted")
    stub("tavily", AsyncTavilyClient=lambda: SimpleNamespace(search=search))
    from agent.graph import graph

    asked = {"company": "Norvolt", "user_notes": prose("request", 3)}
    print(asyncio.run(graph.ainvoke(asked, {"configurable": {"max_reflection_steps": 1}}))["info"])
