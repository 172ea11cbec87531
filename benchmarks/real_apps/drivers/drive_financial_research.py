"""The Agents SDK's financial research example. The first report fails its verification, and is revised."""

import asyncio
import json

import scripted
from kit import phrase, prose, report, role_in, seed, serve, turn
from scripted import call

SIGNS = {
    "planner": "financial research planner",
    "searcher": "research assistant specializing",
    "verifier": "meticulous evidence auditor",
    "reviser": "You are revising",
    "writer": "senior financial analyst",
    "fundamentals": "focused on company fundamentals",
    "risk": "You are a risk analyst",
}


def answer(request, text):
    role, number = key = turn(role_in(request["instructions"], SIGNS))
    if key == ("writer", 1):
        return role, [call(f"{name}_analysis", input=prose([key, name], 4)) for name in ("fundamentals", "risk")]
    if role == "planner":
        reply = {"searches": [{"reason": prose([key, n], 2), "query": phrase([key, n])} for n in range(4)]}
    elif role == "verifier":
        issues = [
            {"claim": phrase([key, n]), "category": "other", "explanation": prose([key, n], 2), "source_urls": []}
            for n in range(2 if number == 1 else 0)
        ]
        reply = {"verified": not issues, "issues": issues}
    elif role in ("writer", "reviser"):
        questions = [f"{phrase([key, 'question', n])}?" for n in range(2)]
        reply = {"short_summary": prose(key, 2), "markdown_report": report(key, 3), "follow_up_questions": questions}
    else:
        reply = {"summary": prose(text, 7)}
    return role, json.dumps(reply)


def with_a_citation(request, text, calls, tokens, plain=scripted.ROUTES["/responses"]):
    """The app drops a search that cites nothing."""
    response = plain(request, text, calls, tokens)
    if SIGNS["searcher"] in request["instructions"]:
        source = {"title": phrase(text), "url": f"https://news.example/{seed(text)}", "start_index": 0, "end_index": 1}
        response["output"][0]["content"][0]["annotations"] = [{"type": "url_citation", **source}]
    return response


def main():
    scripted.ROUTES["/responses"] = with_a_citation
    serve(answer)
    import agents

    # This removes the upload of traces.
    agents.set_trace_processors([])
    from examples.financial_research_agent.manager import FinancialResearchManager

    asyncio.run(FinancialResearchManager().run(f"Analyse the battery maker Norvolt. {prose('request', 3)}"))
