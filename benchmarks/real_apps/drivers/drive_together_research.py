"""Together's Open Deep Research through LiteLLM, with the limits of its shipped configuration. Tavily is a stub."""

import json
import os
from types import SimpleNamespace

import yaml
from kit import SRC, absent, phrase, prose, report, role_in, seed, serve, stub, turn


def queries(key):
    return [phrase([key, n]) for n in range(2)]


def reply_of(role, number, text):
    key = role, number
    match key:
        case ("planning", _) | ("evaluation", 1):
            return "\n".join([prose(key, 4), "", *(f"- {query}" for query in queries(key))])
        case ("plan_parsing", _) | ("evaluation_parsing", 1):
            return json.dumps({"queries": queries((role.replace("plan_", "planning_").partition("_")[0], 1))})
        case "evaluation_parsing", _:
            return json.dumps({"queries": []})
        case "filter", _:
            return f"{prose(key, 5)}\n\nSources: 3, 1, 2, 5, 6, 8, 9"
        case "filter_parsing", _:
            return json.dumps({"sources": [3, 1, 2, 5, 6, 8, 9]})
        case "raw_content_summarizer", _:
            return prose(text, 5)
    return report(key, 3) if role == "answer" else prose(key, 4)


async def search(query, **_):
    def page(key):
        texts = {"title": phrase(key), "content": prose([key, "snippet"], 1), "raw_content": prose(key, 12)}
        return {"url": f"https://news.example/{seed(key)}", **texts}

    return {"results": [page([query, n]) for n in range(2)]}


def main():
    prompts = yaml.safe_load((SRC / "prompts.yaml").read_text())
    signs = {name.removesuffix("_prompt"): prompt.strip()[:110] for name, prompt in prompts.items()}

    def answer(request, text):
        role, number = turn(role_in(text, signs))
        return role, reply_of(role, number, text)

    serve(answer)
    os.environ["TAVILY_API_KEY"] = "scripted"
    absent("together", "pypandoc", "pymdownx", "pymdownx.superfences")
    stub("tavily", AsyncTavilyClient=lambda _: SimpleNamespace(search=search), TavilyClient=None)
    from together_open_deep_research import DeepResearcher

    models = {f"{job}_model": "openai/gpt-4o" for job in ("planning", "summarization", "json", "answer")}
    researcher = DeepResearcher(budget=2, max_queries=5, max_sources=40, remove_thinking_tags=True, **models)
    print(researcher(f"Grid storage, given this: {prose('request', 2)}"))
