"""LangChain Academy's research assistant: two analysts interview an expert twice each. The searches are stubs."""

import json
from types import SimpleNamespace

from kit import phrase, prose, report, role_in, seed, serve, stub

SIGNS = {
    "casting": "set of AI analyst personas",
    "analyst": "analyst tasked with interviewing",
    "searcher": "well-structured query",
    "expert": "expert being interviewed",
    "section": "expert technical writer",
    "report": "creating a report on this overall topic",
    "ends": "",
}


def answer(request, text):
    role = role_in(text, SIGNS)
    if role == "casting":
        fields = [{name: phrase([name, n]) for name in ("affiliation", "name", "role")} for n in range(2)]
        return role, json.dumps({"analysts": [each | {"description": prose(each, 3)} for each in fields]})
    if role == "searcher":
        return role, json.dumps({"search_query": phrase(text)})
    return role, report(text, 2) if role in ("section", "report") else prose(text, 4)


def on_the_web(given):
    urls = [f"https://site{n}.example/{seed(given)}" for n in range(3)]
    return {"results": [{"url": url, "content": prose(url, 4)} for url in urls]}


def in_wikipedia(query, load_max_docs):
    urls = [f"https://wiki.example/{seed([query, n])}" for n in range(load_max_docs)]
    pages = [SimpleNamespace(metadata={"source": url}, page_content=prose(url, 6)) for url in urls]
    return SimpleNamespace(load=lambda: pages)


def main():
    serve(answer)
    stub("langchain_tavily", TavilySearch=lambda max_results: SimpleNamespace(invoke=on_the_web))
    stub("langchain_community.document_loaders", WikipediaLoader=in_wikipedia)
    from research_assistant import builder

    print(builder.compile().invoke({"topic": prose("request", 2), "max_analysts": 2})["final_report"])
