"""DeepSearchAgent plans two paragraphs, searches and reflects for each, and formats a report. It asks in Chinese."""

import json
from types import SimpleNamespace

from kit import fresh, phrase, prose, report, serve, stub, turn


def answer(request, text):
    from src.prompts import prompts

    role = next(name for name, value in vars(prompts).items() if value == request["messages"][0]["content"])
    key = turn(role := role.removeprefix("SYSTEM_PROMPT_").lower())
    replies = {
        "report_structure": lambda: [{"title": phrase([key, n]), "content": prose([key, n], 2)} for n in range(2)],
        "first_summary": lambda: {"paragraph_latest_state": prose(key, 6)},
        "reflection_summary": lambda: {"updated_paragraph_latest_state": prose(key, 8)},
    }
    if role == "report_formatting":
        return role, report(key, 2)
    fields = replies[role]() if role in replies else {"search_query": phrase(key), "reasoning": prose(key, 2)}
    return role, json.dumps(fields)


def search(query, max_results, **_):
    keys = [[turn("search"), n] for n in range(max_results)]
    hits = [{"title": phrase(key), "url": f"https://example.com/{key[0][1]}", "content": prose(key, 5)} for key in keys]
    return {"results": hits}


def main():
    serve(answer)
    stub("tavily", TavilyClient=lambda api_key: SimpleNamespace(search=search))
    from src import Config, DeepSearchAgent

    keys = {"openai_api_key": "scripted", "tavily_api_key": "scripted"}
    config = Config(default_llm_provider="openai", output_dir=str(fresh("reports")), **keys)
    print(DeepSearchAgent(config).research(prose("user", 2)))
