"""Deep research from scratch: a brief, a supervisor, two researchers that search and think, and the report."""

import asyncio
import json
import os
from types import SimpleNamespace

from kit import phrase, prose, report, seed, serve, stub
from scripted import call


def search(query, **_):
    urls = [f"https://site{n}.example/{seed(query)}" for n in range(2)]
    pages = [
        {"url": url, "title": phrase(url), "content": prose(url, 2), "raw_content": prose([url], 12)} for url in urls
    ]
    return {"results": pages}


def answer(request, text):
    key, turns = seed(request["messages"][0]["content"]), len(request["messages"])
    tools = [tool["name"] for tool in request.get("tools", [])]
    match request.get("response_format", {}).get("json_schema", {}).get("name"):
        case "ClarifyWithUser":
            return "clarifier", json.dumps({"need_clarification": False, "question": "", "verification": prose(1, 2)})
        case "ResearchQuestion":
            return "brief", json.dumps({"research_brief": prose("brief", 6)})
        case "Summary":
            return "summariser", json.dumps({"summary": prose(key, 5), "key_excerpts": prose([key], 2)})
    if "ConductResearch" in tools:
        topics = [call("ConductResearch", research_topic=prose(["topic", n], 3)) for n in range(2)]
        return "supervisor", topics if turns == 1 else call("ResearchComplete")
    if tools:
        steps = {1: call("tavily_search", query=phrase(key)), 3: call("think_tool", reflection=prose([key, 3], 3))}
        return "researcher", steps.get(turns) or prose([key, turns], 3)
    return ("compressor", prose(request["messages"][1], 10)) if turns > 1 else ("writer", report("final", 3))


def main():
    os.environ.update(ANTHROPIC_BASE_URL=serve(answer).url, ANTHROPIC_API_KEY="scripted")
    stub("tavily", TavilyClient=lambda: SimpleNamespace(search=search))
    from deep_research_from_scratch.research_agent_full import agent

    asked = {"role": "user", "content": f"Research the market for grid storage. {prose('request', 4)}"}
    print(asyncio.run(agent.ainvoke({"messages": [asked]}))["final_report"])
