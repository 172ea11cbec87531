"""Three flows of PocketFlow's cookbook: deep research, a newsletter and a debate. DuckDuckGo is a stub."""

import json
import runpy
import sys
from types import SimpleNamespace

from kit import SRC, phrase, prose, report, role_in, seed, serve, stub, turn

SIGNS = {
    "planner": "search queries to",
    "reader": "Extract key facts",
    "checker": "Is the information sufficient",
    "writer": "concise research report",
    "picker": "most interesting stories",
    "blurber": "newsletter blurb",
    "for": "arguing FOR",
    "against": "arguing AGAINST",
    "judge": "impartial judge",
}


def answer(request, text):
    role, _ = key = turn(role_in(text, SIGNS))
    if role in ("reader", "writer"):
        return role, prose(key, 5) if role == "reader" else report(key, 2)
    items = [[key, n] for n in range(3)]
    fields = {
        "planner": lambda: {"queries": list(map(phrase, items))},
        "checker": lambda: {"action": "research", "feedback": prose(key, 4)},
        "picker": lambda: {"stories": [{"headline": phrase(each), "summary": prose(each, 2)} for each in items]},
        "blurber": lambda: {"blurbs": [{"headline": phrase(each), "blurb": prose(each, 3)} for each in items]},
        "judge": lambda: {"winner": "FOR", "verdict": prose(key, 1), "reasoning": prose([key], 3)},
    }.get(role, lambda: {"argument": prose(key, 6), "key_points": list(map(phrase, items))})
    # JSON is YAML too.
    return role, f"```yaml\n{json.dumps(fields(), indent=1)}\n```"


def search(query, max_results):
    urls = [f"https://site{n}.example/{seed(query)}" for n in range(max_results)]
    return [{"href": url, "title": phrase(url), "body": prose(url, 3)} for url in urls]


def main():
    serve(answer)
    stub("ddgs", DDGS=lambda: SimpleNamespace(text=search))
    sys.argv = ["main.py", f"--{prose('request', 2)}"]
    runpy.run_path(str(SRC / "main.py"), run_name="__main__")
