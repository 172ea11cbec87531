"""The Agents SDK's research bot: a plan, four searches side by side, and a streamed report."""

import asyncio
import json

from kit import phrase, prose, report, role_in, serve

SIGNS = {"planner": "helpful research assistant", "searcher": "Given a search term", "writer": "senior researcher"}


def answer(request, text):
    role = role_in(request["instructions"], SIGNS)
    if role == "planner":
        return role, json.dumps({"searches": [{"reason": prose(n, 2), "query": phrase(n)} for n in range(4)]})
    if role == "searcher":
        return role, prose(text, 7)
    reply = {"short_summary": prose(role, 2), "markdown_report": report(role, 3), "follow_up_questions": []}
    return role, json.dumps(reply)


def main():
    serve(answer)
    import agents

    # This removes the upload of traces.
    agents.set_trace_processors([])
    from examples.research_bot.manager import ResearchManager

    asyncio.run(ResearchManager().run(f"Research the market for grid storage. {prose('request', 3)}"))
