"""agents-deep-research on the Agents SDK: a plan of two sections, each researched once. SearXNG is on loopback."""

import asyncio
import json
import os
import re

from kit import phrase, prose, report, role_in, seed, serve
from scripted import call, text_of

SIGNS = {
    "planner": "You are a research manager",
    "thinker": "managing a research process",
    "evaluator": "Research State Evaluator",
    "selector": "Tool Selector",
    "filter": "search result filter",
    "searcher": "retrieving and summarizing",
    "section writer": "You are a senior researcher",
    "report writer": "expert report writer",
}


def reply_of(role, asked):
    # The sections run at once, so a reply depends on its prompt, less the port and the clock.
    key = [role, re.sub(r"127\.0\.0\.1:\d+|Time Elapsed: \S+", "", asked)]
    match role:
        case "planner":
            outline = [{"title": phrase([key, n]), "key_question": prose([key, n], 2)} for n in range(2)]
            return {"background_context": prose(key, 5), "report_outline": outline, "report_title": phrase(key)}
        case "evaluator":
            done = "Iteration Number: 1" not in asked
            return {
                "research_complete": done,
                "outstanding_gaps": [prose([key, n], 1) for n in range(0 if done else 2)],
            }
        case "selector":
            tasks = [{"gap": phrase([key, n, 0]), "query": phrase([key, n])} for n in range(2)]
            return {"tasks": [task | {"agent": "WebSearchAgent"} for task in tasks]}
        case "filter":
            found = re.findall(r'\{\s*"url".*?\}', asked, re.DOTALL)
            return {"results_list": [json.loads(each) for each in found[:2]]}
        case "searcher":
            return {"output": prose(key, 6), "sources": [f"https://news.example/{seed(key)}"]}
        case "report writer":
            return {"next_section_markdown": report(key, 2), "references": [f"[1] https://news.example/{seed(key)}"]}
    return report(key, 2) if role == "section writer" else prose(key, 5)


def answer(request, text):
    role = role_in(request["instructions"], SIGNS)
    asked = text_of(request["input"][0]["content"])
    if role == "searcher" and len(request["input"]) == 1:
        return role, call("web_search", query=json.loads(asked)["query"])
    if role in ("thinker", "section writer"):
        # Findings come in the order in which their searches end.
        asked = "\n".join(sorted(line.strip() for line in asked.splitlines()))
    reply = reply_of(role, asked)
    return role, reply if isinstance(reply, str) else json.dumps(reply)


def main():
    def pages(path):
        if not path.startswith("/search"):
            return "".join(f"<p>{paragraph}</p>" for paragraph in prose(path, 12).split("\n\n"))
        keys = [seed([path, n]) for n in range(3)]
        return {"results": [{"url": f"{site}/{key}", "title": phrase(key), "content": prose(key, 1)} for key in keys]}

    site = serve(answer, pages).url
    os.environ.update(SEARCH_PROVIDER="searchxng", SEARCHXNG_HOST=site)
    for job in ("REASONING", "MAIN", "FAST"):
        os.environ.update({f"{job}_MODEL_PROVIDER": "openai", f"{job}_MODEL": "gpt-4o"})
    import agents

    # This removes the upload of traces.
    agents.set_trace_processors([])
    from deep_researcher import DeepResearcher

    print(asyncio.run(DeepResearcher().run(f"Grid storage, given this: {prose('request', 3)}")))
