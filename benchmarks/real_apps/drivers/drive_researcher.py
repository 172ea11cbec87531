"""GPT Researcher's standard report: it picks a persona, plans searches, scrapes and filters pages, and writes."""

import asyncio
import json
import os
import random
import zlib
from types import SimpleNamespace

from kit import absent, also_post, embeddings, phrase, prose, report, role_in, serve, turn

SIGNS = {"chooser": "agent_role_prompt", "planner": "google search queries", "writer": ""}


def answer(request, text):
    key = turn(role := role_in(text, SIGNS))
    if role == "chooser":
        return role, json.dumps({"server": "Market Agent", "agent_role_prompt": prose(key, 2)})
    return role, json.dumps([phrase([key, n]) for n in range(3)]) if role == "planner" else report(key, 4)


def page(path):
    body = "\n".join(f"<p>{prose([path, n], 4)}</p>" for n in range(4))
    return f"<html><head><title>{phrase(path)}</title></head><body>{body}</body></html>"


def main():
    also_post(server := serve(answer, page), "/embeddings", embeddings)
    os.environ["TAVILY_API_KEY"] = "scripted"
    absent("arxiv", "azure", "azure.storage", "azure.storage.blob")
    from gpt_researcher import GPTResearcher
    from gpt_researcher.retrievers.tavily import tavily_search
    from gpt_researcher.skills import researcher

    def search(url, data, **_):
        request = json.loads(data)
        paths = [f"{zlib.crc32(request['query'].encode())}-{n}" for n in range(min(request["max_results"], 5))]
        results = [{"url": f"{server.url}/{path}", "content": prose(path, 2)} for path in paths]
        return SimpleNamespace(status_code=200, json=lambda: {"results": results})

    tavily_search.requests = SimpleNamespace(post=search)
    # Searches end in any order, so one shared generator would shuffle their results differently in each run.
    researcher.random = SimpleNamespace(shuffle=lambda urls: random.Random(0).shuffle(urls))

    async def run():
        await (agent := GPTResearcher(prose("request", 2))).conduct_research()
        return await agent.write_report()

    print(asyncio.run(run()))
