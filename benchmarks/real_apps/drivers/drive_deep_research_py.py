"""deep-research-py, two searches wide and two deep, and then its report. The search service is a stub."""

import asyncio
import json
from types import SimpleNamespace

from kit import absent, phrase, prose, report, role_in, seed, serve, stub

SIGNS = {"planner": "list of SERP queries", "reader": "contents from a SERP search", "writer": "write a final report"}


def answer(request, text):
    role, key = role_in(text, SIGNS), seed(request["messages"][-1])
    if role == "planner":
        count = 1 if "Previous research goal" in text else 2
        reply = {"queries": [{"query": phrase([key, n]), "research_goal": prose([key, n], 2)} for n in range(count)]}
    elif role == "reader":
        reply = {"learnings": [prose([key, n], 2) for n in range(3)], "followUpQuestions": [f"{phrase(key)}?"]}
    else:
        reply = {"reportMarkdown": report(key, 2)}
    return role, json.dumps(reply)


async def search(query, limit):
    return {"data": [{"url": f"https://site{n}.example/{seed(query)}", "content": prose([query, n])} for n in range(3)]}


async def research(request):
    import openai
    from deep_research_py.deep_research import deep_research, write_final_report

    # The app calls `beta.chat`, which has since left the beta.
    model = {"client": SimpleNamespace(beta=openai.AsyncOpenAI()), "model": "gpt-4o-mini"}
    return await write_final_report(request, **await deep_research(request, 2, 2, 2, **model), **model)


def main():
    serve(answer)
    absent("typer")
    stub("deep_research_py.data_acquisition.services", search_service=SimpleNamespace(search=search))
    print(asyncio.run(research(prose("request", 3))))
