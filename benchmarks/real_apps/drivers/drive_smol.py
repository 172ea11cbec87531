"""smol developer: a streamed plan, a list of files, and the streamed code of each. Its schema helper is a stub."""

import json
import re
from types import SimpleNamespace

import scripted
from kit import prose, report, role_in, serve, stub, turn

SIGNS = {"planner": "write a plan", "lister": "return a list of strings", "coder": "generate only the code"}


def answer(request, text):
    role, _ = key = turn(role_in(text, SIGNS))
    if role == "lister":
        return role, json.dumps(["index.html", "style.css", "script.js"])
    return role, report(key, 2) if role == "planner" else f"```js\n/* {prose(key, 4)} */\n```"


def openai_function(function):
    def from_response(completion):
        return function(json.loads(completion["choices"][0]["message"]["content"]))

    return SimpleNamespace(openai_schema={"name": function.__name__, "parameters": {}}, from_response=from_response)


def without_usage(*given, plain=scripted.ROUTES["/chat/completions"]):
    """The app is older than a stream's last piece, which has no choices."""
    body = plain(*given)
    return re.sub(r'data: .*"choices": \[\].*\n\n', "", body) if isinstance(body, str) else body


def main():
    scripted.ROUTES["/chat/completions"] = without_usage
    import openai

    openai.api_base, openai.api_key = f"{serve(answer).url}/v1", "scripted"
    stub("openai_function_call", openai_function=openai_function)
    from smol_dev.main import main

    main(prose("request", 5))
