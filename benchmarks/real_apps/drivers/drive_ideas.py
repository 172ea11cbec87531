"""The AI Scientist v2 thinks of two proposals, and searches the literature twice for each."""

import json
from types import SimpleNamespace

from kit import absent, fresh, phrase, prose, report, serve, turn

SECTIONS = ("Short Hypothesis", "Related Work", "Abstract", "Experiments", "Risk Factors and Limitations")


def answer(request, text):
    role, number = key = turn("thinker")
    action, arguments = "SearchSemanticScholar", {"query": phrase(key)}
    if number % 3 == 0:
        idea = {"Name": "idea", "Title": phrase(key)} | {name: prose([key, name], 2) for name in SECTIONS}
        action, arguments = "FinalizeIdea", {"idea": idea}
    return role, f"THOUGHT:\n{prose(key, 3)}\n\nACTION:\n{action}\n\nARGUMENTS:\n{json.dumps(arguments)}"


def search(url, **_):
    keys = [turn("paper") for _ in range(4)]
    papers = [{"title": phrase(key), "abstract": prose(key, 4), "citationCount": key[1], "year": 2025} for key in keys]
    found = {"total": len(papers), "data": papers}
    return SimpleNamespace(status_code=200, text=json.dumps(found), raise_for_status=lambda: None, json=lambda: found)


def main():
    import requests

    serve(answer)
    absent("anthropic")
    requests.get = search
    from ai_scientist.llm import create_client
    from ai_scientist.perform_ideation_temp_free import generate_temp_free_idea

    client, model = create_client("gpt-4o-2024-05-13")
    print(generate_temp_free_idea(str(fresh("ideas") / "ideas.json"), client, model, report("workshop", 1), 2))
