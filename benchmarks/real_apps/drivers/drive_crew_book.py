"""CrewAI's write_a_book_with_flows. SerperDevTool is replaced by an offline tool of the same shape."""

import contextvars
import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

from kit import phrase, prose, report, seed, serve, stub
from scripted import call


def answer(request, text):
    key = seed(re.sub(r"call_\d+", "", text))
    part = "chapter" if "chapter" in request["messages"][0]["content"].lower() else "outline"
    if request.get("tools") and not any(message["role"] == "tool" for message in request["messages"]):
        return f"{part} researcher", call(request["tools"][0]["function"]["name"], search_query=phrase(key))
    if request.get("tools"):
        return f"{part} researcher", prose(key, 12)
    if "Create a book outline" in text:
        chapters = [{"title": f"On {phrase(n)}", "description": prose(["chapter", n], 5, per=3)} for n in range(3)]
        return "outliner", json.dumps({"chapters": chapters})
    return "writer", json.dumps({"title": f"On {phrase(key)}", "content": report(key, 3)})


def hit(query, place):
    link = f"https://site{place}.example/{seed(query)}"
    return {"title": phrase([query, place]), "link": link, "snippet": prose([query, place], 2), "position": place + 1}


def main():
    # It switches off CrewAI's telemetry.
    os.environ["OTEL_SDK_DISABLED"] = "true"
    serve(answer)
    import crewai
    from crewai.tools import BaseTool

    class SerperDevTool(BaseTool):
        name: str = "Search the internet with Serper"
        description: str = "Searches the internet for a search_query."

        def _run(self, search_query: str):
            hits = [hit(search_query, place) for place in range(5)]
            return {"searchParameters": {"q": search_query, "type": "search"}, "organic": hits, "credits": 1}

    def on_a_thread(*args, kickoff=crewai.Crew.kickoff, **kwargs):
        """This CrewAI refuses the example's kickoff() inside a coroutine."""
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(contextvars.copy_context().run, kickoff, *args, **kwargs).result()

    stub("crewai_tools", SerperDevTool=SerperDevTool)
    crewai.Crew.kickoff = on_a_thread
    from write_a_book_with_flows.main import kickoff

    kickoff()
