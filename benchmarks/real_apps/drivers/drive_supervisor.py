"""PocketFlow's supervised agent: two searches, an answer that is refused, and another. DuckDuckGo is a stub."""

import random
from types import SimpleNamespace

from kit import phrase, prose, seed, serve, stub, turn


def answer(request, text):
    if "Provide a comprehensive answer" in text:
        # The supervisor refuses any answer with that number in it.
        return "writer", prose(turn("writer"), 6).replace("42", "41")
    role, number = key = turn("decider")
    action = f"search\nsearch_query: {phrase(key)}" if number < 3 else "answer"
    return role, f"```yaml\nthinking: |\n    {prose(key, 2)}\nreason: {prose([key], 1)}\naction: {action}\n```"


def search(query, max_results):
    urls = [f"https://site{n}.example/{seed(query)}" for n in range(3)]
    return [{"href": url, "title": phrase(url), "body": prose(url, 3)} for url in urls]


def main():
    serve(answer)
    stub("duckduckgo_search", DDGS=lambda: SimpleNamespace(text=search))
    import nodes
    from flow import create_agent_flow

    nodes.random = random.Random(1)
    create_agent_flow().run(shared := {"question": f"Should we build the plant? {prose('request', 3)}"})
    print(shared["answer"])
