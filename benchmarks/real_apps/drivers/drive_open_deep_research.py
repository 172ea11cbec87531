"""open_deep_research with its default settings: a supervisor and three researchers. Tavily is a stub."""

import asyncio
import json

from kit import absent, phrase, prose, report, seed, serve, stub
from scripted import call


class AsyncTavilyClient:
    def __init__(self, api_key):
        pass

    async def search(self, query, **_):
        results = [
            {
                "url": f"https://site{n}.example/{seed(query)}",
                "title": phrase([query, n]),
                "content": prose([query, n], 2),
                "raw_content": prose([n, query], 16),
            }
            for n in range(2)
        ]
        return {"query": query, "results": results}


def answer(request, text):
    messages = request["messages"]
    key = seed([message["content"] for message in messages])
    tools = [tool["function"]["name"] for tool in request.get("tools", [])]
    has_asked = any(message["role"] == "tool" for message in messages)
    match request.get("response_format", {}).get("json_schema", {}).get("name"):
        case "ClarifyWithUser":
            return "clarifier", json.dumps({"need_clarification": False, "question": "", "verification": prose(key, 2)})
        case "ResearchQuestion":
            return "brief", json.dumps({"research_brief": prose(key, 6)})
        case "Summary":
            return "summariser", json.dumps({"summary": prose(key, 5), "key_excerpts": prose([key, 1], 2)})
    if "ConductResearch" in tools and has_asked:
        return "supervisor", call("ResearchComplete")
    if "ConductResearch" in tools:
        return "supervisor", [call("ConductResearch", research_topic=prose([key, n], 3, per=2)) for n in range(3)]
    if tools and has_asked:
        return "researcher", prose(key, 3)
    if tools:
        return "researcher", call("tavily_search", queries=[phrase([key, n]) for n in range(2)])
    return ("compressor", prose(key, 10)) if messages[0]["role"] == "system" else ("writer", report(key, 3))


def main():
    serve(answer)
    absent("mcp", "langchain_mcp_adapters", "langchain_mcp_adapters.client")
    stub("tavily", AsyncTavilyClient=AsyncTavilyClient)
    from open_deep_research.deep_researcher import deep_researcher

    asked = f"Research the market for grid storage. Take this into account:\n\n{prose('request', 4)}"
    print(asyncio.run(deep_researcher.ainvoke({"messages": [{"role": "user", "content": asked}]}))["final_report"])
