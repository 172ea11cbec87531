"""GPT Newspaper on the LangGraph of its day: one article, which is revised once. Tavily is a stub."""

import json
import re
from types import SimpleNamespace

from kit import absent, phrase, prose, role_in, serve, stub, turn

SIGNS = {
    "curator": "personal newspaper editor",
    "writer": "You are a newspaper writer",
    "critic": "newspaper writing critique",
    "reviser": "You are a newspaper editor",
}


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    if role == "curator":
        return role, str(re.findall(r"https://news.example/\d", text)[:5])
    if role == "critic":
        return role, prose(key, 3) if number == 1 else "None"
    paragraphs = [prose([key, n], 3) for n in range(5)]
    if role == "reviser":
        return role, json.dumps({"paragraphs": paragraphs, "message": prose(key, 2)})
    article = {"title": phrase(key), "date": "10/03/2026", "paragraphs": paragraphs, "summary": prose(key, 2)}
    return role, json.dumps(article)


def search(query, **_):
    results = [{"url": f"https://news.example/{n}", "title": phrase(n), "content": prose(n, 4)} for n in range(6)]
    return {"results": results, "images": ["https://news.example/photo.jpg"]}


def main():
    serve(answer)
    absent("flask")
    stub("tavily", TavilyClient=lambda api_key: SimpleNamespace(search=search))
    from backend.langgraph_agent import MasterAgent

    print(MasterAgent().run([phrase("topic")], "layout_1.html"))
