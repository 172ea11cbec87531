"""DeerFlow: a search for background, a plan of three steps, a researcher for each, and a report."""

import asyncio
import json
import os
from types import SimpleNamespace

from kit import absent, also_post, phrase, prose, report, role_in, seed, serve, stub, turn
from scripted import call

SIGNS = {
    "coordinator": "handoff_to_planner",
    "planner": "professional Deep Researcher",
    "reporter": "professional reporter",
    "researcher": "",
}


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    if role == "coordinator":
        return role, call("handoff_to_planner", task_title=phrase(key), locale="en-US")
    if role == "planner":
        step = {"need_search": True, "step_type": "research"}
        steps = [step | {"title": phrase([key, n]), "description": prose([key, n], 2)} for n in range(3)]
        plan = {"locale": "en-US", "has_enough_context": False, "thought": prose(key, 3), "title": phrase(key)}
        return role, json.dumps(plan | {"steps": steps})
    if role == "researcher" and number % 3 == 1:
        return role, call("web_search", query=phrase(key))
    if role == "researcher" and number % 3 == 2:
        return role, call("crawl_tool", url=f"https://example.com/{seed(key)}")
    return role, report(key, 2)


def search(request):
    key = turn("search")

    def result(n):
        page = {"title": phrase([key, n]), "url": f"https://example.com/{seed([key, n])}", "score": 0.9 - n / 10}
        whole = prose([key, n, "whole"], 8) if request["include_raw_content"] else None
        return page | {"content": prose([key, n], 3), "raw_content": whole}

    return {"results": list(map(result, range(request["max_results"]))), "images": []}


def main():
    also_post(server := serve(answer), "/search", search)
    os.environ.update(BASIC_MODEL__model="gpt-4o", SEARCH_API="tavily", TAVILY_API_KEY="scripted")
    absent("langchain_mcp_adapters", "langchain_mcp_adapters.client")
    stub("readabilipy", simple_json_from_html_string=lambda html, **_: {"title": phrase(html), "content": html})
    from src.crawler import jina_client
    from src.graph import build_graph
    from src.tools.tavily_search import tavily_search_api_wrapper

    def page(url, headers, json):
        return SimpleNamespace(text="".join(f"<p>{prose([json, n], 4)}</p>" for n in range(5)))

    tavily_search_api_wrapper.TAVILY_API_URL = server.url
    jina_client.requests = SimpleNamespace(post=page)
    state = {"messages": [{"role": "user", "content": prose("request", 3)}], "auto_accepted_plan": True}
    settings = {"configurable": {"max_plan_iterations": 1, "max_step_num": 3}, "recursion_limit": 100}
    run = build_graph().ainvoke(state | {"enable_background_investigation": True}, settings)
    print(asyncio.run(run)["final_report"])
